"""Errors that an ``except`` block or ``contextlib.suppress`` swallowed, in the user's code or a library's.

Only those are kept that may have cost work on the device. Whether one did shows when two runs are compared.
"""

from __future__ import annotations

import ast
import contextlib
import functools
import linecache
import sys
import traceback
from collections import Counter
from types import CodeType, FrameType, ModuleType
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
    if not broad and _in_torch_or_numpy(frame):
        return _UNWATCHED  # An error that they name is a signal, as when a checkpoint has recomputed enough.
    key = frame.f_code, line, type(error)
    _looks[key] += 1
    if key in found or _looks[key] > _MOST_LOOKS or not _may_cost_work(error, frame):
        return _UNWATCHED
    path = frame.f_code.co_filename
    own = places.own_name(path)
    where = {"file": own or places.in_library(path), "line": line, "function": frame.f_code.co_name}
    suspect = bool(own) and broad and not _apart_from_torch(error)
    return _Block(key, {"error": failure.summary(error), **where, "own_catch_all": suspect}, allocated_so_far)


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


def _in_torch_or_numpy(frame: FrameType) -> bool:
    return str(frame.f_globals.get("__name__")).partition(".")[0] in ("torch", "numpy")


def _apart_from_torch(error: Exception) -> bool:
    """Whether all that failed is one call into libraries that know nothing of torch, as to check a configuration."""
    (catcher, line), *below = traceback.walk_tb(error.__traceback__)
    called = [frame for frame, _ in below if not places.is_ours(frame.f_code.co_filename)]
    if not called or any(places.own_name(frame.f_code.co_filename) for frame in called):
        return False
    packages = {str(frame.f_globals.get("__name__")).partition(".")[0] for frame in called}
    modules = [module for name, module in list(sys.modules.items()) if name.partition(".")[0] in packages]
    if any("torch" in vars(module) for module in modules if isinstance(module, ModuleType)):
        return False
    return _skips_no_call(catcher.f_code.co_filename, line)


@functools.lru_cache(maxsize=None)
def _skips_no_call(path: str, line: int) -> bool:
    """Whether the block around the line ends its calls with that line's, which takes no other call's result."""
    try:
        nodes = ast.walk(ast.parse("".join(linecache.getlines(path))))
    except SyntaxError:  # The file is no longer what is running.
        return False
    for node in nodes:
        if isinstance(node, (ast.Try, ast.With)) and _catches(node):
            rest = [each for each in node.body if (each.end_lineno or 0) >= line and _calls_in(each)]
            if len(rest) == 1 and rest[0].lineno <= line and not hasattr(rest[0], "body"):
                return not any(_calls_in(part) for call in _calls_in(rest[0]) for part in (*call.args, *call.keywords))
    return False


def _catches(node: ast.Try | ast.With) -> bool:
    return bool(node.handlers) if isinstance(node, ast.Try) else "suppress" in ast.dump(node.items[0])


def _calls_in(node: ast.AST) -> list[ast.Call]:
    return [part for part in ast.walk(node) if isinstance(part, ast.Call)]


def _only_asked(catcher: FrameType, raiser: FrameType) -> bool:
    """Outside a layer's call, a library's own lookup that fails is a question, and no broken function."""
    code = raiser.f_code
    lookup = raiser is catcher or code.co_name.startswith("__get") or not handlers.applies_to(code.co_filename)
    lookup = lookup or _in_torch_or_numpy(raiser)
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
