"""Working folders of runs. One that a killed harness left is removed by the next."""

from __future__ import annotations

import fcntl
import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from ..support import cache

_GRACE_SECONDS = 10  # between making a folder and locking it
_LONGEST_TEMPORARY = 70  # multiprocessing puts sockets there, whose paths end at 107 bytes


class Scratch(NamedTuple):
    folder: Path
    temporary: Path  # a short path to a folder within it


@contextmanager
def scratch_folder() -> Iterator[Scratch]:
    area = cache.area("scratch")
    sweep(area)
    folder = Path(tempfile.mkdtemp(dir=area, prefix="run-")).resolve()
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        (folder / "tmp").mkdir()
        if len(bytes(folder / "tmp")) > _LONGEST_TEMPORARY:
            _short_link(folder).symlink_to(folder / "tmp")
        yield Scratch(folder, _short_link(folder) if _short_link(folder).is_symlink() else folder / "tmp")
    finally:
        _remove(folder)
        os.close(descriptor)


def _short_link(folder: Path) -> Path:
    return Path(tempfile.gettempdir(), f"bisect-vram-{folder.name}")


def _remove(folder: Path) -> None:
    with suppress(OSError):
        _short_link(folder).unlink()
    cache.discard(folder)


def sweep(area: Path) -> None:
    for folder in area.glob("run-*"):
        with suppress(OSError):
            descriptor = os.open(folder, os.O_RDONLY)
            try:
                if time.time() - os.fstat(descriptor).st_mtime > _GRACE_SECONDS:
                    fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    _remove(folder)
            finally:
                os.close(descriptor)
