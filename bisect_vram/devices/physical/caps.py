"""How much of a card a run may take.

Most cards refuse an allocation that does not fit. Where the card's memory is the host's (Jetson, DGX Spark), such an
allocation can freeze the machine, and under WSL 2 it spills into host RAM and seems to fit. Runs are capped there.
"""

from __future__ import annotations

import os
from contextlib import suppress

from ...support.sizes import GIB, MIB
from . import nvml
from .cards import Card

WSL_DEVICE = "/dev/dxg"
CONTEXT = 512 * MIB  # generous, since a run that leaves its context too little would spill
_FOR_THE_HOST, _ALWAYS_LEFT_FREE = 4 * GIB, GIB


def is_needed(card: Card) -> bool:
    return card.integrated or os.path.exists(WSL_DEVICE)


def default_capacity(card: Card) -> int | None:
    """It is the same every day, since it is part of what a run is."""
    if not card.integrated:
        return card.memory if is_needed(card) else None
    kept = min(max(card.memory // 4, _FOR_THE_HOST), card.memory // 2)
    return (card.memory - kept) // MIB * MIB


def free_now(card: Card) -> int:
    """What other processes leave of the card."""
    if card.integrated:
        import psutil  # It is slow to import, and a cached command runs nothing.

        return max(0, int(psutil.virtual_memory().available) - _ALWAYS_LEFT_FREE)
    with suppress(nvml.NoAnswer):
        return card.memory - nvml.used_memory(card)
    return card.memory
