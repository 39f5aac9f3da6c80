"""The largest value that fits a card: which value to run next, and what the runs show.

The search takes memory to grow with the value, and a few more runs then check that. The peaks only suggest where to
look: an answer rests on the value that fitted and on the next one, which did not.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Literal, NamedTuple

#: Runs beyond those that plain bisection takes. They pay for guesses that turn out badly.
_SPARE_RUNS = 2
_MOST_FAILURES = 3


class Attempt(NamedTuple):
    outcome: Literal["fits", "too-large", "failed"]
    peak: int = 0  # for a value that is too large, the least that it needs
    reserved: int = 0


def most_runs(values: range) -> int:
    return len(values).bit_length() + _SPARE_RUNS


@dataclass(frozen=True)
class Largest:
    """``room`` is about the highest peak that fits. ``neighbour`` is the same search on the version next to this."""

    values: range
    room: int
    tried: Mapping[int, Attempt] = field(default_factory=dict)
    neighbour: Largest | None = None

    def above_gaps(self) -> Largest:
        """Where a value fits though a smaller one does not, the search starts afresh from it."""
        fitting = self._peaks("fits")
        gaps = [value for value in self._peaks("too-large") if value < max(fitting, default=value)]
        if not gaps:
            return self
        start = min(value for value in fitting if value > gaps[-1])
        tried = {value: attempt for value, attempt in self.tried.items() if value >= start}
        return Largest(range(start, self.values.stop), self.room, tried)

    def checks(self) -> list[int]:
        """Values that test a settled answer: half and three quarters of the way up to it, and twice the next value."""
        start, span = self.values.start, self.floor - self.values.start
        below = [start + span // 2, start + span * 3 // 4] if span > 0 else []
        unlike_any = [value for value in below if all(abs(value - other) > span // 16 for other in self.tried)]
        above = [min(2 * self.ceiling, self.values[-1])] if max(self.tried) < 2 * self.ceiling else []
        return sorted({*unlike_any, *above} - self.tried.keys())

    @property
    def ceiling(self) -> int:
        """The least value that is too large, or the one after the last."""
        return min(self._peaks("too-large"), default=self.values.stop)

    @property
    def floor(self) -> int:
        """The greatest value that fits, or the one before the first."""
        return max((value for value in self._peaks("fits") if value < self.ceiling), default=self.values.start - 1)

    @property
    def settled(self) -> bool:
        return self.floor + 1 == self.ceiling

    @property
    def failures(self) -> list[int]:
        """The values that failed for another reason than memory, where the answer lies."""
        return sorted(value for value in self._peaks("failed") if self.floor < value < self.ceiling)

    def next_value(self) -> int | None:
        """None when the search is settled, or cannot be."""
        left = most_runs(self.values) - len(self.tried)
        if not left or (len(self.failures) >= _MOST_FAILURES and self.failures[0] == self.floor + 1):
            return None
        gaps = [(low, high) for low, high in pairwise([self.floor, *self.failures, self.ceiling]) if high - low > 1]
        if not gaps:
            return None
        # One failure may be a quirk of its value, and the peaks say on which side the limit is. More suggest a wall.
        beyond = len(self.failures) == 1 and (self._extrapolated(self._sizes()) or 0) > self.failures[0]
        low, high = gaps[-1 if beyond else 0]
        # However this run ends, the runs that are left must be able to bisect what remains.
        reach = max(1 << (left - 1), (high - low + 1) // 2)
        return min(max(self._guess(low, high), low + 1, high - reach), high - 1, low + reach)

    def _peaks(self, outcome: str) -> dict[int, int]:
        return {value: attempt.peak for value, attempt in sorted(self.tried.items()) if attempt.outcome == outcome}

    def _sizes(self) -> dict[int, int]:
        """What each value that fits takes of the room: its reserved memory, since fragments fill a card too.

        Once two values have filled it, the allocator is evidently giving back its cache, and only peaks still grow.
        """
        peaks = self._peaks("fits")
        reserved = {value: max(peak, self.tried[value].reserved) for value, peak in peaks.items()}
        return peaks if sum(size > 0.97 * self.room for size in reserved.values()) > 1 else reserved

    def _guess(self, low: int, high: int) -> int:
        known, beside = self._peaks("fits"), self.neighbour._peaks("fits") if self.neighbour else {}
        if not self.tried:
            return self.neighbour.floor if self.neighbour else self.values.start
        if known.keys() == self.tried.keys() and low in beside and known.get(low, 0) >= 0.99 * beside[low]:
            return low + 1  # It takes no less than on the neighbour, where the next value was too large.
        known = self._sizes()
        if len(known) == 1:  # Small values are mostly weights, which versions agree on.
            known = dict(sorted((dict(list(beside.items())[:1]) | known).items()))
        estimate = self._extrapolated(known)
        if estimate is not None and high == self.values.stop:
            # Aim a little high: a value that is too large rules out all above it, which frees the runs for guessing.
            return estimate + estimate // 16 + 1
        if estimate is not None and estimate < high:
            return estimate
        if estimate is not None and estimate - high < (high - low) // 4:
            return max(high - 1 - high // 24, (low + high) // 2)  # A near miss, so the limit is just below.
        if self.neighbour or high - low < 16:
            return (low + high) // 2
        # Nothing is known of the scale. If memory were all in proportion, this much would still fit.
        safe = low * self.room // known[low] if known.get(low) else 0
        return max(math.isqrt(max(low, 1) * high), safe if safe < high or high == self.values.stop else 0)

    def _extrapolated(self, peaks: Mapping[int, int]) -> int | None:
        """Where the line through the two greatest values that fit meets the room."""
        if len(peaks) < 2:
            return None
        (near, lower), (far, higher) = list(peaks.items())[-2:]
        if higher <= lower:
            return self.values.stop if self.ceiling == self.values.stop else None
        return far + (self.room - higher) * (far - near) // (higher - lower)
