"""Places where timing may decide a run's figures: the user's code reads the clock, or a thread allocates.

The backward pass is no such thread. torch starts its thread outside Python, and the script waits for it.
"""

from __future__ import annotations

import inspect
import math
import threading
import traceback
import weakref
from typing import Any

from .. import clocks
from ..imports import after_import
from . import events, places
from .meter import Meter
from .patching import caller, replace

_MOST_PLACES = 5
_POOL_WORKERS = ("concurrent.futures.thread._worker", "multiprocessing.pool.worker")

_meter: Meter  # set by ``watch``
_running: dict[int, str] = {}  # by each thread's ``id``, where it was started
_futures: weakref.WeakSet[Any] = weakref.WeakSet()  # of all pools
_before = (0, 0)  # when the first of them began: the bytes ever allocated, and those still held
_threads: set[str] = set()
_highest = 0.0  # the highest peak that another order of the threads could give; infinite if any figure could differ


def watch(meter: Meter) -> None:
    global _meter
    _meter = meter
    replace(threading.Thread, "start", _start)
    after_import("concurrent.futures.thread", _watch_pools)
    events.listen(lambda event, _: _check(is_read=True) if event in ("mark", "last line") else None)


def forget() -> None:
    """In a forked child, which has none of its parent's threads."""
    _running.clear()
    _threads.clear()


def report(metrics: dict[str, int]) -> dict[str, list[str]]:
    _check(is_read=True)
    read = {f"{name}:{line}" for path, line in list(clocks.read_at) if (name := places.own_name(path))}
    steady = [name for name, figure in metrics.items() if _is_steady(name, figure)] if _threads and not read else []
    return {"timing": sorted(_threads | read)[:_MOST_PLACES], "steady": steady}


def _is_steady(metric: str, figure: int) -> bool:
    if metric.startswith(("reserved", "cached")):
        return False  # The order of the requests decides how they are packed.
    return _highest < (figure if metric.startswith("peak") else math.inf)


def _counters() -> tuple[int, int]:
    with _meter.undisturbed():
        ever = _meter.allocated_so_far()
        return ever, ever and _meter.read().allocated


def _start(original: Any, thread: Any) -> None:
    """The allocator does not say which thread asks, so one counts if it can use torch and memory is taken meanwhile."""
    global _before
    frames = (frame for frame, _ in traceback.walk_stack(caller()))
    starter = next((frame for frame in frames if not places.is_plumbing(frame.f_code.co_filename)), None)
    if starter and _may_allocate(thread, starter):
        path = starter.f_code.co_filename
        with _meter.lock:
            _before = _before if _running else _counters()
            _running[id(thread)] = f"{places.own_name(path) or places.in_library(path)}:{starter.f_lineno}"

        def run(own_run: Any) -> None:
            try:
                own_run()
            finally:
                vars(thread).pop("run", None)  # The cycle would keep what the thread holds.
                _end(thread)

        replace(thread, "run", run)
    original(thread)


def _end(thread: Any) -> None:
    if id(thread) in _running:
        _check(is_read=False)
        _running.pop(id(thread), None)


def _watch_pools(module: Any) -> None:
    """The idle threads of a pool that was shut down may linger, but they allocate no more."""

    def submit(original: Any, /, *args: Any, **kwargs: Any) -> Any:
        future = original(*args, **kwargs)
        with _meter.lock:
            _futures.add(future)
        return future

    def shutdown(original: Any, pool: Any, *args: Any, **kwargs: Any) -> None:
        original(pool, *args, **kwargs)
        with _meter.lock:
            idle = all(future.done() for future in _futures)
        for thread in pool._threads if idle else ():
            _end(thread)

    replace(module.ThreadPoolExecutor, "submit", submit)
    replace(module.ThreadPoolExecutor, "shutdown", shutdown)


def _may_allocate(thread: Any, starter: Any) -> bool:
    target = getattr(thread, "_target", None) or type(thread).run
    target = inspect.unwrap(getattr(target, "func", target))  # ``func`` is that of a ``functools.partial``
    code = getattr(target, "__code__", None)
    if code is None or f"{target.__module__}.{code.co_name}" in _POOL_WORKERS:
        return places.uses_torch(starter)  # Whoever started it gives it its work.
    return places.code_uses_torch(code, getattr(target, "__globals__", {}))


def _check(is_read: bool) -> None:
    """A figure that is read beside a thread depends on how far it got. Otherwise the order matters only to the peak,
    and only if something was freed: at worst, all was allocated first."""
    global _highest
    if not _running:
        return
    with _meter.lock:
        ever, held = _counters()
        most = _before[1] + ever - _before[0]
        if ever > _before[0]:
            _threads.update(list(_running.values()))
            _highest = max(_highest, math.inf if is_read else most if most > held else 0)
