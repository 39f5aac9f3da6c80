"""Starts our code in every Python process of a run, before the script does. Standard library only, Python 3.8+.

This folder is put on ``PYTHONPATH``. ``BISECT_VRAM_STARTUP`` lists package folders; each is imported under a private
name (so it must use relative imports) and its ``start(host)`` is called, where ``host`` is this module.
"""

from __future__ import annotations

import importlib.machinery
import importlib.util
import os
import sys
from types import ModuleType
from typing import Any, Callable

_waiting: dict[str, list[Callable[[ModuleType], None]]] = {}
_noted: set[tuple[str, str]] = set()
_MOST_NOTES = 200


def after_import(name: str, callback: Callable[[ModuleType], None]) -> None:
    """Call back once a module has been imported. Nothing imports torch early: scripts set variables before it."""
    if name in sys.modules:
        callback(sys.modules[name])
    else:
        _waiting.setdefault(name, []).append(callback)


def note(kind: str, message: str) -> None:
    """Attach a caveat to the measurement. The file holds one ``KIND<tab>MESSAGE`` a line."""
    path = os.environ.get("BISECT_VRAM_NOTES")
    if path and (kind, message) not in _noted and len(_noted) < _MOST_NOTES:
        _noted.add((kind, message))
        with open(path, "a", encoding="utf-8", errors="replace") as file:
            file.write(f"{kind}\t{' '.join(message.split())}\n")


class _NotifyingLoader:
    def __init__(self, loader: Any) -> None:
        self._loader = loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        name = module.__spec__.name
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        for callback in _waiting.pop(name, []):
            callback(sys.modules.get(name, module))


class _ImportWatcher:
    def find_spec(self, name: str, path: Any = None, target: Any = None) -> importlib.machinery.ModuleSpec | None:
        if name not in _waiting:
            return None
        for finder in sys.meta_path:
            spec = finder.find_spec(name, path, target) if finder is not self and hasattr(finder, "find_spec") else None
            if spec is not None:
                if spec.loader is not None:
                    spec.loader = _NotifyingLoader(spec.loader)  # type: ignore[assignment]
                return spec
        return None


def _load(spec: importlib.machinery.ModuleSpec | None) -> ModuleType:
    assert spec is not None and spec.loader is not None
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def start_guests() -> None:
    host = sys.modules["_bisect_vram_host"]
    for folder in filter(None, os.environ.get("BISECT_VRAM_STARTUP", "").split(os.pathsep)):
        private = "_bisect_vram_" + os.path.splitext(os.path.basename(folder))[0]
        file = folder if folder.endswith(".py") else os.path.join(folder, "__init__.py")
        _load(importlib.util.spec_from_file_location(private, file)).start(host)


def _start() -> None:
    sys.modules["_bisect_vram_host"] = sys.modules[__name__]
    sys.meta_path.insert(0, _ImportWatcher())
    start_guests()
    here = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [entry for entry in sys.path if entry != here]
    shadowed = importlib.machinery.PathFinder.find_spec("sitecustomize")
    if shadowed is not None:
        _load(shadowed)


if __name__ == "sitecustomize":
    try:
        _start()
    except Exception:
        # Python would print one line and carry on, and the run would be measured without us.
        import traceback

        traceback.print_exc()
        os._exit(70)
