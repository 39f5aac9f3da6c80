"""Lets a guest patch a module as soon as the script has imported it."""

from __future__ import annotations

import importlib.machinery
import sys
from types import ModuleType
from typing import Any, Callable

_waiting: dict[str, list[Callable[[ModuleType], None]]] = {}
#: What callbacks put in the place of a module's names after others may have copied them: the old value, and the new.
replaced_late: list[tuple[Any, Any]] = []


def after_import(name: str, callback: Callable[[ModuleType], None]) -> None:
    """Call back once a module has been imported. Nothing imports torch early: scripts set variables before it."""
    if name in sys.modules:
        names = getattr(sys.modules[name], "__dict__", {})
        before = dict(names)
        callback(sys.modules[name])
        changed = [(old, names.get(key, old)) for key, old in before.items() if names.get(key, old) is not old]
        replaced_late.extend(changed)
    else:
        _waiting.setdefault(name, []).append(callback)


def catch_up() -> None:
    """Call back for modules that have appeared without being imported, as those of a fork server do."""
    for name in [name for name in _waiting if name in sys.modules]:
        for callback in _waiting.pop(name, []):
            after_import(name, callback)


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


def watch() -> None:
    sys.meta_path.insert(0, _ImportWatcher())
