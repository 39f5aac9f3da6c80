"""One measurement on a card at a time, across threads, processes, caches and users."""

from __future__ import annotations

import fcntl
import os
import re
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from ...support.processes import check_cancelled
from ...support.progress import Progress
from .cards import Card

_RETRY_SECONDS = 0.2


@contextmanager
def reserve(cards: Sequence[Card], count: int, progress: Progress) -> Iterator[list[Card]]:
    """The first ``count`` of the cards that are free. It takes all or none, so two waiters cannot block each other."""
    with ExitStack() as held:
        taken = _take(cards, count, held)
        if not taken:
            with progress.task("Waiting for another measurement to leave the card"):
                while not (taken := _take(cards, count, held)):
                    check_cancelled()
                    time.sleep(_RETRY_SECONDS)
        yield taken


def _take(cards: Sequence[Card], count: int, held: ExitStack) -> list[Card]:
    taken = []
    for card in cards:
        file = _open_lock(card)
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(file)
            continue
        held.callback(os.close, file)
        taken.append(card)
        if len(taken) == count:
            return taken
    held.close()
    return []


def _open_lock(card: Card) -> int:
    """For reading only, which is enough to lock a file that another user made."""
    path = Path(tempfile.gettempdir(), f"bisect-vram-{re.sub(r'[^A-Za-z0-9-]', '_', card.uuid)}.lock")
    try:
        file = os.open(path, os.O_RDONLY | os.O_CREAT | os.O_EXCL)
    except FileExistsError:
        return os.open(path, os.O_RDONLY | os.O_NOFOLLOW)
    os.fchmod(file, 0o444)
    return file
