"""Regressions from night to night: new once, then open until they are fixed or accepted."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from typing import Any, NamedTuple

from msgspec.structs import replace

from ...results.findings import finding_of, is_scenario, rank
from ...results.labels import is_commit, short
from ...results.matrix import Cell, MatrixInfo, Regression
from ...results.result import Change, Point, Result
from ...search import Reading
from ...support import cache
from ...support.sizes import format_size
from .axes import matches
from .baseline import age, order
from .file import Accept

#: A regression is fixed once this much of it has been given back.
_GIVEN_BACK = 0.9


class Tracked(NamedTuple):
    regression: Regression
    change: Change


def key_of(change: Change) -> str:
    """Open GitHub issues are known by this, so it must never change."""
    return cache.digest(change.repro, change.package, change.metric, change.after)[:12]


def title_of(change: Change, *, fixed: bool = False) -> str:
    """It names one release only if that one is known to have done it."""
    culprit = f"{change.package} {short(change.after)}"
    if change.kind == "drift" or change.untested:
        how = "A drift over" if change.kind == "drift" else "Somewhere in"
        culprit = f"{how} {change.package} {short(change.before)} to {short(change.after)}"
    if change.attribution in ("others", "together", "inseparable"):
        culprit += " and the packages that changed with it"
    if change.lower_bound:
        return f"{culprit}: {change.repro} {'ran' if fixed else 'runs'} out of GPU memory"
    rise = format_size(change.after_bytes - change.before_bytes)
    return f"{culprit}: {change.metric} GPU memory of {change.repro} {'had risen' if fixed else 'rises'} by {rise}"


def entries(result: Result) -> list[Tracked]:
    found = result.matrix.regressions if result.matrix else []
    return [Tracked(regression, result.changes[regression.change]) for regression in found]


def as_findings(tracked: Iterable[Tracked]) -> list[Tracked]:
    """Scenarios that rose at one boundary for one cause are one regression, and so one issue.

    It is the one that was seen first or, among those of one night, the largest that was confirmed.
    """
    grouped: dict[Hashable, list[Tracked]] = {}
    for entry in tracked:
        key = finding_of(entry.change) if is_scenario(entry.change.repro) else entry.regression.key
        grouped.setdefault(key, []).append(entry)
    found = []
    for group in grouped.values():
        regression, change = min(group, key=_precedence)
        others = {name for each in group for name in (each.change.repro, *each.regression.also_in)} - {change.repro}
        found.append(Tracked(replace(regression, also_in=sorted(others)), change))
    return found


def _precedence(entry: Tracked) -> tuple[Any, ...]:
    regression, change = entry
    return regression.state == "new", not regression.folder, not change.confirmed, rank(change)


def carried(baseline: Result, in_place: bool) -> list[Tracked]:
    """What the baseline had not seen fixed. Tonight's file says anew which of it is accepted.

    With ``in_place``, what was new stays so.
    """
    unfixed = [entry for entry in entries(baseline) if entry.regression.state != "fixed"]
    return [
        # Snapshots stay in the bisection's folder.
        Tracked(
            replace(
                regression,
                state="new" if in_place and regression.state == "new" else "open",
                reason=None,
                title=title_of(change),
            ),
            replace(change, cause=change.cause and replace(change.cause, snapshots=[])),
        )
        for regression, change in unfixed
    ]


def review(entry: Tracked, info: MatrixInfo, points: Sequence[Point], accepts: Iterable[Accept]) -> Tracked:
    regression, change = entry
    for cell in _deciding(entry, info):
        if cell.point is not None and not cell.blocks_the_gate and _mended(entry, points[cell.point]):
            where = f"fixed with {cell.versions}" if cell.picks else "fixed"
            title = f"F{where[1:]}. {title_of(change, fixed=True)}"
            return Tracked(replace(regression, state="fixed", reason=where, title=title), change)
    for accept in accepts:
        if covers(accept, change):
            return Tracked(replace(regression, state="accepted", reason=accept.reason), change)
    return entry


def _deciding(entry: Tracked, info: MatrixInfo) -> list[Cell]:
    """The culprit's later versions, the newest first, beside versions as near as can be to those that showed the rise.

    Any of them may fix it. A rise that comes again after that is a regression of its own.
    """
    seen, culprit = entry.regression.picks, entry.change.package
    cells = [
        cell
        for cell in info.cells
        if (info.grids[cell.grid].repro, info.grids[cell.grid].card) == (entry.change.repro, entry.regression.card)
        and cell.state not in ("unresolved", "absent")
        and cell.picks.keys() == seen.keys()
        and all(order(pick, cell.picks[package]) <= 0 for package, pick in seen.items())
    ]
    if culprit not in seen:  # It comes in as a dependency, so the newest cell has its newest version.
        return sorted(cells, key=lambda cell: [age(cell.picks[package]) for package in seen], reverse=True)[:1]
    others = [package for package in seen if package != culprit]
    cells.sort(key=lambda cell: [age(cell.picks[package]) for package in others])
    cells.sort(key=lambda cell: age(cell.picks[culprit]), reverse=True)
    return [cell for cell in cells if all(cell.picks[package] == cells[0].picks[package] for package in others)]


def _mended(entry: Tracked, point: Point) -> bool:
    regression, change = entry
    if Reading.of([point]).short_of(Reading("ok", ({change.metric: regression.bytes},), work=regression.work)):
        return False
    if point.status != "ok" or change.lower_bound:
        return point.status == "ok"
    goal = regression.bytes - _GIVEN_BACK * (change.after_bytes - change.before_bytes)
    return change.metric in point.metrics and point.metrics[change.metric] <= goal


def covers(accept: Accept, change: Change) -> bool:
    rise = change.after_bytes - change.before_bytes
    return (
        accept.package == change.package
        and names(accept, change.repro, [change.after, *change.untested])
        and accept.metric in (None, change.metric)
        and (accept.up_to is None or (not change.lower_bound and rise <= accept.up_to))
    )


def names(accept: Accept, repro: str, versions: Iterable[str]) -> bool:
    """Whether it is for this repro, and for one of these versions of its package."""
    start = accept.version.lower() if len(accept.version) >= 7 else None
    named = any(
        matches(accept.version, version) or (start and is_commit(version) and version.startswith(start))
        for version in versions
    )
    return named and accept.repro in (None, repro, repro.partition(":")[0])
