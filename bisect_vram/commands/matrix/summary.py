"""What follows from a night's cells alone: the differences between neighbours, and the night's line of history."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from ...results.matrix import Axis, Cell, Difference, Figure, Grid, HistoryEntry, MatrixInfo
from ...results.metrics import DEFAULT
from ...results.result import Change, Direction, Point, Result, Threshold, moves_between
from ...results.tests import test_of
from ...search import Reading, compare, step_between
from ...support.sizes import MIB
from .baseline import age, place
from .regressions import Tracked

MOST_NIGHTS = 366
_MOST_TESTS = 3  # of a suite, that are followed in one cell


def conclude(result: Result, info: MatrixInfo, tracked: Sequence[Tracked], past: Sequence[HistoryEntry]) -> Result:
    """Complete ``result``, which holds the points that the cells of ``info`` refer to."""
    changes = [entry.change for entry in tracked]
    regressions = [replace(entry.regression, change=index) for index, entry in enumerate(tracked)]
    bisected = {
        (change.repro, regression.card, place(regression.picks), *_boundary(change)): index
        for index, (regression, change) in enumerate(tracked)
    }
    differences = []
    for before, after, axis in neighbours(info):
        a, b = info.cells[before], info.cells[after]
        grid = info.grids[b.grid]
        b.unseen = b.unseen or _less_work(grid, a, b, result.points)
        for change in _changes(grid, axis, a, b, result.points):
            index = bisected.get((change.repro, grid.card, place(b.picks), *_boundary(change)), len(changes))
            if index == len(changes):
                changes.append(change)
            differences.append(Difference(change=index, before=before, after=after))
    info = replace(info, differences=differences, regressions=regressions)
    history = [*past, _night(result, info)][-MOST_NIGHTS:]
    return replace(result, changes=changes, matrix=replace(info, history=history))


def neighbours(info: MatrixInfo) -> Iterator[tuple[int, int, Axis]]:
    """Pairs of cells that differ on one axis, with no cell between them that ran or may yet."""
    for number, cells in _by_grid(info).items():
        for axis in info.grids[number].axes:
            rank = {pick.label: position for position, pick in enumerate(axis.picks)}
            last: dict[object, int] = {}
            for index in sorted(cells, key=lambda index: rank[info.cells[index].picks[axis.package].label]):
                cell = info.cells[index]
                if cell.ran or cell.state == "pending":
                    line = place({package: pick for package, pick in cell.picks.items() if package != axis.package})
                    if line in last:
                        yield last[line], index, axis
                    last[line] = index


def directions(grid: Grid, a: Reading, b: Reading) -> dict[str, Direction]:
    """The judged metrics that change from ``a`` to ``b``. Running out of memory always counts."""
    metrics = ["peak"] if "oom" in (a.status, b.status) else [*grid.metrics, *_moved_tests(grid, a, b)]
    answers = {metric: compare(a, b, metric, Threshold(*grid.threshold)) for metric in metrics}
    return {metric: answer for metric, answer in answers.items() if answer == "regression" or answer == "fix"}


def _less_work(grid: Grid, a: Cell, b: Cell, points: Sequence[Point]) -> str | None:
    """A cell with no past is held to the work of the cell before it."""
    if a.point is None or b.point is None or b.compared_with:
        return None
    before, after = Reading.of([points[a.point]]), Reading.of([points[b.point]])
    if (undone := after.short_of(before)) and "regression" not in directions(grid, before, after).values():
        return f"it did less work than with {a.versions}: {undone}"
    return None


def _boundary(change: Change) -> tuple[str, ...]:
    return change.package, change.metric, change.before, change.after


def _by_grid(info: MatrixInfo) -> dict[int, list[int]]:
    found: dict[int, list[int]] = {}
    for index, cell in enumerate(info.cells):
        found.setdefault(cell.grid, []).append(index)
    return found


def _changes(grid: Grid, axis: Axis, a: Cell, b: Cell, points: Sequence[Point]) -> Iterator[Change]:
    if a.point is None or b.point is None:
        return
    before, after = points[a.point], points[b.point]
    readings = Reading.of([before]), Reading.of([after])
    first, last = a.picks[axis.package].label, b.picks[axis.package].label
    line = [label for pick in axis.picks for label in (*axis.passed_over.get(pick.label, []), pick.label)]
    others = moves_between(before.packages, after.packages, but=[axis.package])
    for metric, direction in directions(grid, *readings).items():
        change = step_between(*readings, metric, direction).change(grid.repro, axis.package, [first, last])
        change.untested = line[line.index(first) + 1 : line.index(last)]
        if others:
            change.also_moved, change.attribution = others, "inseparable"
            change.control = "No run has tested which of them is the cause."
        yield change


def _night(result: Result, info: MatrixInfo) -> HistoryEntry:
    figures = []
    for number, indices in _by_grid(info).items():
        grid = info.grids[number]
        tried = [info.cells[index] for index in indices if info.cells[index].state != "unresolved"]
        cell = max(tried, key=lambda cell: [age(pick) for pick in cell.picks.values()], default=None)
        if cell and cell.point is not None:
            metrics = result.points[cell.point].metrics
            judged = {metric: metrics[metric] for metric in grid.metrics if metric in metrics}
            figures.append(
                Figure(
                    repro=grid.repro,
                    card=grid.card,
                    versions=cell.versions,
                    state=cell.state,
                    metrics=judged,
                    grid=number,
                    commits={package: pick.label for package, pick in cell.picks.items() if pick.commit},
                )
            )
    states = [regression.state for regression in info.regressions]
    broken = sum(cell.state in ("failed", "timeout") for cell in info.cells)
    return HistoryEntry(
        date=result.created, figures=figures, new=states.count("new"), open=states.count("open"), broken=broken
    )


def _moved_tests(grid: Grid, a: Reading, b: Reading) -> list[str]:
    """Of a suite's tests that passed in both, one for each of the largest rises. One regression may move hundreds."""
    if not (a.samples and b.samples and b.work and tuple(grid.metrics) == DEFAULT):
        return []
    old, new, passed = a.samples[0], b.samples[0], set(b.work.tests)
    own = [
        metric for metric in old if metric in new and (test := test_of(metric)) and (test in passed or test[-1] == ">")
    ]
    risen = [
        metric
        for metric in own
        if new[metric] > old[metric] and Threshold(*grid.threshold).is_reached(old[metric], new[metric])
    ]
    by_amount = {(new[metric] - old[metric]) // MIB: metric for metric in sorted(risen, reverse=True)}
    return [by_amount[amount] for amount in sorted(by_amount, reverse=True)[:_MOST_TESTS]]
