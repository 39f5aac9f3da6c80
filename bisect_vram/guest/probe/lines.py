"""Which statements of the user's own code ran, how often, and whether they used the device or raised.

Libraries run at full speed, as there is no trace function: see ``rewrite``.
"""

from __future__ import annotations

import builtins
import threading
import zlib
from contextlib import suppress
from types import CodeType, FunctionType, MethodType, TracebackType
from typing import Any, Callable, Dict

from . import errors, places, rewrite
from .patching import hide_our_frames

_MOST_RUNS = 10_000  # of one statement; then it is no longer watched
_MOST_CALLS = 1_000  # of one function
#: The files of decorators that only call the function inside a context, such as ``torch.no_grad()`` and
#: ``torch.autocast()``. Their names would not do: later releases of torch name each after its context.
_PLAIN_WRAPPERS = ("/torch/utils/_contextlib.py", "/torch/amp/autocast_mode.py")

allocated_so_far: Callable[[], int] = int  # set when the probe starts
_main_returns: Callable[[], object] = int  # the same
#: For the recorder: called with the number of a statement's run before some of its runs, and with each call's result.
before_statement: Callable[[int], None] | None = None
after_call: Callable[[Any], None] | None = None


class _Unwatched:
    """A context that does nothing. It is entered for every statement, so it must run no Python to do it.

    ``"".format`` is a C function that takes any arguments and returns "", which as a false value lets errors pass.
    """

    __enter__ = __exit__ = staticmethod("".format)


class _Function:
    def __init__(self, name: str, is_main: bool) -> None:
        self.name, self.is_main = name, is_main
        self.statements: dict[str, _Statement] = {}
        self.calls = self.running = 0
        self.overlapped = False  # by recursion or in threads, so that runs cannot be told to their calls
        self.raised = False
        self.last_error = (0, 0)

    def __enter__(self) -> None:
        self.calls += 1
        self.running += 1
        self.overlapped |= self.running > 1

    def __exit__(self, kind: Any, error: BaseException | None, trace: Any) -> None:
        self.running -= 1
        self.raised |= isinstance(error, Exception)
        if self.is_main and not isinstance(error, Exception):
            _main_returns()


class _Statement:
    def __init__(self, function: _Function, source: rewrite.Statement) -> None:
        self.function, self.source = function, source
        self.runs = self.call = self.runs_in_call = self.most_runs = self.bytes = 0
        self.before: int | None = None
        self.error = ""
        self.waits = False  # for another thread, so the clock decides its runs, and the memory is that thread's

    def __enter__(self) -> None:
        runs = self.runs = self.runs + 1
        self.runs_in_call = self.runs_in_call + 1 if self.call == self.function.calls else 1
        self.call = self.function.calls
        if self.runs_in_call > self.most_runs:
            self.most_runs = self.runs_in_call
        if runs < 4 or not runs & (runs - 1):  # A reading takes as long as a hundred statements.
            self.waits |= self.source.in_while and _beside_a_thread()
            self.before = allocated_so_far()
            if before_statement:
                before_statement(runs)
        elif runs >= _MOST_RUNS:
            _watchers[self.source.key] = _Unwatched()

    def __exit__(self, kind: Any, error: BaseException | None, trace: TracebackType) -> None:
        before, self.before = self.before, None
        if before is not None:
            self.bytes = max(self.bytes, allocated_so_far() - before)
        # The statements around the one that raised see the same error at the same instruction.
        if isinstance(error, Exception) and self.function.last_error != (id(error), trace.tb_lasti):
            self.function.last_error = (id(error), trace.tb_lasti)
            hide_our_frames(error)
            if not self.error and not isinstance(error, StopIteration):
                errors.survived("script", error)
            self.error = kind.__name__


def _beside_a_thread() -> bool:
    ours = (threading.current_thread(), threading.main_thread())
    return any(not thread.daemon and thread not in ours for thread in threading.enumerate())


