"""Where a repro runs: a physical card, or the virtual GPU."""

from __future__ import annotations

import re
import sys

from ..support.errors import Error, InputError
from ..support.progress import Progress
from ..support.sizes import GIB, MIB, format_size
from .base import Device
from .virtual.cards import DEFAULT
from .virtual.device import VirtualDevice, obstacle

_CAPACITIES = range(2 * MIB, 1024 * GIB + 1)


def choose(spec: str, capacity: int | None, progress: Progress) -> Device:
    """The device that ``--device`` and ``--capacity`` name."""
    match = re.fullmatch(r"(auto)|(cuda)(?::([0-9]{1,4}))?|virtual(?::(.+))?", spec.strip().lower())
    if not match:
        raise InputError(f"{spec!r} is not a device.", "Use auto, cuda, cuda:N, virtual or virtual:CARD.")
    if capacity is not None and capacity not in _CAPACITIES:
        raise InputError(
            f"--capacity must be from 2 MiB to 1 TiB, not {format_size(capacity)}.", "Write it like 16GiB."
        )
    if sys.platform != "linux":
        raise Error(f"Measuring needs Linux, and this is {sys.platform}.", "Use WSL 2, or a Linux container.")
    auto, cuda, index, card = match.groups()
    if not (auto or cuda):
        return _virtual(card or DEFAULT, capacity, "")

    from .physical.discovery import discover

    machine = discover()
    device: Device
    if machine.cards:
        from .physical.device import PhysicalDevice

        device = PhysicalDevice(machine, int(index) if index else None, capacity)
        why = ""
    elif cuda:
        raise Error(f"There is no card to use: {machine.problem}.", "--device virtual needs none.")
    else:
        device = _virtual(DEFAULT, capacity, f"There is no card to use: {machine.problem}. ")
        why = f", since {machine.problem}"
    if auto:
        progress.say(f"Using the {device.info} ({format_size(device.info.capacity)}){why}.")
    return device


def _virtual(card: str, capacity: int | None, context: str) -> Device:
    device = VirtualDevice(card, capacity)
    if found := obstacle():
        raise Error(f"{context}The virtual GPU cannot run here: {found[0]}.", found[1])
    return device
