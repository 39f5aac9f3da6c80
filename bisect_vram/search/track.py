"""One metric along the candidates: where it moves, and which moves stand clear of its noise."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from statistics import median_low

from ..results.result import Threshold
from .comparison import Comparison, clearance, compare, runs_needed, seems
from .reading import Reading, differs
from .work import shortfall

Pair = tuple[int, int]


class Track:
    """When ``judged`` is false the figures are ignored, and only running out of memory counts."""

    def __init__(self, metric: str, readings: Mapping[int, Reading], threshold: Threshold, judged: bool = True) -> None:
        self.metric, self.readings, self.threshold, self.judged = metric, readings, threshold, judged
        said = {index: reading for index, reading in sorted(readings.items()) if self._says(reading)}
        #: The candidates that did less work than another and are no higher: which other, and what was left undone.
        self.short = dict(self._shortfalls(said))
        #: The candidates that say something about this metric, in order.
        self.usable = [index for index in said if index not in self.short]
        numeric = [index for index in self.usable if judged and readings[index].status == "ok"]
        self.figures = {index: readings[index].value(metric) for index in numeric}
        self.unsteady = [index for index in numeric if readings[index].unsteady(metric, threshold)]
        #: One for each candidate that gave a figure more than once.
        self.spreads = [max(values) - min(values) for i in numeric if len(values := readings[i].values(metric)) > 1]
        self._typical_spread = median_low(self.spreads or [0])
        self._compared = [readings[index] for index in self.usable]
        #: Neighbours among the usable candidates that seem to differ.
        self.jumps = [pair for pair in pairwise(self.usable) if self._apart(*pair)]

    def _says(self, reading: Reading) -> bool:
        return bool(reading.levels(self.metric)) or (reading.status == "ok" and not self.judged)

    def _shortfalls(self, said: Mapping[int, Reading]) -> Iterator[tuple[int, tuple[int, str]]]:
        for index, reading in said.items():
            for other in sorted(said, key=lambda other: abs(other - index)):
                undone = reading.short_of(said[other])
                if not undone or seems(said[other], reading, self.metric, self.threshold) == "regression":
                    continue
                between = [said[each] for each in said if min(index, other) < each < max(index, other)]
                if not _harmless(reading, said[other], between):
                    yield index, (other, undone)
                    break

    def _apart(self, before: int, after: int) -> bool:
        if before in self.figures and after in self.figures:
            return differs(self.figures[before], self.figures[after], self.threshold.of(self.metric))
        return self.readings[before].status != self.readings[after].status

    def drowned(self, before: int, after: int) -> bool:
        """Not worth more runs: the two overlap, or they are near the usual noise and the rest do not side with them."""
        if not self.runs_needed(before, after):
            return True
        if before not in self.figures or after not in self.figures:
            return False
        if abs(self.figures[after] - self.figures[before]) >= 2 * self._typical_spread:
            return False
        levels = {index: self.readings[index].levels(self.metric) for index in self.figures}
        earlier = [level for index in levels if index <= before for level in levels[index]]
        return not clearance(earlier, [level for index in levels if index >= after for level in levels[index]])

    def runs_needed(self, before: int, after: int) -> int:
        return runs_needed(self.readings[before], self.readings[after], self.metric, self._compared)

    def compare(self, before: int, after: int) -> Comparison:
        return compare(self.readings[before], self.readings[after], self.metric, self.threshold, self._compared)

    def drifts(self) -> list[Pair]:
        """Rises and falls that reach the threshold only by adding up, with no jump inside them."""
        starts = {after for _, after in self.jumps}
        stretches: list[list[int]] = [[]]
        for index in self.figures:
            if index in starts:
                stretches.append([])
            stretches[-1].append(index)
        return [pair for stretch in stretches if stretch for pair in self._swings(stretch)]

    def _swings(self, stretch: Sequence[int]) -> Iterator[Pair]:
        """Each swing runs from the last candidate at one extreme to the first at the next."""
        figures = self.figures
        low = high = stretch[0]
        swing: Pair | None = None
        for index in stretch[1:]:
            low = index if figures[index] <= figures[low] else low
            high = index if figures[index] >= figures[high] else high
            if swing and (figures[index] - figures[swing[1]]) * (figures[swing[1]] - figures[swing[0]]) > 0:
                swing = (swing[0], index)
            elif self._apart(low, high):
                if swing:
                    yield swing
                swing = (min(low, high), index)
            else:
                continue
            low = high = index
        if swing:
            yield swing


def _harmless(reading: Reading, other: Reading, between: Sequence[Reading]) -> bool:
    """A swallowed error is not why ``reading`` is lower, if a candidate between them got as low without it."""
    if reading.work and other.work and shortfall(reading.work, other.work):
        return False
    return any(each.status == "ok" and not (each.short_of(other) or reading.short_of(each)) for each in between)


def tracks(readings: Mapping[int, Reading], metrics: Sequence[str], threshold: Threshold) -> list[Track]:
    """One for each metric, and one more where they would not show a candidate running out of memory."""
    # Most scripts take too few steps to have a ``per_step``, and that leaves nothing open.
    stepless = len(metrics) > 1 and not any(reading.values("per_step") for reading in readings.values())
    judged = [metric for metric in dict.fromkeys(metrics) if not (stepless and metric == "per_step")]
    found = [Track(metric, readings, threshold) for metric in judged]
    if "peak" not in metrics and any("oom" in (reading.status, *reading.others) for reading in readings.values()):
        found.append(Track("peak", readings, threshold, judged=False))
    return found
