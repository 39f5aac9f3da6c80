"""What ``fit`` varied, and the largest value that fits on each version."""

from __future__ import annotations

from typing import Literal

from msgspec import Struct


class Vary(Struct, kw_only=True, frozen=True):
    name: str
    low: int
    high: int
    package: str | None = None  # of which each fit's label is a version

    @property
    def values(self) -> range:
        return range(self.low, self.high + 1)


class Fit(Struct, kw_only=True):
    label: str  # the version, or the repro's name where there is one environment
    #: ``limit``: the next value up ran out of memory. ``all``: the last value fits. ``none``: the first does not.
    #: None of them speaks of values that were not run.
    #: ``no-answer``: runs failed for another reason.
    outcome: Literal["limit", "all", "none", "no-answer"]
    largest: int | None = None  # None if nothing fits, or there is no answer
    peak: int | None = None  # at ``largest``
    spare: int | None = None  # the card's memory that neither the allocator nor the context took, at ``largest``
    needed: int | None = None  # the least that the first value too large needs
    runs: int = 0
    reason: str | None = None  # why there is no answer, or a doubt about the one that is given
