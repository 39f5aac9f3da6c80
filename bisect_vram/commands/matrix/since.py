"""``since``: cells that the baseline has no past for are held against an earlier version, so that old rises show."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ...investigate.evidence import Evidence
from ...investigate.range_runs import RangeRuns
from ...investigate.survey import is_standing_rise, survey
from ...results.labels import short
from ...results.matrix import Cell
from ...results.result import Note, Point
from ...session.trial import Trial
from ...support.processes import in_parallel
from .baseline import order
from .plan import GridPlan

_SEARCHES_AT_ONCE = 2  # Most steps of a bisection are one run, which leaves cores idle.


class Newcomer(NamedTuple):
    grid_plan: GridPlan
    cell: Cell
    trial: Trial
    point: Point


class Past(NamedTuple):
    grid_plan: GridPlan
    cell: Cell
    point: Point
    evidence: Evidence


def look_back(groups: Sequence[Sequence[Newcomer]], notes: list[Note]) -> list[Past]:
    """The cells of a group share their versions and requirements. Each gets its ``compared_with`` and ``baseline``."""
    searches = [(group, package) for group in groups for package in _axes_to_search(group[0])]
    sessions = [group[0].grid_plan.session for group, _ in searches]
    limits = [1 if session.options.jobs else session.workers_for([]) for session in sessions]
    found = in_parallel(lambda search: _search(*search), searches, min([_SEARCHES_AT_ONCE, *limits]))
    notes += [note for _, note in found]
    return [past for pasts, _ in found for past in pasts]


def _axes_to_search(one: Newcomer) -> list[str]:
    since, picks = one.grid_plan.since, one.cell.picks
    newest = [axis.package for axis in one.grid_plan.grid.axes if picks[axis.package] == axis.picks[-1]]
    return [package for package in newest if package in since and order(since[package], picks[package]) < 0]


def _search(group: Sequence[Newcomer], package: str) -> tuple[list[Past], Note]:
    first, picks = group[0].grid_plan, group[0].cell.picks
    session, start, end = first.session, first.since[package], picks[package]
    session.say(f"Looking back from {package} {end.name} to {start.name}.")
    candidates = session.candidates(package, f"{start.label}..{end.label}", first.workload.paths_in(package))
    pins = [pin for pin in first.pins(picks) if pin.package != package]
    # Each release is tried as a night of its own day would have tried it: it may not run beside today's packages.
    lines = [RangeRuns(session, one.trial.workload, candidates, one.trial.lock, pins, dated=True) for one in group]
    pasts, reached = [], 0
    for one, evidence in zip(group, survey(lines, is_standing_rise), strict=True):
        pasts.append(Past(one.grid_plan, one.cell, one.point, evidence))
        if len(ran := [point for point in evidence.points if point.ran]) > 1:
            reached += ran[0].label == candidates[0].title
            one.cell.compared_with = f"{package} {short(ran[0].label)}"
            one.cell.baseline = one.grid_plan.judged(ran[0].figures)
    what = f"Cells of {package} {end.name} that had no baseline, and could be compared with {start.name}"
    return pasts, Note("since", f"{what}: {reached:,} of {len(group):,}.")
