"""Fork servers import torch, and the libraries that a survey's scenarios share, once for many runs.

This picks one that can stand in for a cold start, and uses it.
"""

from __future__ import annotations

import copy
import json
import os
import re
import socket
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path

from ..guest.protocol import FILES_VARIABLE, FORK_STAGES, ForkRequest, Guest
from ..results.result import Measurement
from ..support import cache
from ..support.processes import check_cancelled, pump, supervised
from .isolation import Journal
from .launch import FORK_SERVER, Launch, bytecode_guest, guest_variables
from .scratch import scratch_folder

_WITH_LIBRARIES = len(FORK_STAGES) + 1  # a further stage, for a repro that has ``shared_imports``
_MOST_SERVERS = 4
_START_SECONDS = 600
_REFUSED, _REACHED = "refused", "reached"

Starter = Callable[[Callable[[bytes, bool], None], Callable[[int], bool]], int]


class Unsuitable(Exception):
    """This run must be made again, in a new scratch folder. It has a message, the reason, if the script had begun."""


def _identity(folder: Path, name: str) -> object:
    """Files of one wheel are hard links to each other, so the same inode means the same package."""
    for path in (folder / name / "__init__.py", folder / f"{name}.py", *folder.glob(f"{name}.*.so"), folder / name):
        with suppress(OSError):
            inode = path.stat().st_ino
            return inode if path.is_file() else "namespace"
    return None


def _path_files(folder: Path) -> dict[str, bytes]:
    return {path.name: path.read_bytes() for path in folder.glob("*.pth")}


def _libraries(launch: Launch, stages: int) -> str:
    return launch.job.workload.shared_imports if stages == _WITH_LIBRARIES else ""


class _Server:
    def __init__(self, launch: Launch, variables: dict[str, str], stages: int) -> None:
        environment = launch.environment
        self.site_packages, self.variables, self.stages = environment.site_packages[0], variables, stages
        self.interpreter, self.libraries = environment.executable.resolve(), _libraries(launch, stages)
        self.users = 0  # runs that have chosen it and not yet ended
        self._channel, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self._stack = ExitStack()
        self._stack.enter_context(self._channel)
        folder, temporary = self._stack.enter_context(scratch_folder())
        self.journal = Journal(folder / "files", launch.not_inputs)  # What its imports read, each of its runs did.
        own = guest_variables([bytecode_guest(), Guest("reads", self.journal.settings)], folder / "out")
        own |= {FILES_VARIABLE: str(self.journal.folder), "TMPDIR": str(temporary)}  # torch writes there
        with theirs:
            command = [str(environment.executable), str(FORK_SERVER), str(theirs.fileno()), self.libraries]
            command += FORK_STAGES[:stages]
            self._stack.enter_context(supervised(command, env=variables | own, pass_fds=[theirs.fileno()], quiet=True))
        self.loaded: list[str] = []  # top-level modules that it imported
        self.sought: list[str] = []  # and those that it looked for

    def extended(self, stages: int) -> _Server:
        """A fork of this server that imports further stages. It lasts no longer than this one."""
        server = copy.copy(self)
        server.stages, server.users, server._stack = stages, 0, ExitStack()
        server._channel, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        server._stack.enter_context(server._channel)
        with theirs, suppress(ConnectionError):  # If this one has died, the other is never ready.
            socket.send_fds(self._channel, [" ".join(FORK_STAGES[self.stages : stages]).encode()], [theirs.fileno()])
        return server

    def wait_until_ready(self) -> bool:
        self._channel.settimeout(0.2)
        for _ in range(5 * _START_SECONDS):
            check_cancelled()
            with suppress(TimeoutError):
                message = self._channel.recv(1 << 17)
                if message:
                    self.loaded, self.sought = json.loads(message)
                self._channel.settimeout(None)
                return bool(message)
        return False

    def suits(self, launch: Launch, variables: dict[str, str], stages: int) -> bool:
        environment = launch.environment
        ours, theirs = self.site_packages, environment.site_packages[0]
        wanted = variables, stages, environment.executable.resolve(), _libraries(launch, stages)
        if (self.variables, self.stages, self.interpreter, self.libraries) != wanted:
            return False
        if self.libraries:  # They look at what else is installed, so they serve their own environment only.
            return ours == theirs
        return (
            _path_files(ours) == _path_files(theirs)
            and all(_identity(ours, name) == _identity(theirs, name) for name in self.loaded)
            and all((_identity(ours, name) is None) == (_identity(theirs, name) is None) for name in self.sought)
        )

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


