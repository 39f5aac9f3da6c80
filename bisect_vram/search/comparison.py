"""Whether two candidates differ, and how many runs it takes to believe it."""

from __future__ import annotations

import math
from collections.abc import Collection
from typing import Literal

from ..results.result import Threshold
from .reading import Reading, differs

#: A difference this many times any scatter that was seen is believed after one repeat.
CLEAR_OF_NOISE = 50
#: Runs a side otherwise. Two sides that are really alike keep apart for that long less than once in 100.
NOISY_RUNS = 5
#: Runs a side when a third candidate scatters by as much as the difference, so that chance has many pairs to try.
MAX_RUNS = 8

Comparison = Literal["regression", "fix", "same", "noisy", "unknown"]


def compare(a: Reading, b: Reading, metric: str, threshold: Threshold, others: Collection[Reading] = ()) -> Comparison:
    """What going from ``a`` to ``b`` does. ``others`` are further candidates, which show how noisy the repro is.

    Sides whose runs overlap are ``noisy`` for good, and sides that keep apart only until ``runs_needed``.
    """
    direction = seems(a, b, metric, threshold)
    if direction is None or (direction != "regression" and b.short_of(a)) or (direction != "fix" and a.short_of(b)):
        return "unknown"
    if direction == "same":
        return "noisy" if a.unsteady(metric, threshold) or b.unsteady(metric, threshold) else "same"
    runs = min(len(a.levels(metric)), len(b.levels(metric)))
    return direction if 0 < runs_needed(a, b, metric, others) <= runs else "noisy"


def seems(a: Reading, b: Reading, metric: str, threshold: Threshold) -> Literal["regression", "fix", "same"] | None:
    """By the middle figures alone, or None if there are none to compare."""
    if not (a.levels(metric) and b.levels(metric)) or a.status == b.status == "oom":
        return None
    before, after = (math.inf if side.status == "oom" else side.value(metric) for side in (a, b))
    return "same" if not differs(before, after, threshold.of(metric)) else "regression" if after > before else "fix"


def runs_needed(a: Reading, b: Reading, metric: str, others: Collection[Reading] = ()) -> int:
    """On each side, for the two to count as apart. It is 0 once their runs overlap, since no more can help."""
    gap = clearance(a.levels(metric), b.levels(metric))
    if not gap:
        return 0
    elsewhere = max((other.spread(metric) for other in others if other is not a and other is not b), default=0)
    if elsewhere >= gap:
        return MAX_RUNS
    clear = gap >= CLEAR_OF_NOISE * max(a.spread(metric), b.spread(metric), elsewhere)
    return 1 if clear and not (a.may_vary(metric) or b.may_vary(metric)) else NOISY_RUNS


def clearance(one: Collection[float], other: Collection[float]) -> float:
    """The gap between two sets of figures, or 0 if they overlap."""
    if not (one and other):
        return 0
    low, high = sorted((one, other), key=min)
    return min(high) - max(low) if min(high) > max(low) else 0
