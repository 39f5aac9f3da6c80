"""What each optimizer step adds to memory once it has settled. Pure functions of the readings at the steps."""

from __future__ import annotations

import math
from collections import Counter
from itertools import combinations
from typing import Sequence

FEWEST_STEPS = 4
_LONGEST_PERIOD = 200
_MOST_POINTS = 120  # compared in pairs
_SMALLEST_BLOCK = 512
_CLEAR_TREND = 3.3  # standard deviations: chance gives that once in 2,000 runs


def per_step(allocated: Sequence[int], blocks: Sequence[int]) -> int | None:
    """``blocks`` counts the live allocations, which a leak adds to and a longer batch does not."""
    if len(allocated) < FEWEST_STEPS:
        return None
    rate = _orderly(allocated)
    if rate is None:
        new_blocks = _orderly(blocks)
        if new_blocks == 0 and blocks[-1] > blocks[1]:
            return 0  # Something filled up, and is full.
        rate = _beneath_noise(allocated, new_blocks or 0)
    return max(0, round(rate))


def _orderly(series: Sequence[int]) -> float | None:
    """The rate of a series whose second half repeats itself or never falls."""
    start = min(len(series) // 2, len(series) - 3)
    if series[-1] in series[1 : start + 1] and _rises(series[start:]):
        return 0  # It is level, or climbing a tooth of a saw that it has climbed before.
    for period in range(1, min(_LONGEST_PERIOD, (len(series) - 1) // 3) + 1):
        gain = series[-1] - series[-1 - period]
        first = min(start, len(series) - 1 - 2 * period)
        if all(series[i + period] - series[i] == gain for i in range(first, len(series) - period)):
            return max(0, gain / period)
    return _staircase(series, start) if _rises(series[start:]) else None


def _rises(series: Sequence[int]) -> bool:
    return all(before <= after for before, after in zip(series, series[1:]))


def _staircase(series: Sequence[int], start: int) -> float:
    """A leak has risen at least three times, and the rest since its last rise is no longer than its usual ones."""
    rises = [i for i in range(2, len(series)) if series[i] > series[i - 1]]
    if len(rises) < 3:
        return 0
    gaps = [after - before for before, after in zip(rises, rises[1:])]
    rest = len(series) - 1 - rises[-1]
    if rest > 2 * (max(gaps) - 1):
        return 0
    first = min(len(rises) - 3, sum(i <= start for i in rises))
    gains = sorted(series[i] - series[i - 1] for i in rises[first + 1 :])
    if gains[-1] > 4 * gains[-2]:  # A single jump is no part of the rate.
        gains[-1] = gains[-2]
    return sum(gains) / (rises[-1] - rises[first])


def _beneath_noise(series: Sequence[int], new_blocks: float) -> float:
    """For memory that goes up and down, as it does with batches of varying length."""
    settled = _lows(series, max(1, len(series) // 4))
    if new_blocks:
        # Any two steps whose batches had one length differ by the leak alone, so their slopes agree exactly.
        counts = Counter(slope for slope in _slopes(settled) if slope >= _SMALLEST_BLOCK * new_blocks).most_common(2)
        if counts and counts[0][1] >= 3 and (len(counts) == 1 or counts[0][1] >= 2 * counts[1][1]):
            return counts[0][0]
    slopes = _slopes(settled)
    middle, count = slopes[len(slopes) // 2], len(settled)
    agreement = sum((slope > 0) - (slope < 0) for slope in slopes)
    trend = agreement / math.sqrt(count * (count - 1) * (2 * count + 5) / 18)  # Mann and Kendall's test
    if new_blocks:
        return max(middle if trend > _CLEAR_TREND / 2 else 0, _SMALLEST_BLOCK * new_blocks)
    # A leak lifts the lows to the end, where a saw comes back down and a plateau levels off.
    third = count // 3
    lows = [
        min(value for _, value in part) for part in (settled[:third], settled[third:-third], settled[-third:]) if part
    ]
    lasting = all(after - before > middle * (len(series) // 4) / 2 for before, after in zip(lows, lows[1:]))
    return middle if trend > _CLEAR_TREND and lasting else 0


def _lows(series: Sequence[int], start: int) -> list[tuple[int, int]]:
    """Steps and their readings from ``start`` on. A long run gives the lowest of each stretch."""
    width = math.ceil((len(series) - start) / _MOST_POINTS)
    stretches = (range(first, min(first + width, len(series))) for first in range(start, len(series), width))
    return [(step, series[step]) for step in (min(stretch, key=series.__getitem__) for stretch in stretches)]


def _slopes(points: list[tuple[int, int]]) -> list[float]:
    return sorted((b[1] - a[1]) / (b[0] - a[0]) for a, b in combinations(points, 2))
