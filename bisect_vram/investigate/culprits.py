"""Which of the differences between two sides move a metric, and which are cleared."""

from __future__ import annotations

from dataclasses import dataclass, field

from ..search import Step
from ..search.minimise import minimise
from .mixture_runs import GOOD, Changes, MixtureRuns

_MOST_CAUSES = 4


@dataclass(frozen=True)
class Group:
    """Changes that move ``metric`` when they are made on top of ``base``."""

    metric: str
    base: Changes
    changes: Changes
    needed: Changes  # Each was seen to be needed. The other changes could not be left out, so nobody knows.
    step: Step | None  # None if the difference did not hold when the runs were repeated

    @property
    def culprits(self) -> Changes:
        return self.needed or self.changes


@dataclass
class Causes:
    groups: list[Group] = field(default_factory=list)
    cleared: Changes = frozenset()


def find_causes(mixtures: MixtureRuns, metric: str, direction: str) -> Causes:
    """Finds one smallest set after another, until the other differences do nothing, alone or on top of those sets."""
    causes, found = Causes(), GOOD
    base, top = GOOD, mixtures.bad
    while len(causes.groups) < _MOST_CAUSES:
        group = _smallest(mixtures, metric, direction, base, top)
        causes.groups.append(group)
        if not group.step:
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


def _smallest(mixtures: MixtureRuns, metric: str, direction: str, base: Changes, top: Changes) -> Group:
    def test(chosen: Changes) -> bool | None:
        outcome = mixtures.compare(base, base | chosen, metric)
        return None if outcome in ("noisy", "unknown") else outcome == direction

    def complete(chosen: Changes) -> Changes | None:
        whole = mixtures.complete(base | chosen)
        return whole - base if whole is not None and base <= whole <= top else None

    smallest = minimise([name for name in mixtures.moves if name in top - base], test, complete)
    steps = mixtures.confirm(base, base | smallest.changes, metric).steps
    step = next((step for step in steps if (step.metric, step.direction) == (metric, direction)), None)
    return Group(metric, base, smallest.changes, smallest.needed, step)
