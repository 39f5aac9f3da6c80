"""What a survey's changes come to: those at one boundary with one cause are one finding."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterable

from .cause import Cause
from .matrix import Sample
from .result import Change, Point, Result, Scan

SCENARIO = "survey:"  # begins the name of each of the survey's repros
#: A survey has an answer once this share of the scenarios that the releases have gave a verdict.
_ENOUGH = 0.9
_FAMILY_FILE = re.compile(r"(\w+)/models/(\w+)/\w+\.py")


def is_scenario(repro: str) -> bool:
    return repro.startswith(SCENARIO)


def boundary_of(change: Change) -> tuple[str, str, str, str]:
    return change.package, change.before, change.after, change.direction


def finding_of(change: Change) -> Hashable:
    """Equal for the changes of one finding. Where no cause was looked for, the boundary alone decides."""
    boundary = boundary_of(change)
    if not is_scenario(change.repro):
        return boundary, change.repro, change.metric
    if change.cause is None:
        return boundary, change.attribution
    return boundary, change.attribution, place_of(change.cause) or change.repro


def place_of(cause: Cause) -> tuple[str, str] | None:
    """What holds the difference, or else the code that allocates most of it."""
    if holders := cause.growing or cause.holders:
        link = holders[0].chain[holders[0].telling] if holders[0].chain else None
        file, name = link and link.file or "", holders[0].name
    elif cause.sites:
        file, name = cause.sites[0].file or "", cause.sites[0].function
    else:
        return None
    # transformers keeps a copy of shared code in each family's file: LlamaMLP and MistralMLP are one place.
    if copied := _FAMILY_FILE.fullmatch(file):
        return copied[1], name.lower().replace("_", "").replace(copied[2].replace("_", ""), "")
    # Which function of a rewritten file gains most depends on the shapes, so the file stands for them all.
    return file, name if holders or not file else ""


def findings(changes: Iterable[Change]) -> list[list[Change]]:
    """Rises before fixes, and the largest first, both among findings and within each."""
    grouped: dict[Hashable, list[Change]] = {}
    for change in sorted(changes, key=rank):
        grouped.setdefault(finding_of(change), []).append(change)
    return list(grouped.values())


def rank(change: Change) -> tuple[bool, bool, int, str]:
    size = abs(change.after_bytes - change.before_bytes)
    return change.direction != "regression", change.lower_bound is None, -size, change.repro


def samples_of(scan: Scan, points: Iterable[Point]) -> list[Sample]:
    """The candidates that were tried, oldest first."""
    tried = {point.label: point for point in points if point.repro == scan.repro}
    samples, passed_over = [], list[str]()
    for label in scan.candidates:
        if point := tried.get(label):
            date = point.date or (point.commit.date if point.commit else "")
            figures = {metric: size for metric, size in point.figures.items() if metric in scan.metrics}
            samples.append(Sample(label=label, date=date, state=point.status, metrics=figures, passed_over=passed_over))
        passed_over = [] if point else [*passed_over, label]
    return samples


def deciding_scans(result: Result) -> list[Scan]:
    """The scans on which the exit code rests.

    An absent scenario is never among them. Nor are a few that already fail on the first version, for a reason of
    their own: a run that was disturbed excuses nothing.
    """
    scans = [scan for scan in result.scans if scan.outcome != "absent"]
    tried = {(point.repro, point.label): point for point in result.points}

    def excused(scan: Scan) -> bool:
        ends = [point for end in (0, -1) if (point := tried.get((scan.repro, scan.candidates[end])))]
        failed_before = ends and not ends[0].ran and not any(point.disturbed for point in ends)
        return is_scenario(scan.repro) and scan.outcome == "no-answer" and bool(failed_before)

    kept = [scan for scan in scans if not (scan.candidates and excused(scan))]
    return kept if len(kept) >= _ENOUGH * len(scans) else scans
