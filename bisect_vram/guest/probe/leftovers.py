"""What is still allocated once a script's names are gone."""

from __future__ import annotations

import gc
import pathlib
import types
import weakref
from typing import Any, Callable

from . import events
from .meter import Meter

_HARMLESS = (types.ModuleType, str, bytes, int, float, type(None), pathlib.PurePath)


def measure(meter: Meter, names: dict[str, Any]) -> dict[str, int]:
    collecting = meter.pause_collector()
    events.emit("returned", names)
    restore = drop(names)
    before = meter.read().allocated
    events.emit("dropped")
    gc.collect()
    after = meter.read().allocated
    workspace = meter.release_workspaces()
    events.emit("collected")
    restore()
    if collecting:
        gc.enable()
    return {"residual": after - workspace, "uncollected": max(0, before - after), "workspace": workspace}


def drop(names: dict[str, Any]) -> Callable[[], None]:
    """Drop the script's names. The function returned puts back those that its exit handlers may need."""
    harmless = {name: value for name, value in names.items() if issubclass(type(value), _HARMLESS)}
    definitions = weakref.WeakValueDictionary(
        {name: value for name, value in names.items() if issubclass(type(value), (types.FunctionType, type))}
    )
    for name in [name for name in names if name not in harmless]:
        names.pop(name, None)  # Freeing a compiled model makes Dynamo delete the names that it added here.
    return lambda: names.update(definitions)
