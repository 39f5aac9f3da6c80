"""Physical cards as a device."""

from __future__ import annotations

import functools
import os
import platform
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from ...guest.protocol import CapSettings, Guest, PinSettings
from ...results.result import DeviceInfo
from ...support import cache
from ...support.errors import Error, InputError
from ...support.progress import Progress
from ...support.sizes import GIB, MIB, format_size
from ..base import Lease, context_allowance
from . import caps, discovery, locks
from .builds import Builds
from .cards import Card, Machine
from .usage import CardUsage, other_users

#: GeForce cards have neither link. On a machine with several RTX 40s, accelerate raises unless it is told so.
_NO_LINKS = {"NCCL_P2P_DISABLE": "1", "NCCL_IB_DISABLE": "1"}
_DESKTOP = 2 * GIB


class PhysicalLease(CardUsage):
    def __init__(self, cards: Sequence[Card], numbers: Mapping[str, int], capacity: int | None) -> None:
        super().__init__(cards)
        uuids = [card.uuid for card in cards]
        # DeepSpeed, vLLM and inductor read the variable as integers. A MIG instance has only its UUID.
        names = [str(numbers[uuid]) for uuid in uuids] if numbers.keys() >= set(uuids) else uuids
        self.variables = {"CUDA_VISIBLE_DEVICES": ",".join(names), "CUDA_DEVICE_ORDER": discovery.BY_BUS}
        self.guests = [Guest("pin_cards", PinSettings(cards=names, uuids=uuids, order=discovery.BY_BUS))]
        self._capacity = capacity or cards[0].memory
        self._free = min(map(caps.free_now, cards))
        if capacity:
            self.guests.append(Guest("cap", CapSettings(capacity=capacity, limit=self._limit(capacity))))
        if cards[0].integrated and self._free < self._capacity:
            left = f"{format_size(self._free)} of its {format_size(self._capacity)}"
            self.found_busy = f"Other processes use the host's memory, which leaves the {cards[0].name} {left}."

    def _limit(self, capacity: int) -> int:
        """What PyTorch may reserve: the capacity less a context, and no more than is safe at this moment."""
        whole = capacity - context_allowance(capacity)
        return max(MIB, min(whole, self._free - caps.CONTEXT)) if caps.is_needed(self.cards[0]) else whole

    @property
    def shared(self) -> bool:
        """A desktop's share does not count: it is part of the machine."""
        return self._capacity - self._free > max(_DESKTOP, self._capacity // 10) or self.was_joined()


class PhysicalDevice:
    """The chosen card, or with none chosen, every card like the first: figures from unlike cards do not compare."""

    def __init__(self, machine: Machine, index: int | None, capacity: int | None) -> None:
        if index is not None and index >= len(machine.cards):
            listed = ", ".join(f"cuda:{number} ({card.name})" for number, card in enumerate(machine.cards))
            raise InputError(f"There is no cuda:{index}.", f"This machine has {listed}.")
        first = machine.cards[index or 0]
        if capacity and 0 < first.memory < capacity:
            raise InputError(
                f"--capacity {format_size(capacity)} is more than the {format_size(first.memory)} of the {first.name}.",
                "--device virtual can be any size.",
            )
        alike = [card for card in machine.cards if (card.name, card.memory) == (first.name, first.memory)]
        self._cards = alike if index is None else [first]
        self._machine, self._memory = machine, first.memory
        self._cap = capacity or caps.default_capacity(first)
        self._warned = False
        self.builds = Builds(machine.cuda, first.capability, platform.machine())
        self.info = DeviceInfo(
            kind="physical",
            name=first.name,
            capacity=self._cap or first.memory,
            capability="{}.{}".format(*first.capability),
            driver=machine.driver,
        )

    @property
    def fingerprint(self) -> str:
        return cache.digest(self.info, self._memory, self._cap)

    @functools.cached_property
    def _idle(self) -> list[Card]:
        """The cards that no other program was using before our first run."""
        return [card for card in self._cards if not other_users(card)]

    @functools.cached_property
    def _numbers(self) -> dict[str, int]:
        return discovery.numbers_by_bus()

    @property
    def slots(self) -> int:
        return len(self._idle) or 1

    def torch_backend(self, torch_version: str) -> str | None:
        return self.builds.backend_for(torch_version)

    @contextmanager
    def lease(self, site_packages: list[Path], cards: int, progress: Progress) -> Iterator[Lease]:
        if cards > len(self._cards):
            raise Error(
                f"This run needs {cards} cards, and has {len(self._cards)} ({self.info.name}).",
                "--device virtual has as many as a run needs; --device cuda uses every card like the first.",
            )
        with locks.reserve(self._idle if len(self._idle) >= cards else self._cards, cards, progress) as reserved:
            lease = PhysicalLease(reserved, self._numbers, self._cap)
            if len(boards := self._machine.boards) > 1 and any("RTX 40" in name for name in boards):
                lease.variables |= {name: os.environ.get(name, value) for name, value in _NO_LINKS.items()}
            if lease.found_busy and not self._warned:
                self._warned = True
                progress.warn(f"{lease.found_busy} A run may run out of memory because of them.")
            yield lease
