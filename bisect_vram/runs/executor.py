"""Where jobs run."""

from __future__ import annotations

import threading
from collections.abc import Callable
from pathlib import Path
from typing import Protocol

from ..devices.base import Device
from ..results.result import Measurement
from ..support import limits
from ..support.progress import Progress
from ..support.sizes import GIB
from . import local
from .fork.pool import ForkServers
from .isolation import mechanisms
from .job import Job

_RAM_PER_RUN = 3 * GIB


class Executor(Protocol):
    device: Device  # what its jobs run on, which need not be on this machine

    @property
    def slots(self) -> int:
        """How many one-process jobs are worth running at once."""

    def takes_at_once(self, processes: int) -> bool:
        """Whether so many, though more than its slots, end sooner if they all start together."""
        return False

    def would_wait(self, job: Job) -> bool:
        """Whether it would only wait for what another run is doing, and leave its core idle."""
        return False

    def execute(self, job: Job, folder: Path, progress: Progress) -> Measurement:
        """Run the job, leaving its logs, ``inputs.json`` and any recording in ``folder``. Called from many threads."""

    def preparations(self, job: Job, progress: Progress) -> list[Callable[[], object]]:
        """What can be done side by side before the job takes its place on the machine."""
        return []

    def close(self) -> None:
        """End the processes that it keeps between jobs."""
        return None


class LocalExecutor:
    def __init__(self, device: Device) -> None:
        self.device = device
        self._forks = ForkServers()
        self._unused = threading.Lock()  # taken by the first job, and never given back
        self._cores, self._runs_in_ram = limits.cores(), limits.total_ram() // _RAM_PER_RUN

    @property
    def slots(self) -> int:
        return max(1, min(self._cores, self._runs_in_ram, self.device.slots or self._cores))

    def takes_at_once(self, processes: int) -> bool:
        """On two cores, a third run that waited its turn would leave one idle."""
        return self.slots < processes <= min(2 * self.slots - 1, self._runs_in_ram, self.device.slots or processes)

    def would_wait(self, job: Job) -> bool:
        return self._forks.is_starting_for(job)

    def execute(self, job: Job, folder: Path, progress: Progress) -> Measurement:
        first = self._unused.acquire(blocking=False)
        return local.execute(job, self.device, folder, progress, self._forks, compile_ahead=first)

    def preparations(self, job: Job, progress: Progress) -> list[Callable[[], object]]:
        return [lambda: local.environment_of(job, progress), lambda: mechanisms.available(progress)]

    def close(self) -> None:
        self._forks.close()
