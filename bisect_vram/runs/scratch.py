"""Working folders of runs. One that a killed harness left is removed by the next."""

from __future__ import annotations

import fcntl
import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ..support import cache

_GRACE_SECONDS = 10  # between making a folder and locking it


@contextmanager
def scratch_folder() -> Iterator[Path]:
    area = cache.area("scratch")
    sweep(area)
    folder = Path(tempfile.mkdtemp(dir=area, prefix="run-")).resolve()
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)
        os.close(descriptor)


def sweep(area: Path) -> None:
    for folder in area.glob("run-*"):
        with suppress(OSError):
            descriptor = os.open(folder, os.O_RDONLY)
            try:
                if time.time() - os.fstat(descriptor).st_mtime > _GRACE_SECONDS:
                    fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    shutil.rmtree(folder, ignore_errors=True)
            finally:
                os.close(descriptor)
