"""What is known of a machine's physical cards."""

from __future__ import annotations

from msgspec import Struct


class Card(Struct, frozen=True):
    uuid: str  # what both CUDA and NVML know it by; their indices need not agree
    name: str
    capability: tuple[int, int]
    memory: int  # what CUDA can use; 0 when nothing can say
    integrated: bool = False  # its memory is the host's


class Machine(Struct, frozen=True):
    cards: list[Card]
    cuda: int = 0  # the newest that the driver supports: 12040 for 12.4
    driver: str | None = None
    problem: str = ""  # why there are no cards
    boards: list[str] = []  # the name of every card that nvidia-smi lists, visible or not
