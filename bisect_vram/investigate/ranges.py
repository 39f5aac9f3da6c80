"""One range from end to end: find its changes, narrow them to commits, and explain them."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from .backwards import reach_back
from .cause import find_causes_of
from .changes import find_changes
from .commits import narrow_to_commit
from .confirm import note_widened, other_metrics
from .evidence import Evidence
from .range_runs import RangeRuns
from .suites import search_suite


def bisect(
    range_: RangeRuns,
    metrics: Sequence[str],
    *,
    exhaustive: bool = False,
    commits: bool = False,
    backwards: bool = False,
) -> Evidence:
    if backwards and not exhaustive:
        start = reach_back(range_, metrics)
        range_ = range_.over(range_.candidates[start:])
    by_test = range_.workload.is_suite and range_.workload.open_ended
    if by_test and (of_suite := search_suite(range_, exhaustive, partial(bisect, commits=commits))):
        return of_suite
    found = find_changes(range_, metrics, exhaustive)
    if found.scans[0].outcome == "unchanged":
        found = _widened(range_, metrics, exhaustive) or found
    if commits and not range_.candidates[0].commit:
        for change in list(found.changes):
            narrow_to_commit(range_, found, change)
    _explain(range_, found)
    return found


def _widened(range_: RangeRuns, metrics: Sequence[str], exhaustive: bool) -> Evidence | None:
    """The search again with the other metrics that seem to have moved, if one really has."""
    others = other_metrics(range_.experiment, range_.workload, range_.readings())
    if not others or not (found := find_changes(range_, [*metrics, *others], exhaustive)).changes:
        return None
    note_widened(range_.experiment, range_.workload, list(dict.fromkeys(change.metric for change in found.changes)))
    return found


def _explain(range_: RangeRuns, found: Evidence) -> None:
    """A release pair that was narrowed shares the cause of its commit."""
    narrowed = {(change.within, change.metric): change for change in found.changes if change.within}
    outer = [(change, narrowed.get(((change.before, change.after), change.metric))) for change in found.changes]
    own = [change for change, inner in outer if not inner]
    find_causes_of(range_.experiment, [(each, found.trials[each.before], found.trials[each.after]) for each in own])
    for change, inner in outer:
        if inner:
            change.cause = inner.cause
