"""Python's garbage collector rests while libraries are imported, and makes one full collection when CUDA starts.

Left alone, it would search the growing heap again and again, for a quarter of an import's time. And when a cycle of
tensors is freed would depend on whether the run was forked, and on which modules had to be compiled. From the start of
CUDA it works as it always does, from the same state in every run.
"""

from __future__ import annotations

import gc
from contextlib import contextmanager
from importlib.machinery import SourceFileLoader
from itertools import repeat, starmap
from types import ModuleType
from typing import Any, Iterator

from .imports import after_import

_execute: Any = SourceFileLoader.exec_module
_thresholds: tuple[int, ...] = ()  # those to put back, while it rests
_cuda_has_started = False
_frozen = 0
_stand_ins: list[_StandIn] = []


class _StandIn:
    """The smallest object that the collector counts."""

    __slots__ = ()


def start() -> None:
    _execute_modules_with(_execute_at_rest)
    after_import("torch", lambda torch: torch.cuda._lazy_call(_cuda_starts))


def freeze() -> None:
    """For a fork server. What its imports made is never garbage, and each collection in a fork would copy all of it."""
    global _frozen
    gc.collect()
    gc.freeze()
    _frozen = gc.get_freeze_count()


def thaw() -> None:
    global _frozen
    gc.unfreeze()
    _frozen = 0


@contextmanager
def paused() -> Iterator[None]:
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


def _execute_modules_with(method: Any) -> None:
    SourceFileLoader.exec_module = method  # type: ignore[method-assign]


def _execute_at_rest(loader: SourceFileLoader, module: ModuleType) -> None:
    """The user's own modules are left out, since they may do their work as they are imported."""
    global _thresholds
    if _thresholds or "-packages/" not in loader.path:
        _execute(loader, module)
        return
    _thresholds = gc.get_threshold()
    gc.set_threshold(0)
    _execute_modules_with(_execute)  # The imports inside this one get no frame of ours in their tracebacks.
    try:
        _execute(loader, module)
    finally:
        _wake()


def _wake() -> None:
    global _thresholds
    if _thresholds and not gc.get_threshold()[0]:
        gc.set_threshold(*_thresholds)
    _thresholds = ()
    _execute_modules_with(_execute if _cuda_has_started else _execute_at_rest)


def _cuda_starts() -> None:
    global _cuda_has_started
    if not _cuda_has_started:
        _cuda_has_started = True
        _wake()
        # The more objects Python counts, the longer it waits between full collections. It does not count frozen ones,
        # so as many empty objects stand in for them, which take little time to search.
        with paused():
            _stand_ins.extend(starmap(_StandIn, repeat((), _frozen)))
        gc.collect()
