"""Does to the allocator what a step would have done, unless it is known that the step leaves it as it is."""

from __future__ import annotations

from collections import deque
from typing import Any, Sequence

import numpy

from ..probe.meter import Meter
from .tape import Misjudged, Stretch, Tape

_LARGE = 1 << 20  # The allocator keeps larger blocks in a pool of their own.
_MOST_REMEMBERED = 50_000
_SAME_PEAK = 1.0002
NO_BLOCKS = numpy.zeros(0, numpy.int64)


class Replayer:
    def __init__(self, tape: Tape, meter: Meter) -> None:
        self._tape, self._meter = tape, meter
        self.leaked: list[int] = []  # addresses, which stand for what the steps that were left out would have kept
        self._own_blocks: deque[int] = deque(maxlen=4)
        #: For a stretch on a layout of blocks: what was allocated when its step began, and how far it rose above that.
        self._played: dict[int, tuple[int, int]] = {}

    def check_leak_lasts(self) -> None:
        """Before each step. The script cannot free our part of its leak, so it must not free its own either."""
        if self.leaked:
            self._meter.read()
            self._own_blocks.append(self._meter.blocks - len(self.leaked))
            counts = list(self._own_blocks)  # An epoch's last step has no batch waiting, and so fewer blocks.
            if len(counts) == 4 and max(counts[2:]) < min(counts[:2]):
                raise Misjudged("the script let go of what its steps had kept")

    def step(self, stretches: Sequence[Stretch], kept: Sequence[int] = ()) -> None:
        """``kept`` are the places, among the blocks that the last stretch leaves, of those that leak."""
        stats = self._meter.restart()
        allocated = stats["allocated_bytes"]["all"]["current"]
        layout, sizes, keys = _layout(stats), NO_BLOCKS, []
        for stretch in stretches:
            keys.append(hash((layout, stretch.structure, stretch.sizes.tobytes())))
            sizes = stretch.sizes_left(sizes)
            if any(number >= stretch.inherited for number in numpy.array(stretch.left)[sizes > _LARGE]):
                layout = keys[-1]  # Where it left its gradients bears on the next stretch.
        leaks = sizes[list(kept)].tolist()
        known = [self._played[key] for key in keys if key in self._played]
        if len(known) == len(keys) and max(leaks, default=0) <= _LARGE:
            peak = allocated + max(rise for _, rise in known)
            if peak <= self._meter.peak.allocated * _SAME_PEAK and all(allocated - then < _LARGE for then, _ in known):
                self.leaked += map(self._tape.allocate, leaks)
                self._meter.count_in_stretch(min(peak, self._meter.peak.allocated))
                return
        if len(self._played) > _MOST_REMEMBERED:
            self._played.clear()
        blocks: list[int] = []
        try:
            for key, stretch in zip(keys, stretches):
                self._tape.play(stretch, blocks)
                self._played[key] = allocated, self._meter.restart()["allocated_bytes"]["all"]["peak"] - allocated
            self.leaked += [blocks.pop(place) for place in sorted(kept, reverse=True)]
        finally:
            self._tape.free(blocks)


def _layout(stats: dict[str, Any]) -> int:
    """Changes when a segment comes or goes, or when a large block does."""
    reserved = stats["reserved_bytes"]["all"]
    large = [stats[name]["large_pool"]["current"] for name in ("allocated_bytes", "allocation", "inactive_split_bytes")]
    return hash((reserved["allocated"], reserved["freed"], *large))
