"""The processes that a script starts: how they end, and their figures when they are killed.

A worker saves its figures whenever they rise. Whoever signals it first waits for it to save once more. Each end goes
among the incidents, since a run counts only if all its processes are accounted for.
"""

from __future__ import annotations

import atexit
import os
import signal
import sys
import time
from contextlib import suppress
from typing import Any, Callable

from .. import output
from ..imports import after_import
from . import errors, incidents, lines, places, seeds
from .patching import hide_our_frames, replace

_SAVED_FILE = "saved-{}"  # a worker makes it after it saves; another process removes it to ask for that
_PATIENCE_SECONDS = 10  # A worker that is being recorded has a snapshot to take first.
_HARMLESS_SIGNALS = (0, signal.SIGCONT, signal.SIGCHLD, signal.SIGWINCH)

ended_in_order = True  # so far as is known
_parent = 0


def _saved_file(pid: int | str) -> str:
    return os.path.join(output.folder, _SAVED_FILE.format(pid))


def is_asked_to_save() -> bool:
    return not os.access(_saved_file(os.getpid()), os.F_OK)


def confirm_saved() -> None:
    os.close(os.open(_saved_file(os.getpid()), os.O_WRONLY | os.O_CREAT))


def _is_running(pid: int) -> bool:
    with suppress(OSError), open(f"/proc/{pid}/stat", "rb") as file:
        return file.read().rpartition(b")")[2].split()[0] != b"Z"
    return False


def ask_to_save(pids: list[int] | None = None) -> None:
    """Without ``pids``, every worker that has used the device."""
    if pids is None:
        prefix = _SAVED_FILE.format("")
        pids = [int(name[len(prefix) :]) for name in os.listdir(output.folder) if name.startswith(prefix)]
    deadline = time.monotonic() + _PATIENCE_SECONDS
    for pid in pids:
        with suppress(FileNotFoundError):
            os.unlink(_saved_file(pid))
            while not os.access(_saved_file(pid), os.F_OK) and _is_running(pid) and time.monotonic() < deadline:
                time.sleep(0.005)


def _note_parent() -> None:
    global _parent
    _parent = os.getppid()


def watch(save: Callable[[], None]) -> None:
    def kill(original: Any, pid: int, number: int) -> None:
        if number not in _HARMLESS_SIGNALS:
            if pid == os.getpid():
                save()
                if os.getppid() != _parent:  # Helpers such as inductor's end themselves so, once the script has gone.
                    incidents.add("ended")
            else:
                ask_to_save([pid])
                incidents.add("signalled", pid)
        original(pid, number)

    def kill_group(original: Any, group: int, number: int) -> None:
        if number not in _HARMLESS_SIGNALS:
            for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
                with suppress(OSError):
                    if os.getpgid(pid) == group:
                        kill(lambda *_: None, pid, number)
        original(group, number)

    def waitpid(original: Any, *args: Any) -> Any:
        pid, status = original(*args)
        _reaped(pid, status)
        return pid, status

    def handle_status(original: Any, child: Any, status: int, *args: Any, **kwargs: Any) -> None:
        _reaped(child.pid, status)  # ``Popen.poll`` may have its own reference to ``waitpid``.
        original(child, status, *args, **kwargs)

    def uncaught(original: Any, kind: Any, error: BaseException, trace: Any) -> None:
        _crashed(error)
        original(kind, error, error.__traceback__)

    def execute(original: Any, *args: Any, **kwargs: Any) -> None:
        save()
        incidents.add("replaced")
        original(*args, **kwargs)

    _note_parent()
    os.register_at_fork(after_in_child=_note_parent)
    atexit.register(incidents.add, "ended")
    replace(os, "execv", execute)
    replace(os, "execve", execute)
    replace(os, "kill", kill)
    replace(os, "killpg", kill_group)
    replace(os, "waitpid", waitpid)
    replace(sys, "excepthook", uncaught)
    after_import("subprocess", lambda module: replace(module.Popen, "_handle_exitstatus", handle_status))
    after_import("multiprocessing.process", lambda module: replace(module.BaseProcess, "_bootstrap", _bootstrap))


def _reaped(pid: int, status: int) -> None:
    if pid and not status:
        incidents.add("ended", pid)
    elif pid and not os.WIFSTOPPED(status) and not os.WIFCONTINUED(status):
        code = -os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)
        incidents.add("died", pid, code=code, place=places.here())


def _crashed(error: BaseException) -> None:
    global ended_in_order
    ended_in_order = False
    hide_our_frames(error)
    if isinstance(error, Exception):
        errors.survived("process", error)


def _bootstrap(original: Any, process: Any, *args: Any, **kwargs: Any) -> Any:
    """The whole life of a process that ``multiprocessing`` started."""
    global ended_in_order
    seeds.become(str(process._identity))
    target = getattr(process, "_target", None)
    if getattr(target, "__module__", "") == "torch.multiprocessing.spawn":  # Its first argument is the script's.
        process._args = (lines.follow(process._args[0]), *process._args[1:])
    process._target = lines.follow(target)
    del target

    def run(original: Any) -> None:
        try:
            original()
        except Exception as error:
            _crashed(error)
            raise

    replace(process, "run", run)
    ended_in_order = False
    code = original(process, *args, **kwargs)
    ended_in_order = code == 0
    return code
