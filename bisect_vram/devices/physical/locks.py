"""One measurement on a card at a time, across threads, processes, caches and users.

The lock is the name of a socket in Linux's abstract namespace. It has no file, so neither TMPDIR, a job's private /tmp,
NFS nor permissions bear on it, and it goes when its holder does. Nothing listens on it.
"""

from __future__ import annotations

import errno
import socket
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

from ...support.processes import check_cancelled
from ...support.progress import Progress
from .cards import Card

_RETRY_SECONDS = 0.2
PREFIX = "bisect-vram"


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
        lock = held.enter_context(socket.socket(socket.AF_UNIX))
        try:
            lock.bind(f"\0{PREFIX}-{card.uuid}")
        except OSError as error:
            if error.errno == errno.EADDRINUSE:
                continue
            raise
        taken.append(card)
        if len(taken) == count:
            return taken
    held.close()
    return []
