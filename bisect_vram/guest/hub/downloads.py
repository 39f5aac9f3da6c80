"""Sends downloads of models to a cache of our own, where safetensors files are hollow.

That cache has the Hub cache's layout, so libraries find their files in it as usual. The user's cache is only read.
"""

from __future__ import annotations

import importlib
import os
import re
import threading
from contextlib import suppress
from contextvars import ContextVar, copy_context
from pathlib import Path
from typing import Any, Iterable

from ..output import note
from . import sparse
from .remote import RemoteFile, is_refusal, status_of

_OTHER_WEIGHTS = (".bin", ".pt", ".pth", ".ckpt", ".gguf", ".onnx", ".h5", ".msgpack")
_NETWORK_ERRORS = re.compile(r"LocalEntryNotFound|OfflineMode|Connection|Timeout|Transport|ChunkedEncoding|HTTP")
_borrowed: set[Path] = set()
_borrowing = threading.Lock()
_untouched = ContextVar("untouched", default=False)


class Downloads:
    def __init__(self, cache: str, lasting: list[str], downloads: str | None) -> None:
        """With no ``cache``, weights are real and only failures are watched."""
        self._cache, self._lasting = cache, [Path(folder).resolve() for folder in lasting]
        self._downloads = downloads

    def call(self, original: Any, request: dict[str, Any]) -> Any:
        try:
            if _untouched.get() or not self._can_hollow(request):
                self._keep_download(request)
                return copy_context().run(_call_untouched, original, request)
            folder = Path(self._cache, folder_name(request["repo_id"]))
            _borrow(Path(request.get("cache_dir") or default_cache()).expanduser() / folder.name, folder)
            request = {**request, "cache_dir": self._cache}
            is_download = original.__name__ == "hf_hub_download" and not request.get("dry_run")
            if is_download and filename_of(request).endswith(".safetensors"):
                found = self._safetensors(original, request, folder)
            else:
                found = original(**request)
        except Exception as error:
            self._note_failure(error, request)
            raise
        if isinstance(found, (str, Path)) and original.__name__ != "resolve_revision":
            self._note_weights(Path(found), request)
        return found

    def _can_hollow(self, request: dict[str, Any]) -> bool:
        repo = request.get("repo_id")
        if not self._cache or request.get("repo_type") not in (None, "model"):
            return False
        if not isinstance(repo, str) or not re.fullmatch(r"(\w[\w.-]*/)?\w[\w.-]*", repo):
            return False
        target = request.get("local_dir")
        if target and may_last(target, self._lasting):
            note("hub-real", f"{repo} was downloaded in full, since its local_dir outlives the run.")
            return False
        return True

    def _keep_download(self, request: dict[str, Any]) -> None:
        """A cache that the script chose ends with the run, so a repository new to it is linked to the lasting one."""
        chosen = Path(request.get("cache_dir") or default_cache()).expanduser().resolve()
        if (
            not self._downloads
            or request.get("local_dir")
            or any(kept in (chosen, *chosen.parents) for kept in self._lasting)
        ):
            return
        name = folder_name(str(request.get("repo_id")), request.get("repo_type"))
        if not (chosen / name).exists():
            for part in (f".locks/{name}", name):  # The locks keep runs side by side from fetching one file twice.
                with suppress(OSError):
                    Path(self._downloads, part).mkdir(parents=True, exist_ok=True)
                    (chosen / part).parent.mkdir(parents=True, exist_ok=True)
                    (chosen / part).symlink_to(Path(self._downloads, part))

    def _safetensors(self, original: Any, request: dict[str, Any], folder: Path) -> Any:
        filename, revision = filename_of(request), request.get("revision") or "main"
        revision = str(getattr(revision, "resolved", revision))
        if ".." in f"{revision}/{filename}".split("/") or filename.startswith("/") or revision.startswith("/"):
            raise ValueError(f"{filename!r} at {revision!r} is not a file of a repository")
        path = folder / "snapshots" / revision / filename
        if not path.exists():
            try:
                path = self._fetch({**request, "revision": revision}, folder)
            except sparse.NotHollowable as reason:
                whole = original(**request)
                note("hub-real", f"{request['repo_id']}/{filename} was downloaded in full: {reason}.")
                return whole
            except Exception as error:
                if is_refusal(error):
                    return original(**request)  # It raises the error that callers expect, and records a missing file.
                # The original must stay off the network: if that came back, it would fetch all the weights.
                offline = {**request, "local_files_only": True, "force_download": False}
                offline.pop("local_dir", None)
                try:
                    path = Path(original(**offline))
                except Exception as missing:
                    raise missing from error
        if not request.get("local_dir"):
            return str(path)
        target = os.path.join(request["local_dir"], filename)
        sparse.copy(str(path), target)
        return target

    def _fetch(self, request: dict[str, Any], folder: Path) -> Path:
        if request.get("local_files_only") or importlib.import_module("huggingface_hub.constants").HF_HUB_OFFLINE:
            raise ConnectionError("downloads are switched off")
        remote = RemoteFile(request, filename_of(request))
        path = folder / "snapshots" / remote.commit / filename_of(request)
        if not path.exists():
            sparse.write(str(path), remote.size, remote.read)
        if request["revision"] != remote.commit:
            _write(folder / "refs" / request["revision"], remote.commit.encode())
        return path

    def _note_weights(self, found: Path, request: dict[str, Any]) -> None:
        repo = request["repo_id"]
        # diffusers asks for this one file, and then reads the folder around it.
        folder = found.parent if found.name == "model_index.json" else found
        for path in _asked_for(folder, request) if folder.is_dir() else [found]:
            if path.suffix == ".safetensors" and not path.is_symlink():
                note("hollow-weights", f"The weights of {repo} were hollow: true shapes, all zeros.")
            elif path.suffix in _OTHER_WEIGHTS and path == found:
                note("hub-real", f"The {path.suffix} files of {repo} cannot be hollowed, and are real.")

    def _note_failure(self, error: Exception, request: dict[str, Any]) -> None:
        """A run that the network or a missing token spoilt says nothing about a version."""
        repo, status = request.get("repo_id"), status_of(error)
        kinds = " ".join(kind.__name__ for kind in type(error).__mro__)
        if status in (401, 403) or "GatedRepo" in kinds:
            hint = "Check the name; for a gated model, accept its terms and set HF_TOKEN or log in."
            note("transient", f"The Hub refused access to {repo}. {hint}", cacheable=False)
        elif is_unreachable(error) and not request.get("local_files_only") and not _known_absent(request):
            note("transient", f"The Hub could not be reached for {repo} ({type(error).__name__}).", cacheable=False)


