"""The smallest set of changes that has an effect. Pure: all that it learns comes from the two functions given."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Generic, TypeVar

T = TypeVar("T", bound=Hashable)
#: Whether a set has the effect, or None if it cannot be measured.
Test = Callable[[frozenset[T]], bool | None]
#: A set together with the changes that cannot be left out of it, or None if no environment holds it.
Complete = Callable[[frozenset[T]], frozenset[T] | None]


@dataclass(frozen=True)
class Smallest(Generic[T]):
    changes: frozenset[T]  # Together they have the effect.
    #: Without any one of these, the effect was seen to go. The other changes could not be left out.
    needed: frozenset[T]


def minimise(changes: Sequence[T], test: Test[T], complete: Complete[T] = lambda changes: changes) -> Smallest[T]:
    """``changes``, the likeliest first, must have the effect together, and the empty set must lack it.

    A set is only ever given up for a smaller one that was seen to have the effect, so a mixture that cannot be
    measured may make the answer larger, but never wrong. One change at place ``k`` takes about ``2 log k`` tests.
    """
    everything, nothing = frozenset(changes), frozenset[T]()
    complete = cache(complete)
    seen: dict[frozenset[T] | None, bool | None] = {everything: True, nothing: False, None: None}

    def whole(chosen: frozenset[T]) -> frozenset[T] | None:
        return chosen if chosen in (everything, nothing) else complete(chosen)

    def effect(chosen: frozenset[T]) -> bool | None:
        tried = whole(chosen)
        if tried is not None and tried not in seen:
            seen[tried] = test(tried)
        return seen[tried]

    kept, rest = nothing, list(changes)
    while rest and not effect(kept):
        count = _shortest_prefix(kept, rest, effect)
        kept, rest = kept | {rest[count - 1]}, rest[: count - 1]

    current = whole(kept) or everything
    while True:
        ordered = [change for change in changes if change in current]
        smaller = [*(current - {change} for change in reversed(ordered)), *(frozenset([change]) for change in ordered)]
        better = next((each for each in map(whole, smaller) if each and each < current and effect(each)), None)
        if better is None:
            break
        current = better
    needed = (change for change in current if whole(current - {change}) == current - {change})
    return Smallest(current, frozenset(change for change in needed if effect(current - {change}) is False))


def _shortest_prefix(kept: frozenset[T], rest: Sequence[T], effect: Test[T]) -> int:
    """How many of ``rest`` it takes, beside ``kept``. All of them are known to be enough."""
    low, high = 0, len(rest)
    while high - low > 1:
        count = min(max(1, 2 * low), (low + high) // 2)
        if effect(kept | frozenset(rest[:count])):
            high = count
        else:
            low = count
    return high
