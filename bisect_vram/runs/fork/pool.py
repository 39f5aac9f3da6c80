"""Fork servers import torch once for many runs, and as many of the script's libraries as those runs share.

This picks one that can stand in for a cold start, and uses it.
"""

from __future__ import annotations

import json
import os
import re
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path

from msgspec.structs import replace
from packaging.utils import NormalizedName, canonicalize_name

from ...guest.protocol import FORK_STAGES, ForkRequest
from ...results.result import Measurement
from ...support import cache, limits
from ...support.sizes import GIB
from ..job import Job
from ..launch import Launch
from .packages import leading_imports, modules_in
from .server import Imports, Server

_WITH_LIBRARIES = len(FORK_STAGES) + 1  # a further stage
_FEWEST_SERVERS, _MOST_SERVERS = 8, 16  # that may be kept; in between, one for each GiB of RAM
_OURS = "BISECT_VRAM_"  # the start of our own variables
_REFUSED, _REACHED = "refused", "reached"

Starter = Callable[[Callable[[bytes, bool], None], Callable[[int], bool]], int]


class Unsuitable(Exception):
    """This run must be made again, in a new scratch folder. It has a message, the reason, if the script had begun."""


class ForkServers:
    def __init__(self) -> None:
        self._servers: list[Server] = []  # the least recently used comes first
        self._room = min(_MOST_SERVERS, max(_FEWEST_SERVERS, limits.total_ram() // GIB))
        self._users: Counter[Server] = Counter()  # runs that have chosen it and not yet ended
        self._most_stages: dict[str, int] = {}  # by repro: the most stages that may be imported ahead of it
        self._reached: dict[str, int] = {}  # and those that it was seen to import before it used the device
        self._lock = threading.Lock()  # over the list of servers, and never held while one starts
        self._packages_in: dict[str, list[NormalizedName]] = {}  # by ``import`` statements: what a server took for them
        self._importing: dict[tuple[str | None, ...], threading.RLock] = {}  # by those, and those packages' versions
        self._true_failures: set[str] = set()
        self._served: set[tuple[Path, Path | None]] = set()  # site-packages and script

    def close(self) -> None:
        while self._servers:
            self._servers.pop().close()

    @contextmanager
    def starter(self, launch: Launch) -> Iterator[Starter | None]:
        """What runs it as ``supervise`` would, and may raise ``Unsuitable``; None if no server suits it."""
        workload = launch.job.workload
        self._most_stages.setdefault(workload.name, _WITH_LIBRARIES)
        if not launch.isolation.protection.library:  # Nothing else can take the writes of a server's imports.
            self._most_stages[workload.name] = 0
        with ExitStack() as using:
            server = self._best_for(launch, using)
            traced = {name.removesuffix(".py") for name in launch.job.traced or ()}
            if server and traced.intersection(server.loaded):  # A trace must see those modules being imported.
                server = None
            names = (*server.loaded, *server.sought) if server else ()  # The script's siblings would come first.
            if modules_in(Path(launch.import_path), set(names), namespaces=False):
                self._most_stages[workload.name], server = 0, None
            yield partial(self._run, server, launch) if server else None

    def _run(
        self, server: Server, launch: Launch, on_output: Callable[[bytes, bool], None], on_tick: Callable[[int], bool]
    ) -> int:
        repro, environment, scratch = launch.job.workload.name, launch.environment, launch.scratch
        request: ForkRequest = {
            "variables": launch.variables,
            "destination": server.destination(environment),
            "isolation": str(launch.isolation.plan),
            "out": str(launch.out),
            "refused": str(scratch / _REFUSED),
            "reached": str(scratch / _REACHED),
        }
        server.pass_on(launch.isolation.journal)
        (scratch / "fork.json").write_text(json.dumps(request))
        try:
            code = server.run(scratch / "fork.json", on_output, on_tick)
        except (ValueError, ConnectionError):  # The server has died.
            self._most_stages[repro] = 0
            raise Unsuitable("the process that had imported torch ahead of it ended") from None
        if (scratch / _REFUSED).exists():
            stages, _, reason = (scratch / _REFUSED).read_text().partition(" ")
            self._most_stages[repro] = min(self._most_stages[repro], int(stages or 0))
            raise Unsuitable(reason)
        with suppress(OSError, ValueError):
            self._reached.setdefault(repro, int((scratch / _REACHED).read_text()))
        return code

    def is_starting_for(self, job: Job) -> bool:
        return job.may_fork and any(each.is_starting and each.installed.lock == job.lock for each in [*self._servers])

    def may_serve(self, repro: str) -> bool:
        return self._most_stages.get(repro) != 0

    def may_have_caused(self, failure: Measurement) -> bool:
        """Not a kill, an import that failed, or a failure that a cold start has already been seen to repeat."""
        of_an_import = failure.error in ("ImportError", "ModuleNotFoundError", "SyntaxError")
        return not (failure.disturbed or of_an_import) and _kind_of(failure) not in self._true_failures

    def learn(self, forked: Measurement, cold: Measurement) -> None:
        if cold.status == "failed" and cold.failed_in and _kind_of(cold) == _kind_of(forked):
            self._true_failures.add(_kind_of(cold))

    def _best_for(self, launch: Launch, using: ExitStack) -> Server | None:
        job, workload, folder = launch.job, launch.job.workload, launch.environment.site_packages[0]
        libraries = _libraries_of(launch) if self._most_stages[workload.name] == _WITH_LIBRARIES else ""
        comes_again = bool(workload.shared_imports) or (folder, launch.script) in self._served
        self._served.add((folder, launch.script))
        among_versions = libraries and not comes_again and job.under_test in launch.environment.packages
        shared = (libraries, job.under_test) if among_versions else ()
        # A run that finds too much imported has to start again.
        most = len(FORK_STAGES) if workload.shared_imports else self._reached.get(workload.name, 1)
        while stages := min(most, self._most_stages[workload.name]):
            server = self._with(Imports(stages, *shared), launch, using)
            if server is None or server.comes_up():
                return self._with_own(libraries, launch, server, using) if server and comes_again else server
            self._most_stages[workload.name] = stages - 1
        return None

    def _with(self, imports: Imports, launch: Launch, using: ExitStack) -> Server | None:
        """A server for all the environments that would make those imports alike. None if there is no room for it."""
        variables = _shared(launch.variables)

        def suiting(imports: Imports) -> Server | None:
            return self._take(using, lambda server: server.suits(launch, variables, imports))

        if server := suiting(imports):
            return server
        with self._turn_to_import(imports, launch):
            if server := suiting(imports):
                return server
            if imports.libraries:  # They come straight after torch, since the further stages may be among them.
                fewer = replace(imports, stages=1) if imports.stages > 1 else Imports(1)
                parent = self._with(fewer, launch, using)
                if not (parent and parent.imports == fewer and parent.comes_up()):
                    return parent
            else:
                parent = suiting(Imports(1))
            start = (
                partial(parent.extended, launch, imports)
                if parent
                else partial(Server, launch, variables, imports.stages)
            )
            server = self._take(using, lambda _: False, start)
            if server and server.comes_up():
                self._packages_in.setdefault(imports.libraries, [canonicalize_name(name) for name in server.loaded])
            return server or parent

    @contextmanager
    def _turn_to_import(self, imports: Imports, launch: Launch) -> Iterator[None]:
        """Only once it is up does a server know which environments it suits, so those that it may suit wait for it."""

        def turn() -> threading.RLock:
            versions = map(launch.environment.packages.get, self._packages_in.get(imports.libraries, []))
            return self._importing.setdefault((imports.libraries, *versions), threading.RLock())

        while True:
            with (taken := turn()):
                if taken is turn():  # Otherwise the first server has come up meanwhile, and told what it depends on.
                    yield
                    return

    def _with_own(self, libraries: str, launch: Launch, torch: Server, using: ExitStack) -> Server:
        """All the libraries, which look at what else is installed, and so serve their own environment only."""
        if not libraries:
            return torch
        imports = Imports(torch.imports.stages, libraries)
        wanted = torch, launch.environment.site_packages[0], imports
        server = self._take(
            using,
            lambda server: (server.parent, server.installed.folder, server.imports) == wanted,
            partial(torch.extended, launch, imports),
        )
        return server if server and server.comes_up() else torch

    def _take(
        self, using: ExitStack, wanted: Callable[[Server], bool], start: Callable[[], Server] | None = None
    ) -> Server | None:
        """A wanted server, or else a new one if there is room. It is kept until ``using`` closes."""
        with self._lock:
            if server := next(filter(wanted, self._servers), None):
                self._servers.remove(server)
            elif start and self._has_room():
                server = start()
            else:
                return None
            self._servers.append(server)
            self._users[server] += 1
        using.callback(self._release, server)
        return server

    def _release(self, server: Server) -> None:
        with self._lock:
            self._users[server] -= 1

    def _has_room(self) -> bool:
        """A search moves from one environment to the next, so the server that has been idle longest gives way."""
        parents = {server.parent for server in self._servers}
        idle = [server for server in self._servers if not self._users[server] and server not in parents]
        if idle and len(self._servers) == self._room:
            self._servers.remove(idle[0])
            idle[0].close()
        return len(self._servers) < self._room


def _libraries_of(launch: Launch) -> str:
    """The ``import`` statements that may be run ahead of it."""
    job, variables = launch.job, launch.variables
    ours = {"TMPDIR", *launch.lease.variables}
    of_one_run = {name for name in variables.keys() - _shared(variables).keys() - ours if not name.startswith(_OURS)}
    # A server lacks such a variable, as it does stand-ins and edits. With the wrong HOME, a library would find a login.
    if of_one_run or job.stand_ins or job.workload.edits or job.traced is not None:
        return ""
    if job.workload.shared_imports or not launch.script:
        return job.workload.shared_imports
    return leading_imports(launch.script, Path(launch.import_path))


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
        if not name.startswith((_OURS, "TMPDIR")) and not value.startswith(scratch)
    }
    # Each environment puts its own programs on the PATH, and one server is to serve many environments.
    folders = [folder for folder in shared["PATH"].split(os.pathsep) if cache.area("envs") not in Path(folder).parents]
    return shared | {"PATH": os.pathsep.join(folders)}
