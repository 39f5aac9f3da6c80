"""Watches a running script: its output, its time and its host memory."""

from __future__ import annotations

import codecs
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import psutil

from ..devices.base import Lease
from ..support.progress import Progress
from . import stacks
from .job import Job
from .logs import BoundedLog
from .ram import RamGuard
from .whole_run import Pace

_TREE_REFRESH_SECONDS = 1.0


class Watch:
    def __init__(self, job: Job, lease: Lease, out: Path, progress: Progress, show: Callable[[str], None]) -> None:
        self.job, self.lease, self.out, self.progress, self.show = job, lease, out, progress, show
        self.log, self.streams = BoundedLog(), (BoundedLog(), BoundedLog())
        self.began = time.monotonic()
        self.timed_out = False
        self.stacks = ""  # where it stood when it timed out
        self.starved: str | None = None
        self.ram = RamGuard()
        self._decoders = [codecs.getincrementaldecoder("utf-8")("replace") for _ in self.streams]
        self._tree: list[psutil.Process] = []
        self._tree_time = 0.0
        self._pace = Pace(out)

    def output(self, data: bytes, error: bool) -> None:
        self.log.add(data)
        self.streams[error].add(data)
        if self.job.echo:
            self.progress.output(self._decoders[error].decode(data), error)

    def tick(self, root: int) -> bool:
        """Whether the run may go on."""
        now = time.monotonic()
        if not self._tree or now - self._tree_time > _TREE_REFRESH_SECONDS:
            self._refresh(root)
            self._tree_time = now
            pace = self._pace.read() if self.job.whole_run else ""
            self.show(pace or self.log.last_line())
        self.lease.poll([process.pid for process in self._tree])
        self.starved = self.ram.check(self._tree)
        self.timed_out = now - (self._pace.last_step_at if self.job.patient else self.began) > self.job.timeout
        if self.timed_out and not self.stacks:
            self._refresh(root)
            self.stacks = stacks.collect(self.out, [process.pid for process in self._tree])
            self.log.add(self.stacks.encode())
        return not (self.timed_out or self.starved)

    def _refresh(self, root: int) -> None:
        with suppress(psutil.Error):
            self._tree = psutil.Process(root).children(recursive=True)
        for process in self._tree:  # Should the kernel have to choose, it takes the script and not us.
            with suppress(OSError):
                Path(f"/proc/{process.pid}/oom_score_adj").write_text("1000")
