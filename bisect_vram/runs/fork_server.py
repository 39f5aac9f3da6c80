"""One process that has imported torch, or libraries too, and forks runs. Its other half is in ``guest/boot``."""

from __future__ import annotations

import copy
import json
import os
import socket
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress
from pathlib import Path

from ..envs.lock import Environment
from ..guest.protocol import FILES_VARIABLE, FORK_STAGES, Destination, Guest, ServerRequest
from ..support.processes import check_cancelled, pump, supervised
from .isolation import Journal
from .launch import FORK_SERVER, Launch, bytecode_guest, guest_variables
from .scratch import scratch_folder

_START_SECONDS = 600


def modules_in(folder: Path, names: Iterable[str]) -> dict[str, object]:
    """Those of the top-level modules that the folder has, each with its identity."""
    listed = {path.name.partition(".")[0] for path in folder.glob("*")}
    return {name: found for name in listed.intersection(names) if (found := _identity(folder, name))}


def _identity(folder: Path, name: str) -> object:
    """Files of one wheel are hard links to each other, so the same inode means the same package."""
    for path in (folder / name / "__init__.py", folder / f"{name}.py", *folder.glob(f"{name}.*.so"), folder / name):
        with suppress(OSError):
            inode = path.stat().st_ino
            return inode if path.is_file() else "namespace"
    return None


def _path_files(folder: Path) -> dict[str, bytes]:
    return {path.name: path.read_bytes() for path in folder.glob("*.pth")}


class Server:
    def __init__(self, launch: Launch, variables: dict[str, str], stages: int) -> None:
        environment = launch.environment
        self.site_packages, self.variables, self.stages = environment.site_packages[0], variables, stages
        self.interpreter = environment.executable.resolve()
        self.libraries = ""  # the ``import`` statement that it ran after the stages
        self.parent: Server | None = None  # that it was forked from, and does not outlast
        self.loaded: list[str] = []  # top-level modules that the stages imported
        self.sought: list[str] = []  # and those that they looked for
        with self._connect() as theirs:
            folder, temporary = self._stack.enter_context(scratch_folder())
            # What its imports read, and those of the servers forked from it, counts as read by each of their runs.
            self.journal = Journal(folder / "files", launch.not_inputs)
            own = guest_variables([bytecode_guest(), Guest("reads", self.journal.settings)], folder / "out")
            own |= {FILES_VARIABLE: str(self.journal.folder), "TMPDIR": str(temporary)}  # torch writes there
            command = [str(environment.executable), str(FORK_SERVER), str(theirs.fileno()), *FORK_STAGES[:stages]]
            self._stack.enter_context(supervised(command, env=variables | own, pass_fds=[theirs.fileno()], quiet=True))

    def _connect(self) -> socket.socket:
        """Make all that a server does not share with its parent. Returns the process's end of the channel."""
        self._stack, self._starting = ExitStack(), threading.Lock()
        self._ready: bool | None = None
        self._alike: dict[Path, bool] = {}  # by site-packages: whether it holds the same modules as were loaded
        self._channel, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self._stack.enter_context(self._channel)
        return theirs

    def destination(self, environment: Environment) -> Destination:
        folders = str(self.site_packages), str(environment.site_packages[0])
        return Destination(executable=str(environment.executable), site_packages=folders)

    def extended(self, environment: Environment, stages: int, libraries: str = "") -> Server:
        """A fork of this server that imports further stages, or libraries, in an environment that it suits."""
        more = list(FORK_STAGES[self.stages : stages])
        request = ServerRequest(stages=more, libraries=libraries, destination=self.destination(environment))
        server = copy.copy(self)
        server.parent, server.stages, server.libraries = self, stages, libraries
        server.site_packages = environment.site_packages[0]
        with server._connect() as theirs, suppress(ConnectionError):  # If this one has died, that is never ready.
            socket.send_fds(self._channel, [json.dumps(request).encode()], [theirs.fileno()])
        return server

    def comes_up(self) -> bool:
        """Wait for its imports. False if they fail."""
        with self._starting:
            self._channel.settimeout(0.2 if self._ready is None else None)
            deadline = time.monotonic() + _START_SECONDS
            while self._ready is None and time.monotonic() < deadline:
                check_cancelled()
                with suppress(TimeoutError):
                    if message := self._channel.recv(1 << 17):
                        self.loaded, self.sought = json.loads(message)
                    self._ready = bool(message)
            self._channel.settimeout(None)
            self._ready = bool(self._ready)
            return self._ready

    def suits(self, environment: Environment, variables: dict[str, str], stages: int) -> bool:
        """Whether it has imported those stages and no libraries, as they would be imported there."""
        wanted = True, variables, stages, environment.executable.resolve(), ""
        if (self._ready, self.variables, self.stages, self.interpreter, self.libraries) != wanted:
            return False
        ours, theirs = self.site_packages, environment.site_packages[0]
        if theirs not in self._alike:
            self._alike[theirs] = ours == theirs or (
                _path_files(ours) == _path_files(theirs)
                and modules_in(ours, self.loaded) == modules_in(theirs, self.loaded)
                and modules_in(ours, self.sought).keys() == modules_in(theirs, self.sought).keys()
            )
        return self._alike[theirs]

    def run(self, request: Path, on_output: Callable[[bytes, bool], None], on_tick: Callable[[int], bool]) -> int:
        (lifeline, held), (out, out_end), (err, err_end), (status, status_end) = (os.pipe() for _ in range(4))
        with open(out, "rb") as stdout, open(err, "rb") as stderr, open(status, "rb") as replies:
            try:
                with open(held, "wb"):
                    try:
                        socket.send_fds(self._channel, [os.fsencode(request)], [lifeline, out_end, err_end, status_end])
                    finally:
                        for descriptor in (lifeline, out_end, err_end, status_end):
                            os.close(descriptor)
                    pump(int(replies.readline()), stdout, stderr, on_output, on_tick)
            finally:
                code = replies.read()  # The exit status comes once every process of the run is gone.
        return int(code)

    def close(self) -> None:
        self._stack.close()
