"""Watches a running script: its output, its time and its host memory."""

from __future__ import annotations

import codecs
import os
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import psutil

from ..devices.base import Lease
from ..support.progress import Progress
from ..support.sizes import MIB, format_size, parse_size
from . import stacks
from .job import Job
from .logs import BoundedLog

_RAM_LEFT_TO_THE_HOST = 300 * MIB
_TREE_REFRESH_SECONDS = 1.0


class Watch:
    def __init__(self, job: Job, lease: Lease, out: Path, progress: Progress, show: Callable[[str], None]) -> None:
        self.job, self.lease, self.out, self.progress, self.show = job, lease, out, progress, show
        self.log, self.streams = BoundedLog(), (BoundedLog(), BoundedLog())
        self.began = time.monotonic()
        self.timed_out = False
        self.stacks = ""  # where it stood when it timed out
        self.starved: str | None = None
        self.host_ram = 0  # the most that one process held
        limit = os.environ.get("BISECT_VRAM_MAX_RAM")
        self._ram_limit = parse_size(limit) if limit else None
        self._decoders = [codecs.getincrementaldecoder("utf-8")("replace") for _ in self.streams]
        self._tree: list[psutil.Process] = []
        self._tree_time = 0.0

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
            self.show(self.log.last_line())
        self.lease.poll([process.pid for process in self._tree])
        held = [_own_memory(process) for process in self._tree]
        self.host_ram = max([self.host_ram, *held])
        if self._ram_limit and sum(held) > self._ram_limit:
            self.starved = f"stopped at {format_size(sum(held))} of host RAM, past BISECT_VRAM_MAX_RAM"
        elif sum(held) > _RAM_LEFT_TO_THE_HOST > psutil.virtual_memory().available:
            self.starved = f"stopped at {format_size(sum(held))} of host RAM, as the machine had no more"
        self.timed_out = now - self.began > self.job.timeout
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


def _own_memory(process: psutil.Process) -> int:
    """Without mapped files, which the kernel can drop."""
    try:
        memory = process.memory_info()
    except psutil.Error:
        return 0
    return int(memory.rss - getattr(memory, "shared", 0))
