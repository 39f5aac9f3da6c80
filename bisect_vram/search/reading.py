"""What the runs of one candidate gave, and whether two candidates differ."""

from __future__ import annotations

from collections.abc import Sequence
from statistics import median_low
from typing import Literal

from msgspec import Struct

from ..results.result import Measurement, Status, Threshold

#: A candidate is run at most this often, however noisy it is.
MAX_RUNS = 5
#: A change this many times the noise is believed after one repeat. A smaller one takes ``MAX_RUNS`` a side.
CLEAR_OF_NOISE = 50

Comparison = Literal["regression", "fix", "same", "noisy", "unknown"]


class Reading(Struct, frozen=True):
    """``samples`` holds the metrics of each run that ended in ``status``, and ``others`` how the rest ended."""

    status: Status
    samples: tuple[dict[str, int], ...] = ()
    others: tuple[Status, ...] = ()

    @classmethod
    def of(cls, runs: Sequence[Measurement]) -> Reading:
        """Gather the runs of one candidate. The first sets the status."""
        status = runs[0].status
        samples = tuple(run.metrics for run in runs if run.status == status)
        return cls(status, samples, tuple(run.status for run in runs if run.status != status))

    @property
    def runs(self) -> int:
        return len(self.samples) + len(self.others)

    @property
    def ran(self) -> bool:
        return self.status in ("ok", "oom")

    @property
    def fits_sometimes(self) -> bool:
        return {"ok", "oom"} <= {self.status, *self.others}

    def values(self, metric: str) -> list[int]:
        return [sample[metric] for sample in self.samples if metric in sample]

    def value(self, metric: str) -> int:
        """A middle figure that some run really gave, or 0. It is only a lower bound when the status is ``oom``."""
        return median_low(self.values(metric) or [0])

    def repeated(self, metric: str) -> bool:
        """A second run gave a figure for the metric too, or also ran out of memory."""
        return len(self.values(metric) if self.status == "ok" else self.samples) > 1

    def spread(self, metric: str) -> int:
        values = self.values(metric) if self.status == "ok" else []
        return max(values) - min(values) if values else 0

    def unsteady(self, metric: str, threshold: Threshold) -> bool:
        """Its own runs differ by as much as counts as a change."""
        values = self.values(metric) if self.status == "ok" else []
        return bool(values) and differs(min(values), max(values), threshold)


def differs(a: int, b: int, threshold: Threshold) -> bool:
    """The fraction is taken of the smaller figure, so that undoing a change is always a change."""
    return a != b and abs(a - b) >= max(threshold.bytes, threshold.fraction * min(abs(a), abs(b)))


def compare(a: Reading, b: Reading, metric: str, threshold: Threshold, *, noise: int = 0) -> Comparison:
    """What going from ``a`` to ``b`` does. ``noise`` is a spread seen in other runs of the same repro.

    More runs, up to ``MAX_RUNS`` a side, may settle a ``noisy`` answer. Running out of memory shows in ``peak`` alone.
    """
    if not (a.ran and b.ran):
        return "unknown"
    if metric == "peak" and (a.fits_sometimes or b.fits_sometimes):
        return "noisy"
    if "oom" in (a.status, b.status):
        if metric != "peak" or a.status == b.status:
            return "unknown"
        return "regression" if b.status == "oom" else "fix"
    before, after = a.values(metric), b.values(metric)
    if not (before and after):
        return "unknown"
    if not differs(a.value(metric), b.value(metric), threshold):
        return "noisy" if a.unsteady(metric, threshold) or b.unsteady(metric, threshold) else "same"
    clearance = max(min(after) - max(before), min(before) - max(after))
    spread = max(a.spread(metric), b.spread(metric))
    few_runs = min(len(before), len(after)) < MAX_RUNS
    if clearance < spread or (few_runs and clearance < CLEAR_OF_NOISE * max(spread, noise)):
        return "noisy"
    return "regression" if b.value(metric) > a.value(metric) else "fix"
