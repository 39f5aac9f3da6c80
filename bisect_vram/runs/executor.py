"""Where jobs run."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Protocol

from ..devices.base import Device
from ..results.result import Measurement
from ..support import limits
from ..support.progress import Progress
from ..support.sizes import GIB
from . import local
from .fork.pool import ForkServers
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

    def execute(self, job: Job, folder: Path, progress: Progress) -> Measurement:
        """Run the job, leaving its logs, ``inputs.json`` and any recording in ``folder``. Called from many threads."""

    def prepare(self, job: Job, progress: Progress) -> None:
        """Do ahead of time whatever will make that job start sooner."""
        return None

    def forking(self) -> AbstractContextManager[None]:
        """Within the block, jobs that allow it may share an imported torch."""
        return nullcontext()


def _runs_in_ram() -> int:
    return limits.total_ram() // _RAM_PER_RUN


class LocalExecutor:
    def __init__(self, device: Device) -> None:
        self.device = device
        self._forks: ForkServers | None = None
        self._unused = threading.Lock()  # taken by the first job, and never given back

    @contextmanager
    def forking(self) -> Iterator[None]:
        if self._forks is not None:
            yield
            return
        self._forks = ForkServers()
        try:
            yield
        finally:
            self._forks.close()
            self._forks = None

    @property
    def slots(self) -> int:
        cores = limits.cores()
        return max(1, min(cores, _runs_in_ram(), self.device.slots or cores))

    def takes_at_once(self, processes: int) -> bool:
        """On two cores, a third run that waited its turn would leave one idle."""
        return self.slots < processes <= min(2 * self.slots - 1, _runs_in_ram(), self.device.slots or processes)

    def execute(self, job: Job, folder: Path, progress: Progress) -> Measurement:
        first = self._unused.acquire(blocking=False)
        return local.execute(job, self.device, folder, progress, self._forks, compile_ahead=first)

    def prepare(self, job: Job, progress: Progress) -> None:
        local.environment_of(job, progress)
