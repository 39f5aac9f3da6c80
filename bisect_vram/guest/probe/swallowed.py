"""Errors that an ``except`` block or ``contextlib.suppress`` swallowed, in the user's code or a library's.

Only those are kept that may have cost work on the device. Whether one did shows when two runs are compared.
"""

from __future__ import annotations

import contextlib
import sys
import traceback
from collections import Counter
from types import CodeType, FrameType
from typing import Any, Callable, ContextManager

from .. import handlers
from ..imports import after_import
from . import failure, places

_MOST_ERRORS = 30
_MOST_LOOKS = 16  # at one block, for one type of error
_FALLBACK_BYTES = 1 << 20  # A block that allocates this much does the work in another way.
_UNWATCHED = contextlib.nullcontext()

found: dict[tuple[CodeType, int, type], dict[str, Any]] = {}
_looks: Counter[tuple[CodeType, int, type]] = Counter()


def watch(allocated_so_far: Callable[[], int]) -> None:
    def entered(broad: bool) -> ContextManager[Any]:
        return _block(sys.exc_info()[1], broad, allocated_so_far)

    original = contextlib.suppress.__exit__

    def suppressed(self: Any, kind: Any, error: Any, trace: Any) -> bool:
        if error is None or not original(self, kind, error, trace):
            return False
        if not handlers.is_compiling() and handlers.applies_to(trace.tb_frame.f_code.co_filename):
            with _block(
                error, bool({Exception, BaseException, RuntimeError} & set(self._exceptions)), allocated_so_far
            ):
                pass
        return True

    def learn_of_compiler(torch: Any) -> None:
        # Before ``is_compiling`` was added, the compiler never entered an ``except`` block.
        handlers.is_compiling = getattr(getattr(torch, "compiler", None), "is_compiling", bool)

    handlers.watcher = entered
    contextlib.suppress.__exit__ = suppressed  # type: ignore[method-assign]
    after_import("torch", learn_of_compiler)


def _block(error: BaseException | None, broad: bool, allocated_so_far: Callable[[], int]) -> ContextManager[Any]:
    if isinstance(error, (StopIteration, StopAsyncIteration)):
        return _UNWATCHED
    if not (isinstance(error, Exception) and error.__traceback__) or len(found) >= _MOST_ERRORS:
        return _UNWATCHED
    frame, line = error.__traceback__.tb_frame, error.__traceback__.tb_lineno
    key = frame.f_code, line, type(error)
    _looks[key] += 1
    if key in found or _looks[key] > _MOST_LOOKS or not _may_cost_work(error, frame):
        return _UNWATCHED
    path = frame.f_code.co_filename
    own = places.own_name(path)
    where = {"file": own or places.in_library(path), "line": line, "function": frame.f_code.co_name}
    return _Block(
        key, {"error": failure.summary(error), **where, "own_catch_all": bool(own) and broad}, allocated_so_far
    )


def _may_cost_work(error: Exception, catcher: FrameType) -> bool:
    if failure.is_network(error) or failure.ran_out(error):  # Each has its own rule.
        return False
    if places.own_name(catcher.f_code.co_filename):
        return not (isinstance(error, ImportError) and catcher.f_code.co_name == "<module>")
    if isinstance(error, (ImportError, OSError)):  # A library is finding out what the machine has.
        return False
    came_through = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    if isinstance(error, (AttributeError, LookupError)) and _only_asked(catcher, came_through[-1]):
        return False
    return any(map(places.uses_torch, came_through)) and not places.is_importing(catcher)


def _only_asked(catcher: FrameType, raiser: FrameType) -> bool:
    """Outside a layer's call, a library's own lookup that fails is a question, and no broken function."""
    code = raiser.f_code
    lookup = raiser is catcher or code.co_name.startswith("__get") or not handlers.applies_to(code.co_filename)
    return lookup and all(frame.f_code.co_name != "_call_impl" for frame, _ in traceback.walk_stack(catcher))


class _Block:
    """It holds neither the error nor a frame, which would keep tensors alive."""

    def __init__(self, key: Any, details: dict[str, Any], allocated_so_far: Callable[[], int]) -> None:
        self._key, self._details, self._allocated_so_far = key, details, allocated_so_far

    def __enter__(self) -> None:
        self._before = self._allocated_so_far()

    def __exit__(self, kind: Any, error: BaseException | None, trace: Any) -> None:
        if not isinstance(error, Exception) and self._allocated_so_far() - self._before < _FALLBACK_BYTES:
            found[self._key] = self._details
