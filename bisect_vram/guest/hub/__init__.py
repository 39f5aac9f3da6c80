"""Wraps huggingface_hub's public functions as they are imported, so that every library built on it is covered."""

from __future__ import annotations

import functools
import inspect
from types import ModuleType
from typing import Any, Callable

from ..imports import after_import
from ..protocol import HubSettings
from . import uploads
from .commits import Commits

#: Each of these takes ``repo_id`` and ``cache_dir``. Not every release has them all.
_CACHE_USERS = {
    "huggingface_hub.file_download": ("hf_hub_download", "try_to_load_from_cache"),
    "huggingface_hub._snapshot_download": ("snapshot_download", "get_cached_repo_tree"),
    "huggingface_hub.hf_api": ("resolve_revision",),
}
#: Each of these takes ``repo_id`` and ``revision``, as do those above.
_READERS = {
    "huggingface_hub.file_download": ("hf_hub_url",),
    "huggingface_hub.hf_api": ("model_info", "dataset_info", "list_repo_files", "list_repo_tree", "get_paths_info"),
}
#: Those for which a stand-in answers.
_OF_STAND_INS = {
    **_CACHE_USERS,
    "huggingface_hub.hf_api": (
        "resolve_revision",
        "model_info",
        "list_repo_files",
        "list_repo_tree",
        "file_exists",
        "repo_exists",
    ),
}


def start(settings: HubSettings) -> None:
    commits = Commits(settings["commits"])
    if settings["stand_ins"]:
        from .stand_ins import watch

        watch(settings["stand_ins"])

    def patch(module: ModuleType) -> None:
        from .downloads import Downloads
        from .stand_ins import StandIns

        downloads = Downloads(settings["cache"] or "", settings["lasting"], settings["downloads"])
        for name in _CACHE_USERS[module.__name__]:
            _replace(module, name, downloads.call)
        for name in (*_CACHE_USERS[module.__name__], *_READERS.get(module.__name__, ())):
            _replace(module, name, commits.call)
        for name in _OF_STAND_INS[module.__name__]:
            _replace(module, name, StandIns(settings).call)
        if module.__name__ == "huggingface_hub.hf_api":
            for name in uploads.SKIPPED:
                _replace(module, name, uploads.skip)

    # Otherwise a download is a link into a folder of blobs that all repositories share, and that no run may add to.
    after_import("huggingface_hub.constants", lambda constants: setattr(constants, "HF_HUB_DISABLE_SHARED_BLOBS", True))
    uploads.start()
    for name in _CACHE_USERS:
        after_import(name, patch)


def _replace(module: ModuleType, name: str, handler: Callable[[Any, dict[str, Any]], Any]) -> None:
    """Route a function through ``handler(original, arguments by name)``, as a method of ``HfApi`` too."""
    api = getattr(module, "HfApi", None) if module.__name__.endswith("hf_api") else None
    for owner in (module, api):
        if hasattr(owner, name):
            setattr(owner, name, _wrapped(getattr(owner, name), handler))


def _wrapped(original: Any, handler: Callable[[Any, dict[str, Any]], Any]) -> Any:
    parameters = inspect.signature(original).parameters.values()
    positional = [each.name for each in parameters if each.kind is each.POSITIONAL_OR_KEYWORD]

    @functools.wraps(original)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        if len(args) > len(positional):
            return original(*args, **kwargs)
        named = {**dict(zip(positional, args)), **kwargs}
        function = original.__get__(named.pop("self")) if "self" in named else original
        return handler(function, named)

    return wrapper