class ForkServers:
    def __init__(self) -> None:
        self._servers: list[_Server] = []
        self._ceilings: dict[str, int] = {}  # by repro: the most stages that may be imported ahead of it
        self._reached: dict[str, int] = {}  # and those that it was seen to import before it used the device
        self._lock = threading.Lock()
        self._true_failures: set[str] = set()
        self._unshared: set[tuple[Path, str]] = set()  # environments whose libraries cannot be imported ahead

    def close(self) -> None:
        while self._servers:
            self._servers.pop().close()

    @contextmanager
    def starter(self, launch: Launch) -> Iterator[Starter | None]:
        """What runs it as ``supervise`` would, and may raise ``Unsuitable``; None if no server suits it."""
        with self._lock:
            if server := self._server_for(launch, _shared(launch.variables())):
                server.users += 1
        if server is None:
            yield None
            return
        try:
            folder, names = Path(launch.import_path), (*server.loaded, *server.sought)
            # A scenario is alone in its folder. A sibling of another script could take a module's place.
            if not server.libraries and any(_identity(folder, name) not in (None, "namespace") for name in names):
                self._ceilings[launch.job.workload.name] = 0
                yield None
            else:
                yield partial(self._run, server, launch)
        finally:
            with self._lock:
                server.users -= 1

    def _run(
        self, server: _Server, launch: Launch, on_output: Callable[[bytes, bool], None], on_tick: Callable[[int], bool]
    ) -> int:
        repro, environment, scratch = launch.job.workload.name, launch.environment, launch.scratch
        request: ForkRequest = {
            "variables": launch.variables(),
            "executable": str(environment.executable),
            "site_packages": (str(server.site_packages), str(environment.site_packages[0])),
            "isolation": str(launch.isolation.plan),
            "refused": str(scratch / _REFUSED),
            "reached": str(scratch / _REACHED),
        }
        launch.isolation.journal.file.write_bytes(server.journal.file.read_bytes())
        (scratch / "fork.json").write_text(json.dumps(request))
        try:
            code = server.run(scratch / "fork.json", on_output, on_tick)
        except (ValueError, ConnectionError):  # The server has died.
            self._ceilings[repro] = 0
            raise Unsuitable("the process that had imported torch ahead of it ended") from None
        if (scratch / _REFUSED).exists():
            stages, _, reason = (scratch / _REFUSED).read_text().partition(" ")
            self._ceilings[repro] = min(self._ceilings[repro], int(stages or 0))
            raise Unsuitable(reason)
        with suppress(OSError, ValueError):
            self._reached.setdefault(repro, int((scratch / _REACHED).read_text()))
        return code

    def may_serve(self, repro: str) -> bool:
        return self._ceilings.get(repro) != 0

    def may_have_caused(self, failure: Measurement) -> bool:
        """Not an import that failed, nor a failure that a cold start has already been seen to repeat."""
        of_an_import = (failure.reason or "").startswith(("ImportError", "ModuleNotFoundError", "SyntaxError"))
        return not of_an_import and _kind_of(failure) not in self._true_failures

    def learn(self, forked: Measurement, cold: Measurement) -> None:
        if cold.status == "failed" and cold.failed_in and _kind_of(cold) == _kind_of(forked):
            self._true_failures.add(_kind_of(cold))

    def _server_for(self, launch: Launch, variables: dict[str, str]) -> _Server | None:
        workload = launch.job.workload
        libraries = launch.environment.site_packages[0], workload.shared_imports
        most = _WITH_LIBRARIES if workload.shared_imports else len(FORK_STAGES)
        while stages := self._ceilings.setdefault(workload.name, most):
            if libraries in self._unshared:
                stages = min(stages, len(FORK_STAGES))
            if not workload.shared_imports:  # A run that finds too much imported has to start again.
                stages = min(stages, self._reached.get(workload.name, 1))
            for server in self._servers:
                if server.suits(launch, variables, stages):
                    self._servers.remove(server)
                    self._servers.append(server)  # The least recently used comes first.
                    return server
            if len(self._servers) >= _MOST_SERVERS:
                # A survey moves from one environment to the next, and leaves their servers behind.
                idle = next((server for server in self._servers if server.libraries and not server.users), None)
                if idle is None:
                    break
                self._servers.remove(idle)
                idle.close()
            extensible = self._servers if stages <= len(FORK_STAGES) else []
            lesser = next((server for server in extensible if server.suits(launch, variables, 1)), None)
            self._servers.append(server := lesser.extended(stages) if lesser else _Server(launch, variables, stages))
            if server.wait_until_ready():
                # What it has just imported is from the first server's environment, and may differ in this one.
                return server if not lesser or server.suits(launch, variables, stages) else lesser
            self._servers.pop().close()
            if stages == _WITH_LIBRARIES:
                self._unshared.add(libraries)
            else:
                self._ceilings[workload.name] = stages - 1
        return None


def _kind_of(failure: Measurement) -> str:
    """Without the version numbers and lines by which one fault differs between releases."""
    return re.sub(r"\d+", "", failure.reason or "")


def _shared(variables: Mapping[str, str]) -> dict[str, str]:
    """The variables that do not belong to one run. They leave out the virtual GPU's folder, without which it ends any
    process that calls it. So a server that comes up has not touched the device."""
    scratch = (str(cache.area("scratch")), str(cache.area("scratch").resolve()))
    shared = {
        name: value
        for name, value in variables.items()
        if not name.startswith(("BISECT_VRAM_", "TMPDIR")) and not value.startswith(scratch)
    }
    # Each environment puts its own programs on the PATH, and one server is to serve many environments.
    folders = [folder for folder in shared["PATH"].split(os.pathsep) if cache.area("envs") not in Path(folder).parents]
    return shared | {"PATH": os.pathsep.join(folders)}
