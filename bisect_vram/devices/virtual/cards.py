"""The cards that the virtual GPU can be."""

from __future__ import annotations

import re
from typing import NamedTuple

from ...support.errors import InputError
from ...support.sizes import GIB, KIB, MIB

DEFAULT = "a100"
_PAGE = 2 * MIB


class CardModel(NamedTuple):
    title: str
    architecture: int  # 86 for sm_86
    memory: int  # what CUDA can use, which is less than the box or NVML says
    processors: int
    memory_clock: int  # MHz
    bus_width: int  # bits

    @property
    def capability(self) -> str:
        return f"{self.architecture // 10}.{self.architecture % 10}"

    @property
    def threads_per_processor(self) -> int:
        return _PROCESSORS[self.architecture][0]

    @property
    def shared_memory(self) -> int:
        return _PROCESSORS[self.architecture][1] * KIB

    def context(self, cuda: int | None = None) -> int:
        """What a process takes beside its allocations, with a torch built for that CUDA version.

        The line goes through the three cards of docs/internals/virtual-gpu.md. Kernels that are loaded on first use
        add a fifth; before CUDA 11.7 all of them were loaded at once.
        """
        lazy = not cuda or cuda >= 11070
        if lazy and (self.architecture, self.processors) in _MEASURED_CONTEXTS:
            return _MEASURED_CONTEXTS[self.architecture, self.processors]
        bare = 26 * MIB + 1920 * self.processors * self.threads_per_processor
        kernels = bare // 5 if lazy else 800 * MIB
        return (bare + kernels) // _PAGE * _PAGE

    def runs_build(self, cuda: int) -> bool:
        """Whether a torch built for that CUDA version, such as 12040, is new enough to have kernels for the card."""
        return self.architecture < 100 or cuda >= 12080


CARDS = {
    "t4": CardModel("Tesla T4", 75, 14909 * MIB, 40, 5001, 256),
    "rtx3060": CardModel("NVIDIA GeForce RTX 3060", 86, 12032 * MIB, 28, 7501, 192),
    "rtx3090": CardModel("NVIDIA GeForce RTX 3090", 86, 24156 * MIB, 82, 9751, 384),
    "rtx4090": CardModel("NVIDIA GeForce RTX 4090", 89, 24084 * MIB, 128, 10501, 384),
    "rtx5090": CardModel("NVIDIA GeForce RTX 5090", 120, 32117 * MIB, 170, 14001, 512),
    "a10": CardModel("NVIDIA A10", 86, 22516 * MIB, 72, 6251, 384),
    "l4": CardModel("NVIDIA L4", 89, 22559 * MIB, 58, 6251, 192),
    "l40s": CardModel("NVIDIA L40S", 89, 45486 * MIB, 142, 9001, 384),
    "a100-40gb": CardModel("NVIDIA A100-SXM4-40GB", 80, 40448 * MIB, 108, 1215, 5120),
    "a100": CardModel("NVIDIA A100-SXM4-80GB", 80, 81152 * MIB, 108, 1593, 5120),
    "h100": CardModel("NVIDIA H100 80GB HBM3", 90, 81008 * MIB, 132, 2619, 5120),
    "h200": CardModel("NVIDIA H200", 90, 143165 * MIB, 132, 3201, 6016),
    "b200": CardModel("NVIDIA B200", 100, 182630 * MIB, 148, 3996, 7680),
}
#: By architecture and multiprocessors: contexts that were published with their kernels loaded. This one is a T4's.
_MEASURED_CONTEXTS = {(75, 40): 135 * MIB}
# Whose multiprocessors and memory bus a card named by its architecture has. Saved figures depend on it, so it is fixed.
_LIKE = {75: "t4", 86: "rtx3090", 89: "rtx4090", 90: "h100"}

# By architecture: threads, and KiB of shared memory, for each multiprocessor. Attention kernels are chosen by these.
_PROCESSORS = {
    **dict.fromkeys((50, 60), (2048, 64)),
    **dict.fromkeys((52, 61, 70), (2048, 96)),
    75: (1024, 64),
    80: (2048, 164),
    87: (1536, 164),
    **dict.fromkeys((86, 89, 120, 121), (1536, 100)),
    **dict.fromkeys((90, 100, 103), (2048, 228)),
    110: (1536, 228),
}


def find_card(name: str, capacity: int | None = None) -> CardModel:
    """A card by its name, or one of 80 GiB by its architecture and, as in ``sm_86x28``, its multiprocessors.

    With those it describes a whole card, whose memory is then ``capacity``.
    """
    if name in CARDS:
        return CARDS[name]
    match = re.fullmatch(r"sm_([0-9]{2,3})(?:x([1-9][0-9]{0,2}))?", name)
    if match and int(match[1]) in _PROCESSORS:
        like = CARDS[_LIKE.get(int(match[1]), DEFAULT)]
        processors, memory = int(match[2] or like.processors), capacity if match[2] and capacity else 80 * GIB
        return like._replace(title=f"NVIDIA {name}", architecture=int(match[1]), memory=memory, processors=processors)
    architectures = ", ".join(f"sm_{number}" for number in sorted(_PROCESSORS))
    raise InputError(f"There is no virtual card {name!r}.", f"Choose one of {', '.join(CARDS)}, {architectures}.")
