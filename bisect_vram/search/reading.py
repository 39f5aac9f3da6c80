"""What the runs of one candidate gave."""

from __future__ import annotations

import math
from collections.abc import Sequence
from statistics import median_low

from msgspec import Struct

from ..results.result import Measurement, Status, Threshold
from ..results.work import Work
from .work import shortfall, swallowed


class Reading(Struct, frozen=True):
    """``samples`` holds the figures of each run that ended in ``status``, and ``others`` how the rest ended."""

    status: Status
    samples: tuple[dict[str, int], ...] = ()
    others: tuple[Status, ...] = ()
    work: Work | None = None
    random: bool = False  # its runs drew on randomness that no seed of ours fixes
    seconds: float = 0.0  # that its first run took
    timed: tuple[Work, ...] = ()  # of the runs in which timing may have decided a figure

    @classmethod
    def of(cls, runs: Sequence[Measurement]) -> Reading:
        """The first run sets the status, except that a candidate that fits the card in some runs has figures."""
        statuses = [run.status for run in runs]
        status = "ok" if statuses[0] == "oom" and "ok" in statuses else statuses[0]
        own = [run for run in runs if run.status == status]
        works = [run.work for run in own if run.work]
        random = any(work.unseeded or work.seeds != works[0].seeds for work in works)
        others = tuple(other for other in statuses if other != status)
        timed = tuple(work for work in works if work.timing)
        return cls(status, tuple(run.figures for run in own), others, own[0].work, random, runs[0].seconds, timed)

    def may_vary(self, *metrics: str) -> bool:
        """Whether chance or timing may have decided one of these figures."""
        given = [metric for metric in metrics if self.levels(metric)]
        return self.random or any(metric not in work.steady for work in self.timed for metric in given)

    @property
    def runs(self) -> int:
        return len(self.samples) + len(self.others)

    @property
    def ran(self) -> bool:
        return self.status in ("ok", "oom")

    @property
    def fits_sometimes(self) -> bool:
        return self.status == "ok" and "oom" in self.others

    def values(self, metric: str) -> list[int]:
        return [sample[metric] for sample in self.samples if metric in sample]

    def value(self, metric: str) -> int:
        """A middle figure that some run really gave, or 0. It is only a lower bound when the status is ``oom``."""
        return median_low(self.values(metric) or [0])

    def levels(self, metric: str) -> list[float]:
        """One for each run that says something of the metric. Running out of memory is an infinite peak."""
        out_of_memory = len(self.samples) if self.status == "oom" else self.others.count("oom")
        figures = self.values(metric) if self.status == "ok" else []
        return [*figures, *[math.inf] * out_of_memory * (metric == "peak")] if self.ran else []

    def repeated(self, metric: str) -> bool:
        return len(self.levels(metric)) > 1

    def spread(self, metric: str) -> float:
        levels = set(self.levels(metric))
        return max(levels) - min(levels) if len(levels) > 1 else 0

    def unsteady(self, metric: str, threshold: Threshold) -> bool:
        """Its own runs differ by as much as counts as a change."""
        levels = self.levels(metric)
        return bool(levels) and differs(min(levels), max(levels), threshold.of(metric))

    def short_of(self, other: Reading) -> str | None:
        """The work that it left undone and ``other`` did. Running out of memory is a result, and no shortfall."""
        if self.status != "ok" or not (self.work and other.work) or self.work == other.work:
            return None
        if undone := shortfall(self.work, other.work):
            return undone
        return swallowed(self.work, other.work, self._saved_against(other), other.status == "oom")

    def _saved_against(self, other: Reading) -> int:
        """The least of the clear falls from ``other`` to this one, or 0 if there is none."""
        metrics = [metric for metric in self.samples[0] if not metric.startswith(("cached@", "process"))]
        pairs = [(metric, other.value(metric), self.value(metric)) for metric in metrics]
        return min((a - b for metric, a, b in pairs if a > b and differs(a, b, Threshold().of(metric))), default=0)


def differs(a: float, b: float, threshold: Threshold) -> bool:
    return threshold.is_reached(a, b)
