"""Runs the script as ``__main__``, then measures what it left behind."""

from __future__ import annotations

import atexit
import builtins
import importlib.machinery
import runpy
import sys
import threading
import traceback
import types
from typing import Any, Callable, Dict, NoReturn

from .. import handlers
from . import events, failure, incidents, leftovers, lines, process, tests
from .process import meter, record, settings

Program = Callable[[Dict[str, Any]], None]  # runs with these names as its globals


def of_file(path: str) -> Program:
    def run(names: dict[str, Any]) -> None:
        names.update(__file__=path, __cached__=None, __loader__=importlib.machinery.SourceFileLoader("__main__", path))
        with open(path, "rb") as file:
            code = handlers.compile_watched(file.read(), path)
        exec(lines.watched(code), names)

    return run


def of_module(module: str, alter_argv: bool = True) -> Program:
    return lambda names: runpy._run_module_as_main(module, alter_argv)  # type: ignore[attr-defined]


def of_text(text: str | bytes, name: str) -> Program:
    return lambda names: exec(compile(text, name, "exec", dont_inherit=True), names)


def main() -> NoReturn:
    path, module = settings["script"], settings["module"]
    sys.path[0:1] = settings["import_paths"]
    sys.argv = [module or path, *settings["args"]]
    measure(of_module(module) if module else of_file(path))


def measure(program: Program) -> NoReturn:
    process.claim_script()
    runs, argv, status = settings["repeat"], list(sys.argv), 0
    residuals: list[int] = []
    while len(residuals) < runs:
        module = sys.modules["__main__"] = types.ModuleType("__main__")
        sys.argv = list(argv)
        status = _run(program, vars(module))
        if status:
            break
        if settings["command_prefix"] and not any(process.peaks()):
            runs = 1  # A launcher's ranks have done the repeating.
        if len(residuals) == runs - 1:
            threading._shutdown()  # type: ignore[attr-defined]  # The script has not ended until its threads have.
        left = leftovers.measure(meter, vars(module))
        residuals.append(left["residual"])
        if len(residuals) == 1:
            record["workspace"] = left.pop("workspace")
            record["metrics"].update(left)
    else:
        record["status"] = "ok"
        if runs > 1:
            record["metrics"]["growth"] = max(0, (residuals[-1] - residuals[0]) // (runs - 1))
    if tests.failed:  # pytest itself is content when every test is skipped.
        record.update(tests.failed)
    process.finish()
    if settings["command_prefix"] and not meter.cards:
        sys.exit(status)  # The command's next program may read files that only Python's teardown closes.
    # Exit handlers run, but not the interpreter's teardown, which takes torch a second.
    atexit._run_exitfuncs()
    process.leave(status)


def _run(program: Program, names: dict[str, Any]) -> int:
    """The status that Python would end with."""
    names["__builtins__"] = builtins
    try:
        program(names)
    except BaseException as error:
        if not process.runs_script():
            raise  # A fork of the script, which ends as any Python program does.
        if not (isinstance(error, SystemExit) and error.code in (None, 0)):
            _fail(error)
            return error.code if isinstance(error, SystemExit) and isinstance(error.code, int) else 1
    if not process.runs_script():
        sys.exit(0)
    return 0


def _fail(error: BaseException) -> None:
    record.update(failure.describe(error))
    if not isinstance(error, SystemExit):
        incidents.add("fatal", texts=failure.summaries(error))
        traceback.print_exception(type(error), error, error.__traceback__)
    elif record["status"] == "failed" and not tests.failed:
        record["reason"] = f"the script exited with {error.code!r}"
        if not isinstance(error.code, int):
            print(error.code, file=sys.stderr)
    if record["status"] == "oom":
        events.emit("oom", error)
