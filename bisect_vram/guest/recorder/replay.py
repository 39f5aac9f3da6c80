"""Winds a snapshot back through its history, to the peaks and to the request that failed."""

from __future__ import annotations

from typing import Any, Iterator, NamedTuple

from . import history
from .history import NO_STACK, RawBlock, RawSegment

_GROWS = {"segment_alloc": 1, "segment_map": 1, "segment_free": -1, "segment_unmap": -1}


class State(NamedTuple):
    """The allocator at one moment."""

    blocks: list[RawBlock]
    segments: list[RawSegment]
    stack: int = NO_STACK  # what was running

    @property
    def allocated(self) -> int:
        return sum(block.bytes for block in self.blocks)

    @property
    def reserved(self) -> int:
        return sum(segment.size for segment in self.segments)


class Replay:
    """The history of one device."""

    def __init__(self, taken: dict[str, Any], device: int) -> None:
        self._device = device
        self._trace: list[dict[str, Any]] = taken["device_traces"][device]
        self._segments = [segment for segment in history.segments(taken) if segment.device == device]
        #: Each block, with the positions in the history at which it came and went.
        self._lives: list[tuple[RawBlock, int, int]] = []
        self._live = [block for block in history.live_blocks(taken) if block.device == device]
        self._pair()

    def _pair(self) -> None:
        born: dict[int, tuple[RawBlock, int]] = {}
        # Allocations that the backward pass's thread made since it last let an activation go.
        stackless: list[int] = []
        near: dict[int, int] = {}
        latest = -1
        for position, event in enumerate(self._trace):
            if event["action"] == "alloc":
                born[event["addr"]] = self._block(event), position
                latest = position
                if event["frames"] == NO_STACK:
                    stackless.append(position)
            elif event["action"] == "free_requested":
                block, start = born.pop(event["addr"], (self._block(event), -1))
                self._lives.append((block._replace(scratch=True) if start == latest >= 0 else block, start, position))
                if stackless and block.stack != NO_STACK:
                    near.update(dict.fromkeys(stackless, block.stack))
                    stackless.clear()
        # A snapshot lists the blocks a moment before it copies the history, and another thread may allocate or free
        # in between. So the list speaks only for blocks that the history does not mention.
        mentioned = born.keys() | {block.address for block, _, _ in self._lives}
        older = [(block._replace(extent=0), -1) for block in self._live if block.address not in mentioned]
        self._lives += [(block, start, len(self._trace)) for block, start in [*older, *born.values()]]
        self._lives = [
            (block._replace(near=near[start]) if start in near else block, start, end)
            for block, start, end in self._lives
        ]

    def _block(self, event: dict[str, Any]) -> RawBlock:
        """The event that frees a block has the stack that allocated it, so one older than the history has one too."""
        return RawBlock(self._device, event["addr"], event["size"], event["frames"])

    def now(self) -> State:
        return State(self._live, self._segments)

    def peak(self, allocations: int | None = None) -> State:
        """With ``allocations``, the peak among that many of the latest, or just before the first of them."""
        made = [position for position, event in enumerate(self._trace) if event["action"] == "alloc"]
        first = 0 if allocations is None or allocations > len(made) else [*made, len(self._trace)][-allocations - 1]
        steps = [0] * (len(self._trace) + 2)
        for block, start, end in self._lives:
            steps[max(start + 1, first)] += block.bytes
            steps[max(end + 1, first)] -= block.bytes
        return self._at(first + _highest(steps[first:-1]) - 1)

    def allocations(self) -> Iterator[tuple[int, int, int]]:
        """The position and the stack of each, with the bytes that were allocated just after it."""
        total = sum(block.bytes for block, start, _ in self._lives if start < 0)
        for position, event in enumerate(self._trace):
            if event["action"] == "alloc":
                total += -(-event["size"] // 512) * 512
                yield position, event["frames"], total
            elif event["action"] == "free_requested":
                total -= -(-event["size"] // 512) * 512

    def blocks_at(self, position: int) -> State:
        """The state just after that event, without its segments."""
        blocks = [block for block, start, end in self._lives if start <= position < end]
        return State(blocks, [], self._trace[position]["frames"] if position >= 0 else NO_STACK)

    def reserved_peak(self) -> State:
        position = _highest([0] + [_GROWS.get(event["action"], 0) * event.get("size", 0) for event in self._trace]) - 1
        # The block for which the last segment was made is the next event.
        return self._at(min(position + 1, len(self._trace) - 1) if position >= 0 else position)

    def last_freed(self, count: int) -> list[RawBlock]:
        freed = [block for block, _, end in self._lives if end < len(self._trace)]
        return freed[-count:] if count > 0 else []

    def failure(self) -> State | None:
        failures = [position for position, event in enumerate(self._trace) if event["action"] == "oom"]
        return self._at(failures[-1]) if failures else None

    def _at(self, position: int) -> State:
        """The state just after that event."""
        segments = {segment.address: segment for segment in self._segments}
        made = {event["addr"]: event["frames"] for event in self._trace[: position + 1] if _made_segment(event)}
        for event in reversed(self._trace[position + 1 :]):
            if _made_segment(event):
                _cut(segments, event["addr"], event["size"])
            elif event["action"] in _GROWS:
                stack = made.get(event["addr"], event["frames"])
                segments[event["addr"]] = RawSegment(self._device, event["addr"], event["size"], stack)
        return self.blocks_at(position)._replace(segments=list(segments.values()))


def _made_segment(event: dict[str, Any]) -> bool:
    return _GROWS.get(event["action"], 0) > 0


def _cut(segments: dict[int, RawSegment], address: int, size: int) -> None:
    """Take a range of addresses out. An expandable segment is mapped piece by piece, so the range may be a part."""
    if address in segments and segments[address].size == size:
        del segments[address]
        return
    end = address + size
    for segment in [each for each in segments.values() if each.address < end and address < each.address + each.size]:
        del segments[segment.address]
        for start, stop in ((segment.address, address), (end, segment.address + segment.size)):
            if start < stop:
                segments[start] = segment._replace(address=start, size=stop - start)


def _highest(steps: list[int]) -> int:
    """Where the running total first reaches its maximum."""
    total, best, place = 0, None, 0
    for position, step in enumerate(steps):
        total += step
        if best is None or total > best:
            best, place = total, position
    return place


def combined(states: list[State]) -> State:
    """Several devices as one."""
    fullest = max(states, key=lambda state: state.allocated, default=State([], []))
    blocks = [block for state in states for block in state.blocks]
    return State(blocks, [segment for state in states for segment in state.segments], fullest.stack)
