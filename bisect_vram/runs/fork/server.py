"""One process that has imported torch, or libraries too, and forks runs. Its other half is in ``guest/boot``."""

from __future__ import annotations

import copy
import json
import os
import shutil
import socket
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

from msgspec import Struct

from ...envs.lock import Environment
from ...guest.protocol import FILES_VARIABLE, FORK_STAGES, Destination, Entry, Guest, IsolationPlan, ServerRequest
from ...support import cache
from ...support.processes import check_cancelled, pump, supervised
from ..isolation import Journal
from ..launch import FORK_SERVER, Launch, bytecode_guest, guest_variables
from ..scratch import scratch_folder
from .packages import Installed, alike, names_of

_START_SECONDS = 600


class Imports(Struct, frozen=True):
    """What a server has imported."""

    stages: int  # how many of ``FORK_STAGES``
    libraries: str = ""  # ``import`` statements
    without: str = ""  # a package: they stop before one that needs it, and so may serve all its versions


def _installed(launch: Launch) -> Installed:
    return Installed(launch.environment.site_packages[0], launch.job.lock)


def _writable(launch: Launch) -> list[str]:
    """Where the kernel lets a server write. Landlock cannot be widened, so this holds all that its runs need."""
    paths = [str(cache.top()), "/dev/shm", *launch.kept, *(each.folder for each in launch.downloads)]
    return [os.path.realpath(path) for path in paths if os.path.exists(path)]


class Server:
    """Its imports are isolated as a run is. What they read and write counts as read and written by each of its runs."""

    def __init__(self, launch: Launch, variables: dict[str, str], stages: int) -> None:
        environment = launch.environment
        self.installed, self.variables, self.imports = _installed(launch), variables, Imports(stages)
        self.interpreter, self.writable = environment.executable.resolve(), _writable(launch)
        self.parent: Server | None = None  # that it was forked from, and does not outlast
        self.loaded: list[str] = []  # the names in site-packages that its imports opened
        self.sought: list[str] = []  # and those that they looked for
        with self._connect(launch) as theirs:
            folder, temporary = self._scratch
            values = [Guest("values", None)] * launch.job.value_layer
            own = guest_variables([bytecode_guest(), Guest("reads", self.journal.settings), *values], folder / "out")
            own |= {FILES_VARIABLE: str(self.journal.folder), "TMPDIR": str(temporary)}  # torch writes there
            plan, mechanism = folder / "plan.json", launch.isolation.protection.mechanism
            rules = IsolationPlan(mechanism=mechanism, cwd=os.getcwd(), layers="", writable=self.writable, places=[])
            plan.write_text(json.dumps(rules))
            command = [*map(str, (environment.executable, FORK_SERVER, theirs.fileno(), plan)), *FORK_STAGES[:stages]]
            self._stack.enter_context(supervised(command, env=variables | own, pass_fds=[theirs.fileno()], quiet=True))

    def _connect(self, launch: Launch) -> socket.socket:
        """Make all that a server does not share with its parent. Returns the process's end of the channel."""
        self._stack, self._starting = ExitStack(), threading.Lock()
        self._ready: bool | None = None
        self._alike: dict[Path, bool] = {}  # by site-packages: whether it holds the same modules as were loaded
        self._scratch = self._stack.enter_context(scratch_folder())
        lasting = [*(str(cache.area(name)) for name in ("scratch", "bytecode", "virtual")), *launch.kept]
        real = [os.path.realpath(path) for path in lasting]
        self.journal = Journal(self._scratch.folder / "files", launch.not_inputs, real, redirect_all=True)
        self._channel, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self._stack.enter_context(self._channel)
        return theirs

    def destination(self, environment: Environment) -> Destination:
        folders = str(self.installed.folder), str(environment.site_packages[0])
        return Destination(executable=str(environment.executable), site_packages=folders)

    def extended(self, launch: Launch, imports: Imports) -> Server:
        """A fork of this server that imports further stages, or libraries, in an environment that it suits."""
        server = copy.copy(self)
        server.parent, server.imports, server.installed = self, imports, _installed(launch)
        # pkg_resources learns every package's version from the names of folders, and opens none.
        apart = [*names_of(imports.without, server.installed.folder), "pkg_resources"] if imports.without else []
        with server._connect(launch) as theirs, suppress(ConnectionError):  # If this one has died, that is never ready.
            self.pass_on(server.journal)
            request = ServerRequest(
                stages=list(FORK_STAGES[self.imports.stages : imports.stages]),
                libraries="" if self.imports.libraries else imports.libraries,
                apart=apart,
                reads=server.journal.settings,
                destination=self.destination(launch.environment),
            )
            socket.send_fds(self._channel, [json.dumps(request).encode()], [theirs.fileno()])
        return server

    def pass_on(self, journal: Journal) -> None:
        """Start a fork's journal and its view of the files where the imports left off."""
        entries = self.journal.file.read_bytes().split(b"\0")
        journal.file.write_bytes(b"\0".join(each for each in entries if each[:1] != Entry.LOADED_TORCH.encode()))
        for name in ("shadow", "gone"):
            shutil.copytree(self.journal.folder / name, journal.folder / name, symlinks=True, dirs_exist_ok=True)
        with (journal.folder / "rules").open("r+b") as rules:
            own = rules.read(2)  # ``shadowed`` and ``lost``. A stand-in may have set the first already.
            rules.seek(0)
            rules.write(bytes(map(max, own, (self.journal.folder / "rules").read_bytes())))

    @property
    def is_starting(self) -> bool:
        return self._ready is None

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

    def suits(self, launch: Launch, variables: dict[str, str], imports: Imports) -> bool:
        """Whether it has made those imports, as they would be made there."""
        wanted = True, variables, imports, launch.environment.executable.resolve()
        if (self._ready, self.variables, self.imports, self.interpreter) != wanted:
            return False
        ours, theirs = self.installed, _installed(launch)
        if theirs.folder not in self._alike:
            self._alike[theirs.folder] = ours.folder == theirs.folder or alike(ours, theirs, self.loaded, self.sought)
        return self._alike[theirs.folder] and set(_writable(launch)) <= set(self.writable)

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
