"""Runs the script as ``__main__``, then measures what it left behind."""

from __future__ import annotations

import atexit
import builtins
import gc
import importlib.machinery
import pathlib
import runpy
import sys
import threading
import traceback
import types
import weakref
from typing import Any, Callable, NoReturn

from . import events, failure, process
from .process import meter, record, settings

_HARMLESS = (types.ModuleType, str, bytes, int, float, type(None), pathlib.PurePath)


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
        left = _measure_leftovers(vars(module))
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
            exec(code, names)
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
        traceback.print_exception(type(error), error, error.__traceback__ and error.__traceback__.tb_next)
    elif record["status"] == "failed":
        record["reason"] = f"the script exited with {error.code!r}"
        record["transient"] = True  # Its own handler hid the cause, which may have been the network.
        if not isinstance(error.code, int):
            print(error.code, file=sys.stderr)
    if record["status"] == "oom":
        events.emit("oom", error)


def _measure_leftovers(names: dict[str, Any]) -> dict[str, int]:
    collecting = meter.pause_collector()
    events.emit("returned", names)
    restore = _drop(names)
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


def _drop(names: dict[str, Any]) -> Callable[[], None]:
    """Drop the script's names. The function returned puts back those that its exit handlers may need."""
    harmless = {name: value for name, value in names.items() if issubclass(type(value), _HARMLESS)}
    definitions = weakref.WeakValueDictionary(
        {name: value for name, value in names.items() if issubclass(type(value), (types.FunctionType, type))}
    )
    for name in [name for name in names if name not in harmless]:
        del names[name]
    return lambda: names.update(definitions)
