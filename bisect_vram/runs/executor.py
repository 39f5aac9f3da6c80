"""Where jobs run."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Protocol

from ..devices.base import Device
from ..progress import Progress
from ..result import Measurement
from ..sizes import GIB
from .job import Job

_RAM_PER_RUN = 3 * GIB


class Executor(Protocol):
    @property
    def device(self) -> Device:
        """What its jobs run on, which need not be on this machine."""

    @property
    def slots(self) -> int:
        """How many one-process jobs are worth running at once."""

    def execute(self, job: Job, folder: Path, progress: Progress) -> Measurement:
        """Run the job, leaving its logs, ``inputs.json`` and any recording in ``folder``. Called from many threads."""


class LocalExecutor:
    def __init__(self, device: Device) -> None:
        self.device = device

    @property
    def slots(self) -> int:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        ram = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
        return max(1, min(cores, ram // _RAM_PER_RUN, self.device.slots or cores))

    def execute(self, job: Job, folder: Path, progress: Progress) -> Measurement:
        from .local import execute

        return execute(job, self.device, folder, progress)
