"""Places where timing may decide a run's figures: the user's code reads the clock, or a thread allocates.

The backward pass is no such thread. torch starts its thread outside Python, and the script waits for it.
"""

from __future__ import annotations

import ast
import inspect
import re
import sys
import threading
import traceback
import warnings
from contextlib import suppress
from types import ModuleType
from typing import Any, Callable, Iterator

from . import places
from .patching import caller, replace

_MOST_PLACES = 5
_IMPORTS_A_CLOCK = re.compile(rb"(import|from)\b.*time")
_CLOCK = re.compile(
    r"time\.((time|monotonic|perf_counter|process_time|thread_time|clock_gettime)(_ns)?|localtime|gmtime|strftime)"
    r"|datetime\.date(time)?\.(now|utcnow|today)|timeit\.default_timer"
)
_POOL_WORKERS = ("concurrent.futures.thread._worker", "multiprocessing.pool.worker")

_allocated_so_far: Callable[[], int] = int
_running: dict[object, tuple[str, int]] = {}  # for each thread: its place, and the bytes allocated before it began
_threads: set[str] = set()


def watch(allocated_so_far: Callable[[], int]) -> None:
    global _allocated_so_far
    _allocated_so_far = allocated_so_far
    replace(threading.Thread, "start", _start)


def forget() -> None:
    """In a forked child, which has none of its parent's threads."""
    _running.clear()
    _threads.clear()


def report() -> list[str]:
    for token in list(_running):
        _check(token)
    return sorted({*_threads, *_clock_readings()})[:_MOST_PLACES]


def _start(original: Any, thread: Any) -> None:
    """The allocator does not say which thread asks, so one counts if it can use torch and memory is taken meanwhile."""
    frames = (frame for frame, _ in traceback.walk_stack(caller()))
    starter = next((frame for frame in frames if not places.is_plumbing(frame.f_code.co_filename)), None)
    if starter and _may_allocate(thread, starter):
        token, path = object(), starter.f_code.co_filename
        _running[token] = f"{places.own_name(path) or places.in_library(path)}:{starter.f_lineno}", _allocated_so_far()

        def run(own_run: Any) -> None:
            try:
                own_run()
            finally:
                vars(thread).pop("run", None)  # The cycle would keep what the thread holds.
                _check(token)
                _running.pop(token, None)

        replace(thread, "run", run)
    original(thread)


def _may_allocate(thread: Any, starter: Any) -> bool:
    target = getattr(thread, "_target", None) or type(thread).run
    target = inspect.unwrap(getattr(target, "func", target))  # ``func`` is that of a ``functools.partial``
    code = getattr(target, "__code__", None)
    if code is None or f"{target.__module__}.{code.co_name}" in _POOL_WORKERS:
        return places.uses_torch(starter)  # Whoever started it gives it its work.
    return places.code_uses_torch(code, getattr(target, "__globals__", {}))


def _check(token: object) -> None:
    place, before = _running.get(token, ("", 0))
    if place and _allocated_so_far() > before:
        _threads.add(place)


def _clock_readings() -> Iterator[str]:
    """Read from the source, since a stand-in for ``time.time`` would be seen by every library and compiler."""
    modules = [module for module in list(sys.modules.values()) if type(module) is ModuleType]
    for path in {path for module in modules if isinstance(path := vars(module).get("__file__"), str)}:
        name = places.own_name(path)
        if name and name.endswith(".py"):
            with suppress(OSError, SyntaxError, ValueError, RecursionError), open(path, "rb") as file:
                yield from (f"{name}:{line}" for line in _clock_lines(file.read()))


def _clock_lines(source: bytes) -> list[int]:
    if not _IMPORTS_A_CLOCK.search(source):
        return []
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Python has given them once already.
        nodes = list(ast.walk(ast.parse(source)))
    imported = {}
    for node in nodes:
        if isinstance(node, (ast.Import, ast.ImportFrom)):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            imported.update({alias.asname or alias.name: prefix + alias.name for alias in node.names})

    def full_name(node: ast.AST) -> str:
        if isinstance(node, ast.Attribute):
            return f"{full_name(node.value)}.{node.attr}"
        return imported.get(node.id, "") if isinstance(node, ast.Name) else ""

    names = [node for node in nodes if isinstance(node, (ast.Name, ast.Attribute))]
    return [node.lineno for node in names if _CLOCK.fullmatch(full_name(node))]
