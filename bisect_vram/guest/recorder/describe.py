"""Turns a state of the allocator into totals by call site, by kind and by segment."""

from __future__ import annotations

import os
import re
from bisect import bisect_right
from collections import Counter, defaultdict
from typing import Any

from .census import Census, Layer
from .history import NO_STACK, RawBlock, Stacks
from .replay import State

_MOST_GROUPS = 5000
_MOST_PINS = 6
_MOST_SIZES = 4
_MODULE = os.path.join("torch", "nn", "modules", "module.py")
_CONVOLUTION = os.path.join("torch", "nn", "modules", "conv.py")
_OPTIMIZER = os.path.join("torch", "optim", "optimizer.py")
#: Functions that bring weights to the card, or reduce gradients, in the middle of a forward or backward pass.
_MOVES_WEIGHTS = re.compile(
    r"(torch/nn/modules/module\.py:_apply|/fsdp/.*:\w*(unshard|all_gather)\w*|:set_module_tensor_to_device)$"
)
_REDUCES_GRADIENTS = re.compile(r"/fsdp/.*:(_post_backward_hook|foreach_reduce)$")
#: What a trainer gathers of each batch of an evaluation, and what a model keeps of earlier tokens.
_GATHERS_OUTPUTS = re.compile(r"transformers/trainer\.py:evaluation_loop$")
_KEEPS_TOKENS = re.compile(r"transformers/cache_utils\.py:")
#: By phase: what a block is, if nothing else is known of it.
_KINDS = {
    "moving": "parameters",
    "reducing": "gradients",
    "caching": "KV cache",
    "gathering": "evaluation outputs",
    "other": "other",
}
_AUTOGRAD = os.path.join("torch", "autograd", "")


def may_be_cudnn(frames: list[tuple[str, int, str]]) -> bool:
    """Whether a stack is a convolution's, or the backward pass's, which does not say what it is doing."""
    return not frames or frames[0][0].endswith(_CONVOLUTION)


class Describer:
    def __init__(self, stacks: Stacks, census: Census) -> None:
        self._stacks, self._census = stacks, census
        self._frames = list(stacks.frames)
        self._phases: dict[int, str] = {}

    def _phase(self, stack: int) -> str:
        """What the process was doing. The backward pass runs in a thread of its own, with no Python stack."""
        if stack not in self._phases:
            frames = [self._frames[frame] for frame in self._stacks.stacks[stack]]
            functions = [f"{file}:{name}" for file, _, name in frames]
            if any(map(_MOVES_WEIGHTS.search, functions)):
                phase = "moving"
            elif any(map(_REDUCES_GRADIENTS.search, functions)):
                phase = "reducing"
            elif frames and _KEEPS_TOKENS.search(functions[0]):
                phase = "caching"
            elif not frames or _AUTOGRAD in frames[-1][0]:
                phase = "backward"
            elif any(file.endswith(_OPTIMIZER) and name == "wrapper" for file, _, name in frames):
                phase = "step"
            elif any(file.endswith(_MODULE) and name == "_call_impl" for file, _, name in frames):
                phase = "convolution" if frames[0][0].endswith(_CONVOLUTION) else "forward"
            else:
                phase = "gathering" if any(map(_GATHERS_OUTPUTS.search, functions)) else "other"
            self._phases[stack] = phase
        return self._phases[stack]

    def _kind(self, block: RawBlock) -> tuple[str, int]:
        """With the address of the parameter that it serves.

        An address is used again and again, so what was once seen there counts only if it fits how this block was made.
        """
        phase, seen = self._phase(block.stack), self._census.seen_as(block)
        fitting = {
            "backward": ["workspace", "gradients"],
            "step": ["optimizer state", "workspace"],
            "forward": ["workspace", "buffers"],
            "convolution": [],
            "caching": [],
            "reducing": ["gradients"],
            "moving": ["parameters", "buffers", "gradients"],
        }.get(phase, ["workspace", "parameters", "buffers", "optimizer state", "gradients"])
        for kind in fitting:
            if kind in seen:
                return kind, seen[kind]
        if phase == "step" or (phase == "convolution" and block.scratch):
            return "workspace", 0
        return _KINDS.get(phase, "activations"), 0

    def _groups(self, blocks: list[RawBlock]) -> list[dict[str, Any]]:
        at = {block.address: block for block in blocks}
        sizes: dict[tuple[int, str, int, int, Layer | None], Counter[int]] = defaultdict(Counter)
        for block in blocks:
            kind, address = self._kind(block)
            near = block.near if kind == "activations" else NO_STACK
            # A library's standing workspace belongs to no call site, though some call was the first to need it.
            stack = NO_STACK if "workspace" in self._census.seen_as(block) and kind == "workspace" else block.stack
            parameter = at.get(address)
            owned = block if kind == "parameters" else parameter
            layer = self._census.layer_of(owned) if owned else None
            sizes[stack, kind, parameter.stack if parameter else NO_STACK, near, layer][block.size] += block.bytes
        return [
            {
                **dict(zip(("stack", "kind", "parameter", "near", "layer"), key)),
                "bytes": sum(sizes[key].values()),
                "sizes": sizes[key].most_common(_MOST_SIZES),
            }
            for key in sorted(sizes, key=lambda key: -sum(sizes[key].values()))[:_MOST_GROUPS]
        ]

    def _segments(self, state: State) -> list[dict[str, Any]]:
        """Taken together by the stack that made them, and by whether anything lives in them."""
        segments = sorted(state.segments, key=lambda segment: segment.address)
        starts = [segment.address for segment in segments]
        inside = defaultdict(list)
        for block in state.blocks if segments else ():
            inside[bisect_right(starts, block.address) - 1].append(block)
        groups: dict[tuple[int, bool], list[int]] = defaultdict(list)
        for place, segment in enumerate(segments):
            groups[segment.stack, place in inside].append(place)
        described = []
        for (stack, _), places in groups.items():
            blocks = [block for place in places for block in inside.get(place, ())]
            size = sum(segments[place].size for place in places)
            cached = max(0, size - sum(block.bytes for block in blocks))
            pins = self._groups(blocks)[:_MOST_PINS]
            described.append({"stack": stack, "size": size, "cached": cached, "count": len(places), "pins": pins})
        return described

    def moment(self, state: State, held: tuple[list[dict[str, Any]], list[RawBlock]] | None = None) -> dict[str, Any]:
        moment = {
            "allocated": state.allocated,
            "reserved": state.reserved,
            "stack": state.stack,
            "groups": self._groups(state.blocks),
            "segments": self._segments(state),
        }
        if held is not None:
            chains, unreached = held
            moment["chains"] = [
                {**chain, "blocks": len(chain["blocks"]), "groups": self._groups(chain["blocks"])} for chain in chains
            ]
            moment["unreached"] = self._groups(unreached)
        return moment
