"""Finds the cards of this machine, in the order in which CUDA numbers them."""

from __future__ import annotations

import ctypes
import os
import platform
import sys
from pathlib import Path

import msgspec

from ...support.tools import ToolError, run_tool
from .cards import Card, Machine

NVML, CUDA = "libnvidia-ml.so.1", "libcuda.so.1"
BY_BUS = "PCI_BUS_ID"
ASK_CUDA = Path(__file__).with_name("ask_cuda.py")


def discover() -> Machine:
    """NVML answers quickly, so CUDA is started only for what NVML cannot say."""
    if not _is_installed(NVML):  # Older Jetsons have CUDA and no NVML.
        return _ask_cuda() or Machine([], problem="no NVIDIA driver is installed")
    from . import nvml  # pynvml is slow to import

    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    try:
        cuda, driver = nvml.versions()
        boards = nvml.boards()
    except nvml.NoAnswer as error:
        return _ask_cuda() or Machine([], problem=str(error))
    everything = [card for board in boards for card in board]
    cards = everything if visible is None else _select(boards, visible)
    mixed = len({card.name for card in everything}) > 1 and os.environ.get("CUDA_DEVICE_ORDER") != BY_BUS
    # Only CUDA says whether a card's memory is the host's, as it may be on ARM.
    unsure = mixed or platform.machine() == "aarch64" or not all(card.memory for card in cards)
    sliced = any(card.uuid.startswith("MIG-") for card in everything)  # CUDA lists one MIG instance at most.
    if cards and unsure and not sliced and (answer := _ask_cuda()):
        cards = answer.cards
    hidden = f"CUDA_VISIBLE_DEVICES={visible!r} hides every card" if everything else "the NVIDIA driver lists no card"
    return Machine(cards, cuda, driver, "" if cards else hidden, [card.name for card in everything])


def numbers_by_bus() -> dict[str, int]:
    """Each card's number, by UUID, when all are visible in the order of the bus. Only CUDA knows which it counts."""
    others = {name: value for name, value in os.environ.items() if name != "CUDA_VISIBLE_DEVICES"}
    machine = _ask_cuda(others | {"CUDA_DEVICE_ORDER": BY_BUS})
    return {card.uuid: number for number, card in enumerate(machine.cards if machine else [])}


def _is_installed(library: str) -> bool:
    try:
        ctypes.CDLL(library)
    except OSError:
        return False
    return True


def _select(boards: list[list[Card]], visible: str) -> list[Card]:
    """As CUDA reads the variable: indices or the starts of UUIDs, up to the first entry that names no card."""
    cards: list[Card] = []
    for entry in map(str.strip, visible.split(",")):
        if entry.isdecimal():
            named = boards[int(entry)] if int(entry) < len(boards) else []
        else:
            named = [card for board in boards for card in board if entry[4:] and card.uuid.startswith(entry)]
            named = named if len(named) == 1 else []
        if not named:
            break
        cards += [card for card in named if card not in cards]
    return cards


def _ask_cuda(variables: dict[str, str] | None = None) -> Machine | None:
    """In another process, since CUDA cannot be unloaded."""
    if not _is_installed(CUDA):
        return None
    try:
        answer = run_tool([sys.executable, "-I", "-S", ASK_CUDA], env=variables, timeout=60)
        machine = msgspec.json.decode(answer, type=Machine)
    except (ToolError, msgspec.DecodeError):
        return None
    return machine if machine.cards else None
