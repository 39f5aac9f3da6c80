"""Answers for the Hub ids that are stood in for, and tells the harness which models cannot be had.

The harness also shows each stand-in as a folder of its name, which is where ``from_pretrained`` looks first.
"""

from __future__ import annotations

import importlib
import os
import re
import shutil
import sys
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any

from .. import output
from ..imports import after_import
from ..protocol import ASKED_FILE, MADE_UP_TOKENIZER, MISSING_FILE, HubSettings
from . import sparse
from .downloads import default_cache, filename_of, folder_name, is_unreachable, may_last
from .remote import status_of


class StandIns:
    def __init__(self, settings: HubSettings) -> None:
        self._settings, self._folders = settings, settings["stand_ins"]

    def call(self, original: Any, request: dict[str, Any]) -> Any:
        repo = str(request.get("repo_id"))
        if request.get("repo_type") not in (None, "model"):
            return original(**request)
        if self._folders.get(repo):
            output.append(ASKED_FILE, repo)
            return self._answer(original.__name__, Path(self._folders[repo]), request)
        try:
            return original(**request)
        except Exception as error:
            if not os.path.exists(repo) and _is_about_the_repository(error, original.__name__, repo):
                gives_up = self._would_be_stood_in_for(repo, request)
                output.append(MISSING_FILE, [repo, gives_up])
                if gives_up:
                    os._exit(1)  # The harness starts again, with the stand-in.
            raise

    def _would_be_stood_in_for(self, repo: str, request: dict[str, Any]) -> bool:
        """A script may only be trying the cache, and libraries ask for files that a downloaded model can do without."""
        caches = (self._settings["cache"], request.get("cache_dir") or default_cache())
        if not any(re.fullmatch(pattern, repo, re.IGNORECASE) for pattern in self._settings["known"]):
            return False
        downloaded = any(any(Path(cache or "", folder_name(repo)).glob("snapshots/*/*.json")) for cache in caches)
        return not (downloaded or request.get("local_files_only") or repo in self._settings["commits"])

    def _answer(self, function: str, folder: Path, request: dict[str, Any]) -> Any:
        files = sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())
        wanted, hub = filename_of(request), importlib.import_module("huggingface_hub")
        if function == "snapshot_download":
            return self._downloaded(folder, files, request.get("local_dir"))
        if function == "hf_hub_download" and wanted in files:
            return os.path.join(self._downloaded(folder, [wanted], request.get("local_dir")), wanted)
        if function == "hf_hub_download":
            error = hub.utils.EntryNotFoundError.__new__(hub.utils.EntryNotFoundError)  # Its arguments have varied.
            error.args, error.response = (f"The stand-in for {request['repo_id']} has no {wanted}.",), None
            raise error
        siblings = [SimpleNamespace(rfilename=name, path=name, size=(folder / name).stat().st_size) for name in files]
        names = dict.fromkeys(("id", "modelId"), request["repo_id"])
        return {
            "try_to_load_from_cache": str(folder / wanted) if wanted in files else hub.file_download._CACHED_NO_EXIST,
            "model_info": SimpleNamespace(**names, siblings=siblings, sha=None, tags=[], gated=False, private=False),
            "list_repo_tree": [each for each in siblings if each.path.startswith(request.get("path_in_repo") or "")],
            "list_repo_files": files,
            "file_exists": wanted in files,
            "repo_exists": True,
            "resolve_revision": request.get("revision"),
        }.get(function)

    def _downloaded(self, folder: Path, files: list[str], local_dir: str | None) -> str:
        if not local_dir or Path(local_dir).resolve() == folder:
            return str(folder)
        if may_last(local_dir, self._settings["lasting"]):
            raise PermissionError(f"A stand-in is not downloaded to {local_dir}, which outlives the run.")
        for name in files:
            Path(local_dir, name).parent.mkdir(parents=True, exist_ok=True)
            copy = sparse.copy if name.endswith(".safetensors") else shutil.copyfile
            copy(str(folder / name), os.path.join(local_dir, name))
        return str(local_dir)


def watch(folders: dict[str, str]) -> None:
    """The run's journal shows most uses of a stand-in's path, but none in a folder of ours."""
    unused = {os.path.abspath(name) + "/": name for name in folders}

    def see_open(event: str, args: tuple[Any, ...]) -> None:
        if unused and event == "open" and isinstance(args[0], (str, Path)):
            for place in list(unused):
                if f"{os.path.abspath(args[0])}/".startswith(place):
                    output.append(ASKED_FILE, unused.pop(place, ""))

    sys.addaudithook(see_open)
    after_import("transformers.tokenization_utils_base", lambda module: _read_made_up_tokenizers(module, folders))


def _read_made_up_tokenizers(module: ModuleType, folders: dict[str, str]) -> None:
    """Only the general class takes ``tokenizer.json`` as it is. Others want SentencePiece, or spell words out."""
    load = module.PreTrainedTokenizerBase.from_pretrained.__func__

    def from_pretrained(cls: Any, pretrained_model_name_or_path: Any, *args: Any, **kwargs: Any) -> Any:
        name = str(pretrained_model_name_or_path)
        if Path(folders.get(name) or name, kwargs.get("subfolder") or "", MADE_UP_TOKENIZER).exists():
            cls = sys.modules["transformers"].PreTrainedTokenizerFast
        return load(cls, pretrained_model_name_or_path, *args, **kwargs)

    module.PreTrainedTokenizerBase.from_pretrained = classmethod(from_pretrained)


def _is_about_the_repository(error: Exception, function: str, repo: str) -> bool:
    """And not about one file of it. A path that is not there ends here too, as a name that is not valid."""
    if status_of(error) == 404 and function != "model_info":  # A mirror says the same of both.
        if getattr(getattr(error, "response", None), "headers", {}).get("X-Error-Code") == "EntryNotFound":
            return False
        try:
            importlib.import_module("huggingface_hub").model_info(repo)  # This comes back through ``call``.
        except Exception:
            return True
        return False
    return status_of(error) in (401, 403, 404) or is_unreachable(error) or type(error).__name__ == "HFValidationError"
