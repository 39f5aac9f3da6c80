"""Wraps huggingface_hub's public functions as they are imported, so that every library built on it is covered."""

from __future__ import annotations

import functools
import inspect
from types import ModuleType
from typing import Any, Callable

from ..imports import after_import
from ..protocol import HubSettings
from . import uploads

#: Each of these takes ``repo_id`` and ``cache_dir``. Not every release has them all.
_CACHE_USERS = {
    "huggingface_hub.file_download": ("hf_hub_download", "try_to_load_from_cache"),
    "huggingface_hub._snapshot_download": ("snapshot_download", "get_cached_repo_tree"),
    "huggingface_hub.hf_api": ("resolve_revision",),
}


def start(settings: HubSettings) -> None:
    def patch(module: ModuleType) -> None:
        from .downloads import Downloads

        downloads = Downloads(settings["cache"] or "", settings["lasting"], settings["downloads"])
        for name in _CACHE_USERS[module.__name__]:
            _replace(module, name, downloads.call)
        if settings["read_only"] and module.__name__ == "huggingface_hub.hf_api":
            for name in uploads.SKIPPED:
                _replace(module, name, uploads.skip)

    if settings["read_only"]:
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
