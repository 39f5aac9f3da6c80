"""Which candidates to run next."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Collection, Mapping, Sequence
from itertools import pairwise

from ..results.result import Threshold
from .comparison import MAX_RUNS, NOISY_RUNS
from .reading import Reading
from .track import Track, tracks

#: A range, or a stretch that cannot be measured, is tried whole up to this length.
SHORT = 12
#: But a short range whose ends differ is halved, as a long one is, when every run takes this many seconds.
SLOW = 60
#: Up to this length, a single change that explains the ends is bisected and nothing else is sampled.
PLAIN_BISECTION = 64
#: Sampling leaves no gap wider than this fraction of a range with no change, of one with some, and of a break.
QUIET_PARTS, EVENTFUL_PARTS, BREAK_PARTS = 12, 8, 4
#: Likely commits are all tried when they are at most this many, and at most a quarter of the range.
FEW_LIKELY = 32
#: This many jumps with no level stretch between any two readings look like noise.
RESTLESS = 3
#: How many candidates are repeated to learn the size of the noise.
GAUGES = 3


def next_steps(
    count: int,
    readings: Mapping[int, Reading],
    metrics: Sequence[str],
    threshold: Threshold,
    *,
    likely: Collection[int] = (),
    exhaustive: bool = False,
    at_once: int = SHORT,
) -> list[int]:
    """Candidates to run now, in any order or at once. One that was read already is to be run again.

    Where ``at_once`` runs can be made side by side, halving a range of no more would save no time.
    """
    line = _Line(count, readings, likely)
    if first := line.unread(range(count) if exhaustive or count <= min(SHORT, max(3, at_once)) else line.landmarks()):
        return first
    all_tracks = tracks(readings, metrics, threshold)
    slow = all(reading.seconds >= SLOW for reading in readings.values() if reading.ran)
    halving = slow and any(track.jumps for track in all_tracks)
    if count <= SHORT and not halving and (rest := line.unread(range(count))):
        return rest
    if noise := {index for track in all_tracks for index in _gauge_noise(track)}:
        return sorted(noise)
    wanted = line.samples(len({after for track in all_tracks for _, after in track.jumps}))
    for track in all_tracks:
        wanted += line.narrow(track)
    return line.unread(wanted) or sorted({index for track in all_tracks for index in _confirm(track)})


def _gauge_noise(track: Track) -> list[int]:
    """Learn how noisy the repro is before following every jump that noise has made."""
    level = any(a == b for a, b in pairwise(track.figures.values()))
    if not track.unsteady and (level or len(track.jumps) < RESTLESS):
        return []
    runs = NOISY_RUNS if any(track.spreads) else 2
    gauges = sorted(track.figures, key=lambda index: (-track.readings[index].runs, index))[:GAUGES]
    return [index for index in gauges if track.readings[index].runs < runs]


def _confirm(track: Track) -> list[int]:
    """The sides of each change that lack runs. One whose repeats fail is given up after ``MAX_RUNS`` tries."""
    return [
        index
        for pair in track.jumps + track.drifts()
        if not track.drowned(*pair)
        for index in pair
        if len(track.readings[index].levels(track.metric)) < max(2, track.runs_needed(*pair))
        and track.readings[index].runs < MAX_RUNS
    ]


def _grid(low: int, high: int, widest: int) -> list[int]:
    """Midpoints of midpoints, so that a bisection can use them."""
    if high - low <= max(widest, 1):
        return []
    middle = (low + high) // 2
    return [*_grid(low, middle, widest), middle, *_grid(middle, high, widest)]


class _Line:
    """The candidates, and which of them were read."""

    def __init__(self, count: int, readings: Mapping[int, Reading], likely: Collection[int]) -> None:
        self.count, self.readings, self.read = count, readings, sorted(readings)
        self.likely = {index for index in likely if 0 <= index < count}
        self.few_likely = 0 < len(self.likely) <= min(FEW_LIKELY, count // 4)

    def unread(self, indices: Collection[int]) -> list[int]:
        return sorted({index for index in indices if index not in self.readings})

    def landmarks(self) -> list[int]:
        return [0, self.count - 1, *(self.likely if self.few_likely else ())]

    def samples(self, jumps: int) -> list[int]:
        """Equal neighbours do not prove that nothing happened between them."""
        if jumps and (self.few_likely or (jumps == 1 and self.count <= PLAIN_BISECTION)):
            return []
        widest = -(-(self.count - 1) // (EVENTFUL_PARTS if jumps else QUIET_PARTS))
        return [index for pair in pairwise(self.read) for index in _grid(*pair, widest)]

    def narrow(self, track: Track) -> list[int]:
        """Close in on each jump, and on the first and last candidates that can be measured."""
        if not track.usable:
            return []
        gaps = [pair for pair in track.jumps if not track.drowned(*pair)]
        gaps += [(-1, track.usable[0]), (track.usable[-1], self.count)]
        return [index for gap in gaps for index in self._close(*gap)]

    def _close(self, low: int, high: int) -> list[int]:
        """Whatever was read between the two could not be used: find the edges of that, then look inside it."""
        broken = self.read[bisect_right(self.read, low) : bisect_left(self.read, high)]
        if not broken:
            return self._split(low, high)
        first, last = broken[0], broken[-1]
        if edges := self._split(low, first) + self._split(last, high):
            return edges
        if last - first < SHORT:
            widest = 1
        elif self.few_likely and {first, high} <= self.likely:
            return []  # one likely commit broke the repro and the next mended it
        else:
            widest = -(-(last - first) // BREAK_PARTS)
        failed = [pair for pair in pairwise(broken) if not all(self.readings[index].ran for index in pair)]
        return [index for pair in failed for index in _grid(*pair, widest)]

    def _split(self, low: int, high: int) -> list[int]:
        if high - low < 2:
            return []
        middle = (low + high) // 2
        if inside := [index for index in self.likely if low < index < high]:
            return [min(inside, key=lambda index: (abs(index - middle), index))]
        return [high - 1 if high in self.likely else middle]
