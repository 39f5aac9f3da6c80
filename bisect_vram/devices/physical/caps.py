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
_CONTEXT = 512 * MIB  # generous, since a run that leaves its context too little would spill
_KEPT_FOR_THE_HOST = GIB


def default_capacity(card: Card) -> int | None:
    """``None`` for a card that needs no cap. It is the same every day, since it is part of what a run is."""
    if card.integrated:
        return card.memory * 3 // 4 // MIB * MIB
    return card.memory if os.path.exists(WSL_DEVICE) else None


def room_now(card: Card) -> int | None:
    """What PyTorch can safely reserve at this moment, on a card that would not refuse more."""
    if card.integrated:
        import psutil  # It is slow to import, and a cached command runs nothing.

        return int(psutil.virtual_memory().available) - _KEPT_FOR_THE_HOST
    if not os.path.exists(WSL_DEVICE):
        return None
    with suppress(nvml.NoAnswer):
        return card.memory - nvml.used_memory(card) - _CONTEXT
    return card.memory - _CONTEXT
