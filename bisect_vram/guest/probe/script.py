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
from typing import Any, NoReturn

from . import events, failure, journal, leftovers, lines, process
from .process import meter, record, settings


def main() -> NoReturn:
    process.claim_script()
    sys.path[0:1] = settings["import_paths"]
    runs, residuals = settings["repeat"], []
    for run in range(runs):
        module = sys.modules["__main__"] = types.ModuleType("__main__")
        if not _run(vars(module)):
            break
        if run == runs - 1:
            threading._shutdown()  # type: ignore[attr-defined]  # The script has not ended until its threads have.
        left = leftovers.measure(meter, vars(module))
        residuals.append(left["residual"])
        if run == 0:
            record["workspace"] = left.pop("workspace")
            record["metrics"].update(left)
    else:
        record["status"] = "ok"
        if runs > 1:
            record["metrics"]["growth"] = max(0, (residuals[-1] - residuals[0]) // (runs - 1))
    process.finish()
    # Exit handlers run, but not the interpreter's teardown, which takes torch a second.
    atexit._run_exitfuncs()
    process.leave(0 if record["status"] == "ok" else 1)


def _run(names: dict[str, Any]) -> bool:
    """Whether the script reached its end."""
    path, module = settings["script"], settings["module"]
    sys.argv = [module or path, *settings["args"]]
    names["__builtins__"] = builtins
    try:
        if module:
            runpy._run_module_as_main(module)  # type: ignore[attr-defined]
        else:
            names.update(
                __file__=path, __cached__=None, __loader__=importlib.machinery.SourceFileLoader("__main__", path)
            )
            with open(path, "rb") as file:
                code = compile(file.read(), path, "exec", dont_inherit=True)
            exec(lines.watched(code), names)
    except BaseException as error:
        if not process.runs_script():
            raise  # A fork of the script, which ends as any Python program does.
        if not (isinstance(error, SystemExit) and error.code in (None, 0)):
            _fail(error)
            return False
    if not process.runs_script():
        sys.exit(0)
    return True


def _fail(error: BaseException) -> None:
    record.update(failure.describe(error))
    if not isinstance(error, SystemExit):
        journal.add("fatal", texts=failure.summaries(error))
        traceback.print_exception(type(error), error, error.__traceback__)
    elif record["status"] == "failed":
        record["reason"] = f"the script exited with {error.code!r}"
        record["transient"] = True  # Its own handler hid the cause, which may have been the network.
        if not isinstance(error.code, int):
            print(error.code, file=sys.stderr)
    if record["status"] == "oom":
        events.emit("oom", error)