def may_last(target: str, lasting: Iterable[str | Path]) -> bool:
    folder, kept = Path(target).expanduser().resolve(), [Path(each).resolve() for each in lasting]
    return any(each == folder or each in folder.parents or folder in each.parents for each in kept)


def is_unreachable(error: Exception) -> bool:
    return any(_NETWORK_ERRORS.search(kind.__name__) for kind in type(error).__mro__) and not is_refusal(error)


def _asked_for(folder: Path, request: dict[str, Any]) -> list[Path]:
    """A snapshot's folder also holds what earlier runs fetched, such as the weights when this one wants a tokenizer."""
    names = [str(path.relative_to(folder)) for path in folder.rglob("*.*")]
    patterns = {kind: request.get(kind) for kind in ("allow_patterns", "ignore_patterns")}
    if any(patterns.values()):
        names = importlib.import_module("huggingface_hub.utils").filter_repo_objects(names, **patterns)
    return [folder / name for name in names]


def _call_untouched(original: Any, request: dict[str, Any]) -> Any:
    """A real download looks in the cache for a file to copy, and must not be shown a hollow one."""
    _untouched.set(True)
    return original(**request)


def default_cache() -> str:
    constants = importlib.import_module("huggingface_hub.constants")
    return str(getattr(constants, "HF_HUB_CACHE", None) or constants.HUGGINGFACE_HUB_CACHE)


def folder_name(repo: str, kind: str | None = None) -> str:
    return f"{kind or 'model'}s--{repo.replace('/', '--')}"


def filename_of(request: dict[str, Any]) -> str:
    return "/".join(str(request[part]) for part in ("subfolder", "filename") if request.get(part))


def _known_absent(request: dict[str, Any]) -> bool:
    """Libraries probe for optional files. Offline, that fails even for a model that is wholly cached."""
    folder = Path(
        request.get("cache_dir") or default_cache(), folder_name(request["repo_id"], request.get("repo_type"))
    )
    return "filename" in request and any((each / filename_of(request)).exists() for each in folder.glob(".no_exist/*"))


def _borrow(theirs: Path, ours: Path) -> None:
    """Take what the user has already downloaded: links to their files, and hollow copies of their safetensors."""
    with _borrowing:
        if theirs in _borrowed:
            return
        _borrowed.add(theirs)
        with suppress(OSError):
            os.utime(ours)  # Pruning goes by the last use.
        if theirs.resolve() == ours.resolve():
            return
        for part in ("snapshots", ".no_exist", "trees", "refs"):
            for source in theirs.joinpath(part).rglob("*"):
                target = ours / source.relative_to(theirs)
                if source.is_file() and (not target.exists() or (part == "refs" and _is_newer(source, target))):
                    with suppress(OSError, sparse.NotHollowable):  # It is then downloaded like any other.
                        _borrow_file(source, target, link=part == "snapshots")


def _is_newer(source: Path, target: Path) -> bool:
    return source.stat().st_mtime_ns > target.stat().st_mtime_ns


def _borrow_file(source: Path, target: Path, *, link: bool) -> None:
    if source.suffix == ".safetensors" and link:
        sparse.copy(str(source), str(target))
    elif link:
        target.parent.mkdir(parents=True, exist_ok=True)
        target.symlink_to(source.resolve())
    else:
        _write(target, source.read_bytes())


def _write(path: Path, data: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}.{threading.get_ident()}.partial")
    partial.write_bytes(data)
    os.replace(partial, path)
