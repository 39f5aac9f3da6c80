"""Fork servers import torch once for many runs, and the libraries too where runs share an environment.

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

from packaging.utils import canonicalize_name

from ...guest.protocol import FORK_STAGES, ForkRequest
from ...results.result import Measurement
from ...support import cache, limits
from ...support.sizes import GIB
from ..job import Job
from ..launch import Launch
from .packages import leading_imports, modules_in
from .server import Server

_WITH_LIBRARIES = len(FORK_STAGES) + 1  # a further stage
_FEWEST_SERVERS, _MOST_SERVERS = 8, 16  # that may be kept; in between, one for each GiB of RAM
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
        self._importing_torch: dict[tuple[str | None, ...], threading.Lock] = {}  # by versions of ``_with_it``
        self._with_it: list[str] = []  # the packages that the first server was seen to import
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
            server = self._with_torch(launch, _shared(launch.variables()), using)
            traced = launch.job.traced
            if server and traced is not None:  # A trace must see those modules being imported.
                server = None if {name.removesuffix(".py") for name in traced}.intersection(server.loaded) else server
            elif server and self._most_stages[workload.name] == _WITH_LIBRARIES:
                server = self._with_libraries(launch, server, using)
            names = (*server.loaded, *server.sought) if server else ()  # The script's siblings would come first.
            if modules_in(Path(launch.import_path), set(names), namespaces=False):
                self._most_stages[workload.name], server = 0, None
            yield partial(self._run, server, launch) if server else None

    def _run(
        self, server: Server, launch: Launch, on_output: Callable[[bytes, bool], None], on_tick: Callable[[int], bool]
    ) -> int:
        repro, environment, scratch = launch.job.workload.name, launch.environment, launch.scratch
        request: ForkRequest = {
            "variables": launch.variables(),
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

    def _with_torch(self, launch: Launch, variables: dict[str, str], using: ExitStack) -> Server | None:
        workload = launch.job.workload

        def suiting(stages: int) -> Server | None:
            return self._take(using, lambda server: server.suits(launch, variables, stages))

        # A run that finds too much imported has to start again.
        most = len(FORK_STAGES) if workload.shared_imports else self._reached.get(workload.name, 1)
        while stages := min(most, self._most_stages[workload.name]):
            if server := suiting(stages):
                return server
            with self._turn_to_import(launch):
                if server := suiting(stages):
                    return server
                lesser = suiting(1)
                start = partial(lesser.extended, launch) if lesser else partial(Server, launch, variables)
                server = self._take(using, lambda _: False, partial(start, stages))
                if server is None:
                    return None
                if server.comes_up():
                    self._with_it = self._with_it or [canonicalize_name(name) for name in server.loaded]
                    return server
            self._most_stages[workload.name] = stages - 1
        return None

    def _turn_to_import(self, launch: Launch) -> threading.Lock:
        """Only once it is up does a server know which environments it suits, so those that it may suit wait for it."""
        versions = tuple(map(launch.environment.packages.get, self._with_it))
        return self._importing_torch.setdefault(versions, threading.Lock())

    def _with_libraries(self, launch: Launch, torch: Server, using: ExitStack) -> Server:
        """Libraries look at what else is installed, so they serve their own environment only."""
        libraries, folder = launch.job.workload.shared_imports, launch.environment.site_packages[0]
        if not libraries and launch.script and (folder, launch.script) in self._served:
            libraries = leading_imports(launch.script, Path(launch.import_path))
        self._served.add((folder, launch.script))
        if not libraries:
            return torch
        wanted = torch, folder, libraries
        server = self._take(
            using,
            lambda server: (server.parent, server.installed.folder, server.libraries) == wanted,
            partial(torch.extended, launch, torch.stages, libraries),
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
