"""The smallest set of changes that has an effect. Pure: all that it learns comes from the two functions given."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

Changes = frozenset[str]
#: Whether a set has the effect, or None if it cannot be measured.
Test = Callable[[Changes], bool | None]
#: A set together with the changes that cannot be left out of it, or None if no environment holds it.
Complete = Callable[[Changes], Changes | None]


@dataclass(frozen=True)
class Smallest:
    changes: Changes  # Together they have the effect.
    needed: Changes  # Without any one of these, the effect was seen to go. The others could not be left out to see.


def minimise(changes: Sequence[str], test: Test, complete: Complete = lambda changes: changes) -> Smallest:
    """``changes``, the likeliest first, must have the effect together, and none of them must not.

    A set is only ever given up for a smaller one that was seen to have the effect, so a mixture that cannot be
    measured may make the answer larger, but never wrong. One change at place ``k`` takes about ``2 log k`` tests.
    """
    everything, nothing = frozenset(changes), frozenset[str]()
    complete = cache(complete)
    seen: dict[Changes | None, bool | None] = {everything: True, nothing: False, None: None}

    def whole(chosen: Changes) -> Changes | None:
        return chosen if chosen in (everything, nothing) else complete(chosen)

    def effect(chosen: Changes) -> bool | None:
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


def _shortest_prefix(kept: Changes, rest: Sequence[str], effect: Test) -> int:
    """How many of ``rest`` it takes, beside ``kept``. All of them are known to be enough."""
    low, high = 0, len(rest)
    while high - low > 1:
        count = min(max(1, 2 * low), (low + high) // 2)
        if effect(kept | frozenset(rest[:count])):
            high = count
        else:
            low = count
    return high
