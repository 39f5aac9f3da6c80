"""Searching the versions that no night has measured, where a fall can hide a rise.

From 1,000 MiB to 300 and then to 600, the ends show only a fall, and yet the last version is a regression.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from ...experiment.trial import Trial
from ...investigate.evidence import Evidence
from ...investigate.range_runs import RangeRuns
from ...results.findings import samples_of
from ...results.labels import short
from ...results.matrix import Cell, Pick, Sample
from ...results.result import Note, Point
from ...support.errors import InputError
from ...survey.findings import confirm_findings
from ...survey.search import SURVEYS_AT_ONCE, is_standing_rise, locate_steps, may_have_risen
from .plan import GridPlan

#: How many releases of a stretch are measured even if its ends are level. The survey has many more cells to run.
_RELEASES, _RELEASES_IN_A_SURVEY = 64, 5


class Stretch(NamedTuple):
    """The versions of ``package`` from ``start`` to the one in a cell that ran tonight."""

    grid_plan: GridPlan
    cell: Cell
    trial: Trial
    point: Point
    package: str
    start: Pick
    first_night: bool  # ``start`` comes from the file's ``since``, and not from the baseline
    level: bool  # the two ends are known to take the same memory


def look_back(stretches: Sequence[Stretch], notes: list[Note]) -> list[tuple[Stretch, Evidence]]:
    """The evidence has the rises that still stand. A cell that could not be judged gets its ``unseen``."""
    alike: dict[Hashable, list[Stretch]] = {}
    for one in stretches:
        key = one.grid_plan.environment_of(one.cell), one.package, one.start, one.first_night, one.level
        alike.setdefault(key, []).append(one)
    searches = [(group, ranges) for group in alike.values() if (ranges := _ranges(group))]
    every = [range_ for _, ranges in searches for range_ in ranges]
    if every:
        most = SURVEYS_AT_ONCE if any(range_.workload.project for range_ in every) else 0
        every[0].experiment.each(_search, [ranges for _, ranges in searches], most)
    evidence = dict(zip(every, confirm_findings(every, is_standing_rise), strict=True))
    found = []
    for group, ranges in searches:
        own = [(one, evidence[range_]) for one, range_ in zip(group, ranges, strict=True)]
        for (one, seen), range_ in zip(own, ranges, strict=True):
            one.cell.unseen = one.cell.unseen or _doubt(one, seen, range_)
            one.cell.looked_back[one.package] = _samples(seen, range_)
        notes += [_compare(own, ranges[0].candidates[0].title)] if group[0].first_night else []
        notes += _not_tried(own)
        found += own
    return found


def _ranges(group: Sequence[Stretch]) -> list[RangeRuns]:
    """One for each of the group, or none if there is nothing to search."""
    first, package = group[0], group[0].package
    grid_plan, experiment, start, end = (
        first.grid_plan,
        first.grid_plan.experiment,
        first.start,
        first.cell.picks[package],
    )
    if first.level and (start.commit or end.commit):
        return []  # What came and went between two heads of a branch reached no release.
    try:
        candidates = experiment.candidates(package, f"{start.label}..{end.label}", grid_plan.workload.paths_in(package))
    except InputError as error:  # The baseline's version was deleted, or its branch rewritten.
        if first.first_night:
            raise
        experiment.note(
            Note("not-narrowed", f"The versions of {package} since the baseline were not searched: {error}")
        )
        return []
    if first.level and len(candidates) <= 2:
        return []
    experiment.say(f"Looking back from {package} {end.name} to {start.name}.")
    pins = [pin for pin in grid_plan.pins(first.cell.picks) if pin.package != package]
    # An old release is tried as a night of its own day would have tried it: it may not run beside today's packages.
    return [
        RangeRuns(experiment, one.trial.workload, candidates, one.trial.lock, pins, dated=one.first_night)
        for one in group
    ]


def _search(ranges: Sequence[RangeRuns]) -> None:
    releases = _RELEASES_IN_A_SURVEY if ranges[0].workload.project else _RELEASES
    samples = 2 if any(candidate.commit for candidate in ranges[0].candidates) else releases
    locate_steps(ranges, samples, for_rises=True)


def _samples(evidence: Evidence, range_: RangeRuns) -> list[Sample]:
    readings = {range_.candidates[index].title: reading for index, reading in range_.readings().items()}
    unsure = {label for label, each in readings.items() if each.runs == 1 and each.may_vary(*range_.workload.metrics)}
    return [replace(each, unsure=each.label in unsure) for each in samples_of(evidence.scans[0], evidence.points)]


def _doubt(one: Stretch, evidence: Evidence, range_: RangeRuns) -> str | None:
    scan = evidence.scans[0]
    tonight = next(point for point in evidence.points if point.label == scan.candidates[-1])
    if not tonight.ran:  # It did less work than an earlier version, or failed when it was run again.
        return tonight.reason
    if disturbed := [point for point in evidence.points if point.disturbed]:
        return f"the run of {one.package} {short(disturbed[0].label)} was disturbed: {disturbed[0].reason}"
    if scan.outcome == "inconclusive" and may_have_risen(range_):
        return scan.reason
    if one.first_night and not one.trial.workload.project and sum(point.ran for point in evidence.points) < 2:
        first = evidence.points[0]
        return f"no earlier {one.package} ran, back to {short(first.label)}: {first.reason}"
    return None


def _compare(found: Sequence[tuple[Stretch, Evidence]], oldest: str) -> Note:
    """Hold each cell against the earliest version that ran, and say how many reached the ``oldest``."""
    reached = 0
    for one, evidence in found:
        if len(ran := [point for point in evidence.points if point.ran]) > 1:
            reached += ran[0].label == oldest
            one.cell.compared_with = f"{one.package} {short(ran[0].label)}"
            one.cell.baseline = one.grid_plan.judged(ran[0].figures)
    first = found[0][0]
    end = f"{first.package} {first.cell.picks[first.package].name}"
    what = f"Scripts that have no baseline on {end}, and could be compared with {first.start.name}"
    return Note("since", f"{what}: {reached:,} of {len(found):,}.")


def _not_tried(found: Sequence[tuple[Stretch, Evidence]]) -> list[Note]:
    first, scans = found[0][0], [evidence.scans[0] for _, evidence in found]
    versions, skipped = len(scans[0].candidates), max(len(scan.not_looked_at) for scan in scans)
    span = f"{first.package} from {first.start.name} to {first.cell.picks[first.package].name}"
    message = f"Of the {versions:,} versions of {span}, at least {versions - skipped:,} were tried for each script."
    return [Note("sampled", message)] if skipped else []
