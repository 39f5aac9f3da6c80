"""Every process that uses the cache holds a shared lock on it until it ends, and pruning needs that lock alone."""

from __future__ import annotations

import fcntl
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ..errors import Error

_held: dict[Path, int] = {}
_guard = threading.Lock()


def hold(folder: Path) -> None:
    """Waits for any pruning to finish. Where the disk has no locks, pruning is refused instead."""
    with _guard, suppress(OSError):
        if folder not in _held:
            _held[folder] = os.open(folder, os.O_RDONLY)
            fcntl.flock(_held[folder], fcntl.LOCK_SH)


@contextmanager
def alone(folder: Path) -> Iterator[None]:
    hold(folder)
    try:
        try:
            fcntl.flock(_held[folder], fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            message = "Another bisect-vram is using the cache, so nothing was removed."
            raise Error(message, "Try again when it has finished.") from None
        except (KeyError, OSError):
            raise Error(f"{folder} cannot be locked, so nothing was removed.", "Delete it when nothing runs.") from None
        yield
    finally:
        with suppress(KeyError, OSError):
            fcntl.flock(_held[folder], fcntl.LOCK_SH)
