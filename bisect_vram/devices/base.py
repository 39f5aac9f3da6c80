"""What a run needs from a device, physical or virtual."""

from __future__ import annotations

from collections.abc import Collection
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Protocol

from ..guest.protocol import Guest
from ..results.result import DeviceInfo, Note
from ..support.progress import Progress
from ..support.sizes import MIB


def context_allowance(capacity: int) -> int:
    """What is set aside for each process's CUDA context on a card of that size; a tiny card is left usable."""
    return min(200 * MIB, capacity // (64 * MIB) * MIB)


class Lease(Protocol):
    """The use of a device for one run."""

    variables: dict[str, str]  # those that start a process on it; search paths go before the inherited ones
    guests: list[Guest]  # what the device needs started inside the process, before the probe

    @property
    def shared(self) -> bool:
        """Whether other programs took so much of the card that running out of memory says nothing of the run."""

    def poll(self, pids: Collection[int]) -> None:
        """Called several times a second with the processes of the run."""

    def process_peak(self) -> int | str:
        """The most that NVML charged to one of the processes, or the reason why it cannot say."""

    def notes(self) -> list[Note]:
        """Caveats on the finished run."""


class Device(Protocol):
    info: DeviceInfo

    @property
    def fingerprint(self) -> str:
        """Changes whenever the device could give other figures. Our own code is already in the cache key."""

    @property
    def slots(self) -> int | None:
        """How many one-card runs may go at once; ``None`` when only the host limits it."""

    def torch_backend(self, torch_version: str) -> str | None:
        """The CUDA build of that torch to install (``cu118``), or ``None`` for the index's own.

        Raises ``NoBuild``, with the reason, when no build suits the driver and card.
        """

    def lease(self, site_packages: list[Path], cards: int, progress: Progress) -> AbstractContextManager[Lease]:
        """Wait for ``cards`` cards, for an environment with those package folders."""
