"""The cores and RAM that we may use: the machine's, or less where a container's cgroups say so."""

from __future__ import annotations

import functools
import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

PROCESS = Path("/proc/self")


def cores() -> int:
    """The kernel applies a cpuset to our affinity, which leaves only quotas to be read."""
    found = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1]
    for group in _groups("cpu", PROCESS):
        quota = _numbers(group / "cpu.max") or _numbers(group / "cpu.cfs_quota_us", group / "cpu.cfs_period_us")
        if len(quota) == 2:
            found.append(math.ceil(quota[0] / quota[1]))
    return min(found)


def total_ram() -> int:
    return min([_machine_ram(), *(limit for _, limit in _memory_limits())])


def ram_left_in_cgroups() -> float:
    """What can be taken before the tightest limit is reached. Cached files do not count, as the kernel drops them."""
    left = [math.inf]
    for group, limit in _memory_limits():
        with suppress(OSError, IndexError):
            used = _numbers(group / "memory.current", group / "memory.usage_in_bytes")[0]
            stat = dict(line.split() for line in (group / "memory.stat").read_text().splitlines())
            files = (stat.get(f"total_{name}") or stat.get(name, 0) for name in ("active_file", "inactive_file"))
            left.append(limit - used + sum(map(int, files)))
    return min(left)


def _machine_ram() -> int:
    return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")


def _memory_limits() -> Iterator[tuple[Path, int]]:
    for group in _groups("memory", PROCESS):
        for limit in _numbers(group / "memory.max", group / "memory.high", group / "memory.limit_in_bytes"):
            if limit < _machine_ram():  # Version 1 writes "no limit" as a huge number.
                yield group, limit


def _numbers(*files: Path) -> list[int]:
    """Those in the files that exist. ``max`` and ``-1`` mean no limit, and are left out."""
    words = []
    for file in files:
        with suppress(OSError):
            words += file.read_text().split()
    return [int(word) for word in words if word.isdigit()]


@functools.cache
def _groups(controller: str, process: Path) -> list[Path]:
    """The folders of our cgroup and of those above it, since each may set a limit. Version 2 names no controller."""
    found: list[Path] = []
    with suppress(OSError):
        lines = [line.split(":", 2) for line in os.fsdecode((process / "cgroup").read_bytes()).splitlines()]
        ours = {name: Path(path) for _, names, path in lines for name in names.split(",")}
        for mount in (process / "mountinfo").read_bytes().splitlines():
            fields = [os.fsdecode(field.decode("unicode_escape").encode("latin-1")) for field in mount.split()]
            root, top, kind = fields[3], Path(fields[4]), fields[fields.index("-") + 1]
            name = "" if kind == "cgroup2" else controller
            if name in ours and (kind == "cgroup2" or (kind == "cgroup" and name in fields[-1].split(","))):
                # A container is shown only its own part of the tree.
                below = ours[name].relative_to(root) if ours[name].is_relative_to(root) else Path()
                found += [top / each for each in (below, *below.parents)]
    return found
