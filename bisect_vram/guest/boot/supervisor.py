"""``supervisor.py FD COMMAND...``: run a command, and leave none of its descendants behind.

They are ended when the command exits, or when the pipe ``FD`` closes, as it does if the harness dies in any way.
If ``$ISOLATION`` names a plan, the command runs under it. If ``$OUT`` names the folder of a measured run, what that
leaves running gets a while to finish. This file runs on its own, with the standard library only, on Python 3.8+.
"""

from __future__ import annotations

import ctypes
import os
import select
import signal
import sys
import time

_PR_SET_CHILD_SUBREAPER = 36
_GRACE_SECONDS = 10  # Helpers such as the resource tracker of multiprocessing end soon after the script does.
_INCIDENTS_FILE, _STOPPED = "incidents.jsonl", "stopped-"  # as in protocol.py


def _children(parent: int) -> list[int]:
    found = []
    for name in filter(str.isdigit, os.listdir("/proc") if os.path.isdir("/proc") else []):
        try:
            with open(f"/proc/{name}/stat", "rb") as file:
                if int(file.read().rpartition(b")")[2].split()[1]) == parent:
                    found.append(int(name))
        except (OSError, IndexError):
            continue
    return found


def _kill(pid: int) -> None:
    try:  # noqa: SIM105  (contextlib is slow to import)
        os.kill(pid, signal.SIGKILL)
    except OSError:
        pass


def _end_descendants(group: int) -> None:
    """Orphans become our children, even those that left the process group, so killing children reaches them all."""
    _kill(-group)
    while True:
        try:
            if os.waitpid(-1, os.WNOHANG)[0]:
                continue
        except ChildProcessError:
            return
        for pid in _children(os.getpid()):
            _kill(pid)
        time.sleep(0.005)


def _keep_niceness() -> None:
    """Linux weighs each session as a group, so a new session would undo the user's ``nice``."""
    try:
        if niceness := os.nice(0):
            with open("/proc/self/autogroup", "w") as file:
                file.write(str(niceness))
    except OSError:
        pass


def adopt_orphans() -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def _tell(out: str, event: str, pid: int, **details: object) -> None:
    import json

    with open(os.path.join(out, _INCIDENTS_FILE), "a", encoding="utf-8") as file:
        file.write(json.dumps({"event": event, "pid": pid, **details}) + "\n")


def _tell_left(out: str, parent: int) -> None:
    for pid in _children(parent):
        try:  # noqa: SIM105
            _tell(out, "left", pid, program=ascii(os.path.basename(os.readlink(f"/proc/{pid}/exe")))[1:-1])
        except OSError:  # It has just ended. If it was a Python that did not say so, the harness misses it.
            pass
        _tell_left(out, pid)


def _wait_for_orphans(out: str, lifeline: int, failed: bool) -> None:
    """Write down how each ended, or that it did not."""
    cut_short = failed or any(name.startswith(_STOPPED) for name in os.listdir(out))
    deadline = time.monotonic() + (0 if cut_short else _GRACE_SECONDS)
    while True:
        try:
            pid, status = os.waitpid(-1, os.WNOHANG)
        except ChildProcessError:
            return
        if pid:
            code = os.WEXITSTATUS(status) if os.WIFEXITED(status) else -os.WTERMSIG(status)
            _tell(out, "died" if code else "ended", pid, code=code)
        elif time.monotonic() >= deadline or select.select([lifeline], [], [], 0.01)[0]:
            return _tell_left(out, os.getpid())


def guard(lifeline: int, child: int, out: str | None = None) -> int:
    """Wait for a child that leads a process group. Returns its exit status, 128 + N for signal N."""
    woken, wake = os.pipe()
    os.set_blocking(wake, False)
    signal.set_wakeup_fd(wake)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))
    try:
        while True:
            pid, status = os.waitpid(child, os.WNOHANG)
            if pid:
                if out:
                    _wait_for_orphans(out, lifeline, failed=status != 0)
                return os.WEXITSTATUS(status) if os.WIFEXITED(status) else 128 + os.WTERMSIG(status)
            if lifeline in select.select([lifeline, woken], [], [])[0]:
                return 128 + signal.SIGKILL
            os.read(woken, 4096)
    finally:
        _end_descendants(child)


def _isolate(plan: str) -> None:
    sys.dont_write_bytecode = True
    sys.path.append(os.path.dirname(__file__))
    __import__("isolate").enter(plan)


def main(lifeline: int, command: list[str]) -> int:
    _keep_niceness()
    adopt_orphans()
    os.set_inheritable(lifeline, False)
    # The command's variables (LD_PRELOAD among them) come under a prefix, so that they do not act on this process.
    variables = {name[2:]: value for name, value in os.environb.items() if name.startswith(b"S_")}
    restored = (signal.SIGPIPE, signal.SIGXFSZ)
    try:
        if "ISOLATION" in os.environ:
            _isolate(os.environ["ISOLATION"])
    except OSError as error:
        print(f"cannot guard the files: {error}", file=sys.stderr)
        return 126
    try:
        child = os.posix_spawnp(command[0], command, variables, setpgroup=0, setsigdef=restored)
    except OSError as error:
        print(f"cannot run {command[0]}: {error.strerror}", file=sys.stderr)
        return 127
    return guard(lifeline, child, os.environ.get("OUT"))


if __name__ == "__main__":
    os._exit(main(int(sys.argv[1]), sys.argv[2:]))
