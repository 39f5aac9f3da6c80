"""The host RAM that a run's processes hold, and whether that is too much."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from ..support import limits
from ..support.sizes import MIB, format_size, parse_size

_LEFT_TO_THE_HOST = 300 * MIB


class RamGuard:
    def __init__(self) -> None:
        limit = os.environ.get("BISECT_VRAM_MAX_RAM")
        self._limit = parse_size(limit) if limit else None
        self.most = 0  # that one process held

    def check(self, processes: Sequence[psutil.Process]) -> str | None:
        """Why the run must be stopped, if it must. Mapped files do not count, since the kernel can drop them."""
        own = [_private(process) for process in processes]
        shared = [_field(process, "status", "RssShmem") for process in processes]
        self.most = max([self.most, *map(sum, zip(own, shared, strict=True))])
        files = max(map(_files_in_memory, processes[:2]), default=0)
        held = sum(own) + max(sum(shared), files)
        if self._limit and held > self._limit:
            # That counted a page once for each process that maps it. Splitting it among them is slower.
            held = sum(own) + max(sum(_field(process, "smaps_rollup", "Pss_Shmem") for process in processes), files)
            if held > self._limit:
                return f"stopped at {format_size(held)} of host RAM, past BISECT_VRAM_MAX_RAM"
        if held > _LEFT_TO_THE_HOST > psutil.virtual_memory().available:
            return f"stopped at {format_size(held)} of host RAM, as the machine had no more"
        if held > _LEFT_TO_THE_HOST > limits.ram_left_in_cgroups():
            return f"stopped at {format_size(held)} of host RAM, as the container (its cgroup) allows no more"
        return None


def _private(process: psutil.Process) -> int:
    try:
        memory = process.memory_info()
    except psutil.Error:
        return 0
    return int(memory.rss - getattr(memory, "shared", 0))


def _field(process: psutil.Process, file: str, name: str) -> int:
    with suppress(OSError):
        if found := re.search(rf"^{name}:\s+(\d+) kB".encode(), Path(f"/proc/{process.pid}/{file}").read_bytes(), re.M):
            return int(found[1]) << 10
    return 0


def _files_in_memory(process: psutil.Process) -> int:
    """What a run has put in a ``/dev/shm`` of its own, as it has under overlays, whether that is mapped or not."""
    with suppress(OSError):
        theirs = f"/proc/{process.pid}/root/dev/shm"
        if os.stat(theirs).st_dev != os.stat("/dev/shm").st_dev:
            return shutil.disk_usage(theirs).used
    return 0
