"""``since``: cells that the baseline has no past for are held against an earlier version, so that old rises show."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ...investigate.evidence import Evidence
from ...investigate.findings import settle
from ...investigate.range_runs import RangeRuns
from ...investigate.survey import close_in, is_standing_rise
from ...results.labels import short
from ...results.matrix import Cell
from ...results.result import Note, Point
from ...session.session import overlapping
from ...session.trial import Trial
from ...support.processes import in_parallel
from .baseline import order
from .plan import GridPlan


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
    lines = [_lines(group, package) for group, package in searches]
    every = [line for own in lines for line in own]
    in_parallel(lambda own: close_in(own, is_standing_rise), lines, overlapping(line.session for line in every))
    found = dict(zip(every, settle(every, is_standing_rise), strict=True))
    pasts = []
    for (group, package), own in zip(searches, lines, strict=True):
        compared = [Past(one.grid_plan, one.cell, one.point, found[line]) for one, line in zip(group, own, strict=True)]
        notes.append(_compare(compared, package, own[0].candidates[0].title))
        pasts += compared
    return pasts


def _axes_to_search(one: Newcomer) -> list[str]:
    since, picks = one.grid_plan.since, one.cell.picks
    newest = [axis.package for axis in one.grid_plan.grid.axes if picks[axis.package] == axis.picks[-1]]
    return [package for package in newest if package in since and order(since[package], picks[package]) < 0]


def _lines(group: Sequence[Newcomer], package: str) -> list[RangeRuns]:
    first, picks = group[0].grid_plan, group[0].cell.picks
    session, start, end = first.session, first.since[package], picks[package]
    session.say(f"Looking back from {package} {end.name} to {start.name}.")
    candidates = session.candidates(package, f"{start.label}..{end.label}", first.workload.paths_in(package))
    pins = [pin for pin in first.pins(picks) if pin.package != package]
    # Each release is tried as a night of its own day would have tried it: it may not run beside today's packages.
    return [RangeRuns(session, one.trial.workload, candidates, one.trial.lock, pins, dated=True) for one in group]


def _compare(pasts: Sequence[Past], package: str, oldest: str) -> Note:
    """Hold each cell against the earliest version that ran, and say how many reached the ``oldest``."""
    reached = 0
    for past in pasts:
        if len(ran := [point for point in past.evidence.points if point.ran]) > 1:
            reached += ran[0].label == oldest
            past.cell.compared_with = f"{package} {short(ran[0].label)}"
            past.cell.baseline = past.grid_plan.judged(ran[0].figures)
    start, end = pasts[0].grid_plan.since[package], pasts[0].cell.picks[package]
    what = f"Cells of {package} {end.name} that had no baseline, and could be compared with {start.name}"
    return Note("since", f"{what}: {reached:,} of {len(pasts):,}.")
