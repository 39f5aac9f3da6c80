"""Measuring and shrinking the cache. Only entries with names of our making are counted or removed."""

from __future__ import annotations

import os
import re
import shutil
import stat
import time
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from .. import cache
from . import lock

_HASHED = r"\.?([\w.-]+-)?[0-9a-f]{24}(\.lock|\.kept|\.passing|(\.\d+\.\d+)?\.partial)?"
_OTHER_NAMES = {
    "bytecode": r"[0-9a-f]{8}-\d",
    "hub": r"models--.+|\.locks",
    "scratch": r"(run-|gpu-|resolve-|commit-)[a-z0-9_]{8}",
    "sources": r"blobs",
    "uv": r"[a-z-]+-v\d+|\.lock|\.gitignore|CACHEDIR\.TAG|\.tmp\w{6}",
    "virtual": r"zig(\.lock)?",
}
_BUILT_ONCE = (
    "checkouts",
    "envs",
    "fixtures",
    "git",
    "virtual",
)  # a folder of these is whole only once marked so


class Usage(Struct, frozen=True):
    area: str
    entries: int
    bytes: int  # what deleting the entries frees
    linked: int  # beyond that: files that are also somewhere else, such as in uv's own cache


def usage() -> list[Usage]:
    return _measure({area: _entries(area) for area in cache.AREAS})


def prune(days: float | None, areas: Collection[str] = (), *, dry_run: bool = False) -> list[Usage]:
    """Remove what interrupted runs left, and what has not been used for ``days``; with None, everything.

    Raises ``Error`` while another process uses the cache.
    """
    top = cache.top()
    cutoff = None if days is None else time.time() - days * 86_400

    def choose() -> dict[str, list[Path]]:
        return {area: _stale(area, cutoff) for area in cache.AREAS if not areas or area in areas}

    if dry_run or not top.is_dir():
        return _measure(choose())
    with lock.alone(top):
        chosen = choose()
        removed = _measure(chosen)
        for paths in chosen.values():
            for path in paths:
                _remove(path)
    return removed


def _entries(area: str) -> list[Path]:
    ours = re.compile(f"{_HASHED}|{_OTHER_NAMES.get(area, '')}")
    folder = cache.top() / area
    found = sorted(folder.iterdir()) if folder.is_dir() else []
    return [path for path in found if ours.fullmatch(path.name) and not path.is_symlink()]


def _stale(area: str, cutoff: float | None) -> list[Path]:
    entries = _entries(area)
    if cutoff is None or area == "scratch":
        return entries
    if area == "uv":  # Its parts depend on one another, and it notes no use: it goes with the last environment.
        return [] if any(_last_use(path) >= cutoff for path in _entries("envs") if cache.is_complete(path)) else entries
    stale = []
    for path in entries:
        half_built = area in _BUILT_ONCE and path.is_dir() and not cache.is_complete(path)
        if area == "bytecode" or path.name == "blobs":
            files = [(Path(name), status) for name, status in _files(path) if stat.S_ISREG(status.st_mode)]
            stale += [file for file, status in files if status.st_nlink == 1 and _last_use(file) < cutoff]
        elif half_built or path.suffix in (".lock", ".partial", ".passing") or _last_use(path, area == "hub") < cutoff:
            stale.append(path)
    return stale


def _last_use(path: Path, deep: bool = False) -> float:
    """The harness touches an entry that it uses; one read by a measured process has only its access time."""
    found = _files(path) if deep else [(str(path), path.lstat())]
    read = deep or path.parent.parent.name == "bytecode"
    return max(max(it.st_mtime, it.st_atime if read and stat.S_ISREG(it.st_mode) else 0) for _, it in found)


def _files(path: Path) -> Iterator[tuple[str, os.stat_result]]:
    """A path and all below it. Links are not followed, and what a running job removes meanwhile is skipped."""
    pending = [str(path)]
    while pending:
        name = pending.pop()
        with suppress(OSError):
            status = os.lstat(name)
            yield name, status
            if stat.S_ISDIR(status.st_mode):
                pending += [f"{name}/{child}" for child in os.listdir(name)]


def _measure(chosen: dict[str, list[Path]]) -> list[Usage]:
    """A file with several names counts once, in the first area that has it, and sparse files by what they fill."""
    shared: dict[tuple[int, int], list[int]] = {}  # its area's number, its size, and its names not yet seen
    own, linked = [0] * len(chosen), [0] * len(chosen)
    for number, paths in enumerate(chosen.values()):
        for _, status in (found for path in paths for found in _files(path)):
            size = status.st_blocks * 512
            if status.st_nlink == 1 or stat.S_ISDIR(status.st_mode):
                own[number] += size
            else:
                shared.setdefault((status.st_dev, status.st_ino), [number, size, status.st_nlink])[2] -= 1
    for number, size, elsewhere in shared.values():
        (linked if elsewhere > 0 else own)[number] += size
    return [Usage(area, _count(paths), own[n], linked[n]) for n, (area, paths) in enumerate(chosen.items())]


def _count(paths: Iterable[Path]) -> int:
    return sum(not path.name.endswith((".lock", ".locks", ".kept")) for path in paths)


def _remove(path: Path) -> None:
    if not path.is_dir():
        path.unlink(missing_ok=True)
        return
    cache.discard(path)
    if path.exists():
        shutil.rmtree(path)  # It raises the reason.