class _Watchers(Dict[str, Any]):
    """What the watched code knows as ``rewrite.NAME``."""

    def __missing__(self, key: str) -> _Unwatched:
        return _Unwatched()  # The code was pickled, and came from another process.

    @staticmethod
    def follow(function: Any) -> Any:
        return follow(function)

    @staticmethod
    def returned(result: Any) -> Any:
        if after_call:
            after_call(result)
        return result


_watchers = _Watchers()
_functions: list[_Function] = []
_copies: dict[str, dict[CodeType, CodeType]] = {}  # for every file that was called into; empty for a library's
_calls: dict[int, int] = {}


def start(reading: Callable[[], int], main_returns: Callable[[], object]) -> None:
    """``main_returns`` is called at the last line of ``main``, while its variables are alive."""
    global allocated_so_far, _main_returns
    allocated_so_far, _main_returns = reading, main_returns
    setattr(builtins, rewrite.NAME, _watchers)


def statements_begun() -> int:
    return sum(statement.runs for function in _functions for statement in function.statements.values())


def watched(code: CodeType) -> CodeType:
    """The watched copy of the user's code, and any other code as it is."""
    path = code.co_filename
    if path not in _copies:
        _copies[path] = {}
        name = places.own_name(path)
        if name:
            with suppress(OSError, SyntaxError, ValueError, RecursionError):  # Such as blocks nested too deeply.
                _copies[path] = _rewrite(path, name)
    copy = _copies[path] and _copies[path].get(code)
    if not copy:
        return code
    calls = _calls[id(copy)] = _calls.get(id(copy), 0) + 1
    if calls >= _MOST_CALLS:
        _copies[path].pop(code, None)
    return copy


def _rewrite(path: str, name: str) -> dict[CodeType, CodeType]:
    with open(path, "rb") as file:
        source = file.read()
    prefix = f"{name}#{zlib.crc32(source):08x}"
    copies, bodies = rewrite.watched_copies(source, path, prefix)
    for body in bodies:
        function = _watchers[body.key] = _Function(f"{prefix}#{body.line}", body.is_main)
        _functions.append(function)
        for statement in body.statements:
            function.statements[statement.label] = _watchers[statement.key] = _Statement(function, statement)
    return copies


def follow(function: Any) -> Any:
    """For one of the user's functions, a stand-in that runs the watched copy. It lasts for one call."""
    if type(function) is MethodType:
        inner = follow(function.__func__)
        return function if inner is function.__func__ else MethodType(inner, function.__self__)
    if type(function) is not FunctionType:
        return function
    code, closure = watched(function.__code__), function.__closure__
    if code.co_filename.endswith(_PLAIN_WRAPPERS) and closure and hasattr(function, "__wrapped__"):
        wrapped = function.__wrapped__
        closure = tuple(type(cell)(follow(wrapped)) if cell.cell_contents is wrapped else cell for cell in closure)
    elif code is function.__code__:
        return function
    stand_in = FunctionType(code, function.__globals__, function.__name__, function.__defaults__, closure)
    stand_in.__kwdefaults__, stand_in.__qualname__ = function.__kwdefaults__, function.__qualname__
    return stand_in


def report() -> dict[str, dict[str, tuple[int, int, str]]]:
    """For each statement that ran: its most runs in one call (0 if unknown), the bytes it allocated, and its error.

    A function that raised is left out: the statement that called it tells what came of that.
    """
    found: dict[str, dict[str, tuple[int, int, str]]] = {}
    for function in [function for function in _functions if function.calls and not function.raised]:
        found[function.name] = {}
        for label, statement in function.statements.items():
            inner = [function.statements[name] for name in statement.source.inner]
            size = 0 if statement.waits or any(each.bytes for each in inner) else statement.bytes
            runs = max(each.most_runs for each in (statement, *(inner if size else ())))
            if runs:
                found[function.name][label] = (0 if function.overlapped else runs, size, statement.error)
    return found
