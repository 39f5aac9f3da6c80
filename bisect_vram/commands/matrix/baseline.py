"""Which earlier cell a cell follows, when the versions in a matrix move from night to night."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import cmp_to_key
from typing import Any

from packaging.version import Version

from ...results.matrix import Cell, Grid, Pick, Reference
from ...results.result import Point, Result
from ...search import Reading

Picks = Mapping[str, Pick]
Place = tuple[tuple[str, str], ...]


def order(a: Pick, b: Pick) -> int:
    """Negative when ``a`` is the older. Releases go by version, and by date once a commit is involved."""
    if a.label == b.label:
        return 0
    if a.commit or b.commit:
        return -1 if (a.date, a.label) < (b.date, b.label) else 1
    return -1 if Version(a.label) < Version(b.label) else 1


age = cmp_to_key(order)


def place(picks: Picks) -> Place:
    return tuple(sorted((package, pick.label) for package, pick in picks.items()))


def precedes(a: Picks, b: Picks) -> bool:
    """The same axes, and ``a`` is no newer than ``b`` on any of them."""
    return a.keys() == b.keys() and all(order(a[package], b[package]) <= 0 for package in a)


def closeness(earlier: Picks, picks: Picks) -> tuple[Any, ...]:
    """Greater is closer. A branch follows its own earlier head, and a release an earlier release, if it can."""
    return (
        sum(earlier[package].commit == pick.commit for package, pick in picks.items()),
        sum(earlier[package].name == pick.name for package, pick in picks.items()),
        sum(earlier[package].label == pick.label for package, pick in picks.items()),
        [age(earlier[package]) for package in picks],
    )


def as_reference(grid: Grid, cell: Cell, point: Point) -> Reference:
    return Reference(
        repro=grid.repro,
        card=grid.card,
        capacity=grid.capacity,
        pins=grid.pins,
        picks=cell.picks,
        state=point.status,
        over=[budget.metric for budget in cell.over],
        metrics=point.metrics,
        python=point.python,
        packages=point.packages,
        work=point.work,
        drift_from=cell.drift_from,
    )


def reading_of(old: Reference) -> Reading:
    return Reading("oom" if old.state == "oom" else "ok", (old.metrics,), work=old.work)


def references(baseline: Result, in_place: bool) -> list[Reference]:
    """All that a baseline knows: what it carried forward, then its own cells, but for figures that it did not judge.

    With ``in_place``, a budget that was newly broken there counts as kept, so that it fails the gate again.
    """
    if baseline.matrix is None:
        return []
    info = baseline.matrix
    known = list(info.references)
    for cell in info.cells:
        if cell.point is not None and cell.state != "unresolved" and not (cell.ran and cell.blocks_the_gate):
            known.append(as_reference(info.grids[cell.grid], cell, baseline.points[cell.point]))
            known[-1].over = [budget.metric for budget in cell.over if not (in_place and budget.new)]
    return known


def same_device(grid: Grid, other: Grid | Reference) -> bool:
    """A card's capacity shifts a little with its driver, and a virtual one's follows the published figures."""
    return grid.card == other.card and abs(grid.capacity - other.capacity) <= grid.capacity // 50


class Ancestors:
    """The baseline's cells that one of tonight's grids may be compared with."""

    def __init__(self, known: Iterable[Reference], grid: Grid, tonight: Sequence[Grid]) -> None:
        packages = {axis.package for axis in grid.axes}
        alike = [
            old for old in known if old.repro == grid.repro and same_device(grid, old) and old.picks.keys() == packages
        ]
        # Pins that were edited still have a past, but not one that another grid continues.
        taken = [other.pins for other in tonight if other.repro == grid.repro]
        own = [old for old in alike if old.pins == grid.pins] or [old for old in alike if old.pins not in taken]
        self._tried = {place(old.picks): old for old in own}
        self._ran = {place(old.picks): old for old in own if old.state in ("ok", "oom")}

    def tried(self, picks: Picks) -> Reference | None:
        """The closest one, whether it ran or broke."""
        return _closest(self._tried, picks)

    def ran(self, picks: Picks) -> Reference | None:
        return _closest(self._ran, picks)


def _closest(known: Mapping[Place, Reference], picks: Picks) -> Reference | None:
    if same := known.get(place(picks)):
        return same
    earlier = (old for old in known.values() if precedes(old.picks, picks))
    return max(earlier, key=lambda old: closeness(old.picks, picks), default=None)
