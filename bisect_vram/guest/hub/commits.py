"""Holds each branch of the Hub at one commit, and tells the harness which. Its half is ``runs/hub_commits.py``.

The first call for a branch goes through as it is, unless the harness has named the commit. Later calls ask for the
commit that it gave.
"""

from __future__ import annotations

import importlib
import os
import re
from contextlib import suppress
from typing import Any, Mapping

from .. import output
from ..protocol import HUB_COMMITS_FILE

_COMMIT = re.compile(r"(?!0{40})[0-9a-f]{40}")  # Zeros are of a repository that ``uploads`` only pretended to make.
_SNAPSHOT = re.compile(r"(.*/\w+s--[^/]+)/snapshots/([0-9a-f]{40})(/.*)?")


class Commits:
    def __init__(self, given: Mapping[str, str]) -> None:
        self._commits = dict(given)
        self._told: set[tuple[str, str, str]] = set()

    def call(self, original: Any, request: dict[str, Any]) -> Any:
        branch = str(request.get("revision") or "main")
        if _COMMIT.fullmatch(branch) or not isinstance(request.get("repo_id"), str):
            return original(**request)
        kind = "dataset" if original.__name__ == "dataset_info" else request.get("repo_type") or "model"
        name = (
            ("" if kind == "model" else f"{kind}s/") + request["repo_id"] + ("" if branch == "main" else f"@{branch}")
        )
        endpoint = _endpoint(original, request)
        if name not in self._commits and request.get("local_dir") and endpoint:
            _ask_for_the_commit(request, endpoint)
        commit = self._commits.get(name)
        if commit:
            self._learn(name, commit, endpoint)
        try:
            found = original(**{**request, "revision": commit} if commit else request)
        except Exception as error:  # That a file is missing is a fact of one commit too.
            headers = getattr(getattr(error, "response", None), "headers", {})
            self._learn(name, commit or headers.get("X-Repo-Commit"), endpoint)
            raise
        snapshot = _SNAPSHOT.fullmatch(str(found)) if isinstance(found, (str, os.PathLike)) else None
        if commit and snapshot:
            _keep_branch(os.path.join(snapshot[1], "refs", branch), commit)
        if commit and hasattr(found, "resolved"):
            found.initial = request.get("revision")  # It is resolved from this again for another repository.
        if not commit and original.__name__ != "try_to_load_from_cache":  # That one knows only of earlier downloads.
            said = snapshot[2] if snapshot else getattr(found, "sha", None) or getattr(found, "resolved", None)
            self._learn(name, said, endpoint)
        return found

    def _learn(self, name: str, commit: str | None, endpoint: str) -> None:
        if commit and _COMMIT.fullmatch(commit) and (name, commit, endpoint) not in self._told:
            self._told.add((name, commit, endpoint))
            self._commits.setdefault(name, commit)
            output.append(HUB_COMMITS_FILE, {"name": name, "commit": commit, "endpoint": endpoint})


def _endpoint(original: Any, request: dict[str, Any]) -> str:
    """The Hub that a call asks, without any password. It is empty for a call that stays off the network."""
    constants = importlib.import_module("huggingface_hub.constants")
    if constants.HF_HUB_OFFLINE or request.get("local_files_only") or original.__name__ == "try_to_load_from_cache":
        return ""
    of_the_api = getattr(getattr(original, "__self__", None), "endpoint", None)
    return re.sub(r"//[^/]*@", "//", str(request.get("endpoint") or of_the_api or constants.ENDPOINT)).rstrip("/")


def _ask_for_the_commit(request: dict[str, Any], endpoint: str) -> None:
    """A download into a ``local_dir`` does not show its commit. This call does, and comes back through ``Commits``."""
    asked = {name: request.get(name) for name in ("repo_id", "repo_type", "revision", "token")}
    with suppress(Exception):  # The download meets the same trouble, and reports it in the way that callers expect.
        importlib.import_module("huggingface_hub.hf_api").HfApi(endpoint).repo_info(**asked, timeout=10)


def _keep_branch(path: str, commit: str) -> None:
    """To load offline, the cache needs this file, which huggingface_hub writes only when it is asked for a branch."""
    with suppress(OSError):
        if not os.path.exists(path):
            os.makedirs(os.path.dirname(path), exist_ok=True)
            with open(f"{path}.{os.getpid()}.partial", "w") as file:
                file.write(commit)
            os.replace(file.name, path)
