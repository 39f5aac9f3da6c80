"""What a script holds at its last line, and what is still allocated once its names are gone."""

from __future__ import annotations

import gc
import pathlib
import types
import weakref
from typing import Any, Callable

from . import events, lines
from .meter import Meter

_HARMLESS = (types.ModuleType, str, bytes, int, float, type(None), pathlib.PurePath)
_in_main = (-1, 0)  # when ``main`` last returned: the statements begun by then, and the bytes allocated


def main_returns(meter: Meter) -> None:
    global _in_main
    with meter.undisturbed():
        _in_main = lines.statements_begun(), meter.read().allocated
    events.emit("last line")


def _at_last_line(meter: Meter) -> int:
    """Where no statement follows the call of ``main``, the last line of that is the script's."""
    (statements, in_main), allocated = _in_main, meter.read().allocated
    if statements == lines.statements_begun() and in_main > allocated:
        return in_main
    events.emit("last line")
    return allocated


def measure(meter: Meter, names: dict[str, Any]) -> dict[str, int]:
    collecting = meter.pause_collector()
    at_end = _at_last_line(meter)
    events.emit("returned", names)
    restore = drop(names)
    meter.read()
    blocks, workspace = meter.blocks, meter.release_workspaces()
    before = meter.read().allocated
    events.emit("dropped", blocks - meter.blocks)
    if before:  # A full collection takes a tenth of a short run.
        gc.collect()
    after = meter.read().allocated
    events.emit("collected")
    restore()
    if collecting:
        gc.enable()
    left = {"residual": after, "uncollected": max(0, before - after)}
    return {**left, "allocated@end": at_end, "workspace": workspace}


def drop(names: dict[str, Any]) -> Callable[[], None]:
    """Drop the script's names. The function returned puts back those that its exit handlers may need."""
    harmless = {name: value for name, value in names.items() if issubclass(type(value), _HARMLESS)}
    definitions = weakref.WeakValueDictionary(
        {name: value for name, value in names.items() if issubclass(type(value), (types.FunctionType, type))}
    )
    for name in [name for name in names if name not in harmless]:
        names.pop(name, None)  # Freeing a compiled model makes Dynamo delete the names that it added here.
    return lambda: names.update(definitions)
