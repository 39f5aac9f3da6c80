"""Which of the differences between two environments move a metric, and which are cleared."""

from __future__ import annotations

from dataclasses import dataclass, field

from ..search.minimise import Changes, minimise
from .mixtures import GOOD, Mixtures

_MOST_CAUSES = 4


@dataclass(frozen=True)
class Group:
    """Changes that move ``metric`` when they are made on top of ``base``."""

    metric: str
    base: Changes
    changes: Changes
    needed: Changes  # The others could not be left out to see.
    confirmed: bool

    @property
    def culprits(self) -> Changes:
        return self.needed or self.changes


@dataclass
class Causes:
    groups: list[Group] = field(default_factory=list)
    cleared: Changes = frozenset()


def find_causes(mixtures: Mixtures, metric: str, direction: str) -> Causes:
    """One smallest set after another, until the rest do nothing, alone or on top of those."""
    causes, found = Causes(), GOOD
    base, top = GOOD, mixtures.bad
    while len(causes.groups) < _MOST_CAUSES:
        group = _smallest(mixtures, metric, direction, base, top)
        causes.groups.append(group)
        if not group.confirmed:
            break
        found |= group.changes
        others = mixtures.complete(mixtures.bad - found)
        alone = mixtures.compare(GOOD, others, metric) if others is not None and not others & found else "unknown"
        so_far = mixtures.complete(found)
        on_top = mixtures.compare(so_far, mixtures.bad, metric) if so_far is not None else "unknown"
        if alone == direction and others:
            base, top = GOOD, others
        elif on_top == direction and so_far:
            base, top = so_far, mixtures.bad
        else:
            if alone == "same" or on_top == "same":
                causes.cleared = mixtures.bad - found
            break
    return causes


def _smallest(mixtures: Mixtures, metric: str, direction: str, base: Changes, top: Changes) -> Group:
    def test(chosen: Changes) -> bool | None:
        outcome = mixtures.compare(base, base | chosen, metric)
        return None if outcome in ("noisy", "unknown") else outcome == direction

    def complete(chosen: Changes) -> Changes | None:
        whole = mixtures.complete(base | chosen)
        return whole - base if whole is not None and base <= whole <= top else None

    smallest = minimise([name for name in mixtures.moves if name in top - base], test, complete)
    confirmed = mixtures.compare(base, base | smallest.changes, metric, runs=2) == direction
    return Group(metric, base, smallest.changes, smallest.needed, confirmed)
