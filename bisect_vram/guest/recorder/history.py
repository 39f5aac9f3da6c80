"""The allocator's own history, in one shape for every version of torch."""

from __future__ import annotations

import os
from types import FrameType
from typing import Any, Iterable, NamedTuple

from ..protocol import FOLDER

#: Events kept by the allocator; an allocation makes three. Before 2.1, each event copies its whole stack.
_EVENTS, _EVENTS_WITH_COPIED_STACKS = 120_000, 24_000
_DEEPEST = 160
NO_STACK = 0
_RUNPY = ("<frozen runpy>", os.path.join(os.path.dirname(os.__file__), "runpy.py"))


def is_ours(file: str) -> bool:
    """Whether a source file belongs to ``guest/`` or runs the script for it. The script knows nothing of these."""
    return file.startswith(FOLDER + os.sep) or file in _RUNPY


def takes_the_gil(torch: Any) -> bool:
    """Whether this is the history of torch 2.0, which keeps Python's own frames under the allocator's lock."""
    return not hasattr(torch.cuda.memory, "_record_memory_history_impl")


class Stacks:
    """Numbers each distinct stack. Frames are ``(file, line, function)``, innermost first."""

    def __init__(self) -> None:
        self.frames: dict[tuple[str, int, str], int] = {}
        self._numbers: dict[tuple[int, ...], int] = {(): NO_STACK}
        self.stacks: list[tuple[int, ...]] = [()]
        self._raw: dict[tuple[tuple[str, int, str], ...], int] = {}

    def add(self, frames: list[tuple[str, int, str]]) -> int:
        raw = tuple(frames[:_DEEPEST])
        if raw not in self._raw:
            stack = tuple(self.frames.setdefault(frame, len(self.frames)) for frame in raw if not is_ours(frame[0]))
            if stack not in self._numbers:
                self._numbers[stack] = len(self.stacks)
                self.stacks.append(stack)
            self._raw[raw] = self._numbers[stack]
        return self._raw[raw]

    def frames_of(self, stack: int) -> list[tuple[str, int, str]]:
        frames = list(self.frames)
        return [frames[frame] for frame in self.stacks[stack]]

    def add_frames(self, places: Iterable[tuple[FrameType, int]]) -> int:
        """``places`` are frames and their lines, innermost first."""
        return self.add([(frame.f_code.co_filename, line, frame.f_code.co_name) for frame, line in places])


class RawBlock(NamedTuple):
    device: int
    address: int
    size: int  # as requested
    stack: int
    near: int = NO_STACK  # for a block of the backward pass: what allocated the activation that was released next
    scratch: bool = False  # freed before anything else was allocated
    extent: int = 0  # what the allocator gave, which its history does not tell

    @property
    def bytes(self) -> int:
        return self.extent or -(-self.size // 512) * 512


class RawSegment(NamedTuple):
    device: int
    address: int
    size: int
    stack: int


def enable(torch: Any) -> int:
    """Start the history, and return how many allocations it holds. The script can no longer stop it."""
    record = torch.cuda.memory._record_memory_history
    if not takes_the_gil(torch):
        events = _EVENTS
        record("all", context="alloc", stacks="python", max_entries=events)
    else:
        events = _EVENTS_WITH_COPIED_STACKS
        for device in range(torch.cuda.device_count()):
            record(True, trace_alloc_max_entries=events, trace_alloc_record_context=True, device=device)
    for name in ("_cuda_record_memory_history", "_cuda_record_memory_history_legacy", "_cuda_recordMemoryHistory"):
        if hasattr(torch._C, name):
            setattr(torch._C, name, lambda *args, **kwargs: None)
    return events // 3


def snapshot(torch: Any, stacks: Stacks) -> dict[str, Any]:
    """PyTorch's snapshot, with a stack's number in place of each list of frames."""
    return _numbered(torch.cuda.memory._snapshot(), stacks)


def blocks_now(torch: Any, stacks: Stacks) -> list[RawBlock]:
    return live_blocks(_numbered({**torch.cuda.memory._snapshot(), "device_traces": []}, stacks))


def _numbered(taken: dict[str, Any], stacks: Stacks) -> dict[str, Any]:
    seen: dict[tuple[int, ...], int] = {}
    kept = []  # Frames are told apart by identity, so none may be freed meanwhile.

    def number(entry: dict[str, Any], frames: list[dict[str, Any]]) -> None:
        key = tuple(map(id, frames))
        if key not in seen:
            kept.append(frames)
            seen[key] = stacks.add([(frame["filename"], frame["line"], frame["name"]) for frame in frames])
        entry["frames"] = seen[key]

    created, allocated = {}, {}  # type: dict[int, int], dict[int, int]
    for trace in taken["device_traces"]:
        for event in trace:
            if event["action"].startswith("free_") and event["addr"] in allocated:
                event["frames"] = allocated[event["addr"]]
                continue
            number(event, event.get("frames", []))
            if event["action"] == "alloc":
                allocated[event["addr"]] = event["frames"]
            elif event["action"] == "segment_alloc":
                created[event["addr"]] = event["frames"]
    for segment in taken["segments"]:
        number(segment, segment.get("frames", []))
        address = segment["address"]
        segment["frames"] = segment["frames"] or created.get(address, NO_STACK)
        for block in segment["blocks"]:
            # torch 2.0 gives a block no address, and keeps its stack in a list of past owners.
            owner = (block.pop("history", None) or [block])[0]
            block.setdefault("address", address)
            block.setdefault("requested_size", owner.get("real_size", block["size"]))
            number(block, owner.get("frames", []) if block["state"] != "inactive" else [])
            address += block["size"]
    return {"segments": taken["segments"], "device_traces": taken["device_traces"]}


def live_blocks(taken: dict[str, Any]) -> list[RawBlock]:
    return [
        RawBlock(segment["device"], block["address"], block["requested_size"], block["frames"], extent=block["size"])
        for segment in taken["segments"]
        for block in segment["blocks"]
        if block["state"] == "active_allocated"
    ]


def segments(taken: dict[str, Any]) -> list[RawSegment]:
    return [
        RawSegment(each["device"], each["address"], each["total_size"], each["frames"]) for each in taken["segments"]
    ]
