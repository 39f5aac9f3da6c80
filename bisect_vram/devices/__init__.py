"""Where a repro runs: a physical card, or the virtual GPU."""

from __future__ import annotations

from ..errors import InputError
from ..progress import Progress
from .base import Device
from .virtual.cards import DEFAULT
from .virtual.device import VirtualDevice


def choose(spec: str, capacity: int | None, progress: Progress) -> Device:
    """The device that ``--device`` and ``--capacity`` name."""
    kind, _, name = spec.lower().partition(":")
    if kind not in ("auto", "virtual"):
        raise InputError(f"{spec!r} is not a device", "Use auto, cuda, cuda:N, virtual or virtual:CARD.")
    return VirtualDevice(name or DEFAULT, capacity)
