"""One metric along the candidates: where it moves, and which moves stand clear of its noise."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from statistics import median_low

from ..results.result import Threshold
from .reading import Comparison, Reading, compare, differs

Pair = tuple[int, int]


class Track:
    """When ``judged`` is false the figures are ignored, and only running out of memory counts."""

    def __init__(self, metric: str, readings: Mapping[int, Reading], threshold: Threshold, judged: bool = True) -> None:
        self.metric, self.readings, self.threshold, self.judged = metric, readings, threshold, judged
        #: The candidates that say something about this metric, in order.
        self.usable = sorted(index for index, reading in readings.items() if self._says(reading))
        numeric = [index for index in self.usable if judged and readings[index].status == "ok"]
        self.figures = {index: readings[index].value(metric) for index in numeric}
        self.unsteady = [index for index in numeric if readings[index].unsteady(metric, threshold)]
        #: One for each candidate that was run more than once.
        self.spreads = [readings[i].spread(metric) for i in numeric if len(readings[i].values(metric)) > 1]
        self._typical_spread = median_low(self.spreads or [0])
        self._widest_spread = max(self.spreads, default=0)
        #: Neighbours among the usable candidates that seem to differ.
        self.jumps = [pair for pair in pairwise(self.usable) if self._apart(*pair)]

    def _says(self, reading: Reading) -> bool:
        if reading.status == "oom":
            return self.metric == "peak"
        return reading.status == "ok" and (not self.judged or bool(reading.values(self.metric)))

    def _apart(self, before: int, after: int) -> bool:
        if before in self.figures and after in self.figures:
            return differs(self.figures[before], self.figures[after], self.threshold)
        return self.readings[before].status != self.readings[after].status

    def drowned(self, before: int, after: int) -> bool:
        """The difference is so near the usual noise that no number of runs would settle it."""
        if before not in self.figures or after not in self.figures:
            return False
        return abs(self.figures[after] - self.figures[before]) < 2 * self._typical_spread

    def compare(self, before: int, after: int) -> Comparison:
        if self.drowned(before, after):
            return "noisy"
        a, b = self.readings[before], self.readings[after]
        return compare(a, b, self.metric, self.threshold, noise=self._widest_spread)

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


def tracks(readings: Mapping[int, Reading], metrics: Sequence[str], threshold: Threshold) -> list[Track]:
    """One for each metric, and one more where they would not show a candidate running out of memory."""
    found = [Track(metric, readings, threshold) for metric in dict.fromkeys(metrics)]
    if "peak" not in metrics and any("oom" in (reading.status, *reading.others) for reading in readings.values()):
        found.append(Track("peak", readings, threshold, judged=False))
    return found
