"""Writes down what a stretch of work asks of PyTorch's allocator, and asks the same again without the work."""

from __future__ import annotations

from array import array
from typing import Any, NamedTuple

import numpy

from .. import collector
from ..probe.patching import replace

_ALLOCATE, _EMPTY_CACHE = -1, -2  # Any other action is the number of a block to free.
_MOST_AT_ONCE = 500_000  # events that the allocator keeps for us
_MOST_ACTIONS = 5_000_000


class Unrepeatable(Exception):
    """Its message says why this training's steps cannot be left out."""


class Misjudged(Unrepeatable):
    """Nor is the run so far what it would have been."""


class Stretch(NamedTuple):
    """Blocks are numbered from those that it inherits from the stretch before, and then in the order of allocation."""

    inherited: int
    actions: bytes  # an ``array("i")``
    left: tuple[int, ...]  # the blocks that outlive it
    sizes: Any  # a numpy array, with one for each allocation

    @property
    def structure(self) -> tuple[int, bytes]:
        return self.inherited, self.actions

    def sizes_left(self, inherited: Any) -> Any:
        return numpy.concatenate([inherited, self.sizes])[list(self.left)]

    def extent(self) -> tuple[int, int]:
        """The most of its own blocks that is live at once, and all of them, in bytes."""
        actions = numpy.frombuffer(self.actions, numpy.intc)
        sizes = numpy.concatenate([numpy.zeros(self.inherited, numpy.int64), self.sizes])
        changes = numpy.zeros(len(actions), numpy.int64)
        changes[actions == _ALLOCATE] = self.sizes
        changes[actions >= 0] = -sizes[actions[actions >= 0]]
        return int(changes.cumsum().max(initial=0)), int(self.sizes.sum())

    def is_like(self, other: Stretch) -> bool:
        return all(abs(a - b) <= max(a, b) / 2000 + 8192 for a, b in zip(self.extent(), other.extent()))


class Tape:
    def __init__(self, torch: Any) -> None:
        self._torch, self.running = torch, False
        self._empty_cache = torch._C._cuda_emptyCache
        self._known: dict[bytes, bytes] = {}  # so that stretches share their actions
        replace(torch._C, "_cuda_emptyCache", self._emptied)

    def start(self) -> None:
        self.faithful = True  # Playing it would do to the allocator what the work did.
        self.freed_earlier: dict[int, int] = {}  # blocks from before the start: address and size
        self.live: dict[int, int] = {}  # by address: the number of each block that it allocated
        self._stream = self._torch.cuda.current_stream().cuda_stream
        self._begin_stretch()
        self._record(True)

    def stop(self) -> None:
        self._record(False)

    def collect(self) -> None:
        """Takes over what the allocator has noted, which costs it far more space."""
        with collector.paused():
            snapshot = self._torch.cuda.memory._snapshot()
            self._record(False)
            self._record(True)
            events, *other_cards = snapshot["device_traces"]
            self._segments = snapshot["segments"]
            if len(events) >= _MOST_AT_ONCE or len(self._actions) > _MOST_ACTIONS or any(other_cards):
                self.faithful = False
            for event in events if self.faithful else ():
                self._note(event)
            del snapshot, events

    def cut(self) -> Stretch:
        self.collect()
        actions = self._actions.tobytes()
        actions = self._known.setdefault(actions, actions)
        stretch = Stretch(self._inherited, actions, tuple(self.live.values()), numpy.array(self._sizes, numpy.int64))
        self._begin_stretch()
        return stretch

    def in_use(self) -> set[int]:
        """The address of every block, as of the last cut."""
        found = set()
        for segment in self._segments:
            address = segment["address"]
            for block in segment["blocks"]:
                found.update([address] if block["state"] == "active_allocated" else [])
                address += block["size"]
        return found

    def play(self, stretch: Stretch, blocks: list[int]) -> None:
        """``blocks`` has the addresses that it inherits, and then those that it leaves, even if memory runs out."""
        allocate = self._torch._C._cuda_cudaCachingAllocator_raw_alloc
        free, stream = self._torch._C._cuda_cudaCachingAllocator_raw_delete, self._stream
        sizes = iter(stretch.sizes.tolist())
        try:
            for action in memoryview(stretch.actions).cast("i"):
                if action == _ALLOCATE:
                    blocks.append(allocate(next(sizes), stream))
                elif action == _EMPTY_CACHE:
                    self._empty_cache()
                else:
                    free(blocks[action])
                    blocks[action] = 0
        finally:
            blocks[:] = filter(None, blocks)

    def allocate(self, size: int) -> int:
        return int(self._torch._C._cuda_cudaCachingAllocator_raw_alloc(size, self._stream))

    def free(self, blocks: list[int]) -> None:
        while blocks:
            self._torch._C._cuda_cudaCachingAllocator_raw_delete(blocks.pop())

    def _begin_stretch(self) -> None:
        self.live = {address: number for number, address in enumerate(self.live)}
        self._inherited, self._actions, self._sizes = len(self.live), array("i"), array("q")

    def _note(self, event: dict[str, Any]) -> None:
        action = event["action"]
        if action == "oom" or (action == "alloc" and event["stream"] != self._stream):
            self.faithful = False
        elif action == "alloc":
            self.live[event["addr"]] = self._inherited + len(self._sizes)
            self._sizes.append(event["size"])
            self._actions.append(_ALLOCATE)
        elif action == "free_completed" and event["addr"] in self.live:
            self._actions.append(self.live.pop(event["addr"]))
        elif action == "free_completed":
            self.freed_earlier[event["addr"]] = event["size"]

    def _record(self, on: bool) -> None:
        self.running = on
        settings = {"context": None, "stacks": "python", "max_entries": _MOST_AT_ONCE}
        self._torch.cuda.memory._record_memory_history("all" if on else None, **settings)

    def _emptied(self, original: Any) -> None:
        if self.running:
            self.collect()
            self._actions.append(_EMPTY_CACHE)
        original()
