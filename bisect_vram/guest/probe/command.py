"""In a run of a command line, each Python that starts is run by the probe as a script is.

Python tells its audit hooks what it is about to run, once it has read its options and set ``sys.path``. Ours runs that
program itself and does not return. What the user's own script starts is left alone: those processes are its workers.
"""

from __future__ import annotations

import functools
import importlib.util
import os
import socket
import sys
import time
from contextlib import suppress
from typing import Any, NoReturn

from .. import output
from ..imports import after_import
from ..protocol import STOPPED_FILE, UNFINISHED_FILE
from . import places, process, script, tests
from .patching import replace

_IN_SCRIPT = "BISECT_VRAM_IN_SCRIPT"
_EVENTS = {"cpython.run_file", "cpython.run_module", "cpython.run_command", "cpython.run_stdin"}


def start(prefix: str) -> None:
    """``prefix`` is the folder of the environment under test."""
    if os.path.realpath(sys.prefix) != os.path.realpath(prefix):
        _stand_aside()
    if _IN_SCRIPT in os.environ:
        return
    waiting = True

    def hook(event: str, args: tuple[Any, ...]) -> None:
        nonlocal waiting
        if waiting and event in _EVENTS:
            waiting = hook.__cantrace__ = False  # type: ignore[attr-defined]
            if not (event == "cpython.run_command" and args[0].startswith("from multiprocessing.")):
                _run(event, args[0] if args else "")

    hook.__cantrace__ = True  # type: ignore[attr-defined]  # Or the program would run with tracing switched off.
    sys.addaudithook(hook)
    tests.on_start.append(_children_are_workers)


def _children_are_workers() -> None:
    os.environ[_IN_SCRIPT] = "1"


def _run(event: str, target: str) -> NoReturn:
    if process.count_files(STOPPED_FILE):
        process.leave(0)  # The run has taken its steps, and is over.
    folders = [os.path.abspath(entry) for entry in (sys.path[0], *os.environ.get("PYTHONPATH", "").split(":"))]
    places.folders[:0] = [os.path.join(folder, "") for folder in folders]
    if event == "cpython.run_file":
        path, program = os.path.abspath(target), script.of_file(target)
    elif event == "cpython.run_module":
        path, program = _origin(target), script.of_module(target, alter_argv=target != "__main__")
    elif event == "cpython.run_command":
        path, program = "", script.of_text(target, "<string>")
    else:
        path, program = "", script.of_text(sys.stdin.buffer.read(), "<stdin>")
    if places.own_name(path):
        _children_are_workers()
    elif "LOCAL_RANK" not in os.environ:  # Ranks must agree on whatever port they are given.
        after_import("argparse", lambda module: replace(module.ArgumentParser, "parse_known_args", _with_a_free_port))
    process.record["began"] = time.time()
    after_import("torch", lambda torch: torch.cuda._lazy_call(_uses_device))
    for name, package in process.settings["modules"].items():
        after_import(name, functools.partial(_note_shadow, package))
    script.measure(program)


def _origin(module: str) -> str:
    with suppress(ImportError, ValueError):
        spec = importlib.util.find_spec(module.partition(".")[0])
        if spec:
            return spec.origin or next(iter(spec.submodule_search_locations or ()), "")
    return ""


def _uses_device() -> None:
    """A pipe or ``;`` hides the status of a process that is killed, so the harness looks for this file's partner."""
    if process.runs_script():
        output.write(UNFINISHED_FILE.format(os.getpid()), b"")


def _note_shadow(package: str, module: Any) -> None:
    path = vars(module).get("__file__") or ""
    if places.own_name(path):
        output.note("shadowed", f"{package} was imported from {path}, so the installed version was not measured.")


def _with_a_free_port(original: Any, *args: Any, **kwargs: Any) -> Any:
    """Launchers meet on a fixed port, where a run would find another run, or the user's own training."""
    parsed, rest = original(*args, **kwargs)
    for name in ("master_port", "main_process_port"):
        if hasattr(parsed, name):
            setattr(parsed, name, _free_port())
    if getattr(parsed, "rdzv_endpoint", None) or getattr(parsed, "rdzv_backend", None) == "c10d":
        parsed.rdzv_endpoint = f"127.0.0.1:{_free_port()}"
    return parsed, rest


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def _stand_aside() -> None:
    """Another Python may be a tool that the command uses, but its torch must not pass for the one under test."""
    problem = f"ran {sys.executable}, which is not the Python of the environment under test"
    process.record["refusal"] = f"the command {problem}; write `python`, and activate no other environment"

    def refuse(torch: Any) -> None:
        process.claim_script()
        process.record.update(status="failed", refused=True)
        process.finish()
        process.leave(1)

    after_import("torch", refuse)
