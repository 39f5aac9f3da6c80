"""Child processes that never outlive their work, and threads that stop together on Ctrl-C."""

from __future__ import annotations

import os
import selectors
import subprocess
import sys
import sysconfig
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from contextvars import ContextVar, copy_context
from pathlib import Path
from typing import IO, TypeVar

T = TypeVar("T")
R = TypeVar("R")

_TICK_SECONDS = 0.1
_SUPERVISOR = Path(__file__).parents[1] / "guest" / "boot" / "supervisor.py"
#: Any of these ends the work of this thread.
_stops: ContextVar[tuple[threading.Event, ...]] = ContextVar("stops", default=())


class Cancelled(BaseException):
    """Raised in a worker thread once the work that it belongs to has been given up."""


def check_cancelled() -> None:
    if any(signal.is_set() for signal in _stops.get()):
        raise Cancelled


def in_parallel(function: Callable[[T], R], items: Iterable[T], workers: int) -> list[R]:
    """Map in threads. An exception or Ctrl-C ends the other threads' processes, and is raised once they are gone."""
    items = list(items)
    if workers <= 1 or len(items) <= 1:
        return [function(item) for item in items]
    # Before Python 3.12, threads that race to its first use see it half filled, and then cannot find uv.
    sysconfig.get_config_vars()
    stop = threading.Event()

    def call(item: T) -> R:
        _stops.set((*_stops.get(), stop))
        check_cancelled()
        return function(item)

    with ThreadPoolExecutor(min(workers, len(items))) as pool:
        try:
            futures = [pool.submit(copy_context().run, call, item) for item in items]
            for future in wait(futures, return_when=FIRST_EXCEPTION).done:
                future.result()
            return [future.result() for future in futures]
        finally:
            stop.set()


@contextmanager
def supervised(
    command: Sequence[str | Path],
    *,
    env: Mapping[str, str],
    cwd: Path | None = None,
    pass_fds: Sequence[int] = (),
    quiet: bool = False,
    isolation: Path | None = None,
    out: Path | None = None,
) -> Iterator[subprocess.Popen[bytes]]:
    """A command with no input. When the block ends, so have all its processes.

    ``isolation`` is a file with a plan for ``guest/boot/isolate.py``. ``out`` is where a measured run's guests write.
    """
    check_cancelled()
    lifeline, held = os.pipe()
    own = {name: os.environ[name] for name in ("PATH", "LD_LIBRARY_PATH") if name in os.environ}
    own |= {"ISOLATION": str(isolation)} if isolation else {}
    own |= {"OUT": str(out)} if out else {}
    output = subprocess.DEVNULL if quiet else subprocess.PIPE
    with open(held, "wb") as hold:
        with open(lifeline, "rb"):
            process = subprocess.Popen(
                [sys.executable, "-I", "-S", _SUPERVISOR, str(lifeline), *command],
                env=own | {f"S_{name}": value for name, value in env.items()},
                cwd=cwd,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                pass_fds=[lifeline, *pass_fds],
                start_new_session=True,
            )
        with process:
            try:
                yield process
            finally:
                hold.close()
                process.wait()


@contextmanager
def attached(
    command: Sequence[str], env: Mapping[str, str], cwd: Path | None, stdin: bytes
) -> Iterator[subprocess.Popen[bytes]]:
    """A command that shares our terminal. If the block raises, it is killed with its descendants."""
    check_cancelled()
    with tempfile.TemporaryFile() if stdin else open(os.devnull, "r+b") as given:
        given.write(stdin)
        given.seek(0)
        pipe = subprocess.PIPE
        with subprocess.Popen(command, env=env, cwd=cwd, stdin=given, stdout=pipe, stderr=pipe) as process:
            try:
                yield process
            except BaseException:
                _kill_tree(process.pid)
                process.wait()
                raise


def _kill_tree(pid: int) -> None:
    import psutil

    with suppress(psutil.Error):
        parent = psutil.Process(pid)
        parent.suspend()  # so that it starts no child after they are listed
        for child in parent.children():
            _kill_tree(child.pid)
        parent.kill()


def pump(
    root: int,
    stdout: IO[bytes],
    stderr: IO[bytes],
    on_output: Callable[[bytes, bool], None],
    on_tick: Callable[[int], bool],
) -> None:
    """Pass output on until it ends, or until ``on_tick`` returns false."""
    with selectors.DefaultSelector() as selector:
        selector.register(stdout, selectors.EVENT_READ, False)
        selector.register(stderr, selectors.EVENT_READ, True)
        next_tick = time.monotonic() + _TICK_SECONDS
        while selector.get_map():
            for key, _ in selector.select(_TICK_SECONDS):
                if data := os.read(key.fd, 1 << 16):
                    on_output(data, key.data)
                else:
                    selector.unregister(key.fileobj)
            if time.monotonic() >= next_tick:
                check_cancelled()
                if not on_tick(root):
                    return
                next_tick = time.monotonic() + _TICK_SECONDS


def supervise(
    command: Sequence[str | Path],
    *,
    env: Mapping[str, str],
    cwd: Path | None = None,
    on_output: Callable[[bytes, bool], None],
    on_tick: Callable[[int], bool] = lambda pid: True,
    isolation: Path | None = None,
    out: Path | None = None,
) -> int:
    """Run a command with no input and return its exit status, 128 + N for signal N.

    ``on_output`` gets each piece of output, and whether it is from standard error. ``on_tick`` is called ten times a
    second with the root of the process tree; the tree is killed when it returns false.
    """
    with supervised(command, env=env, cwd=cwd, isolation=isolation, out=out) as process:
        assert process.stdout and process.stderr
        pump(process.pid, process.stdout, process.stderr, on_output, on_tick)
    return process.returncode
