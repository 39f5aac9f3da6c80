"""A matrix's grids as heat maps."""

from __future__ import annotations

from collections.abc import Sequence

from ...results.findings import is_scenario
from ...results.matrix import Cell, Grid
from ...results.result import Change, Threshold
from ...support.sizes import format_size
from ..history.steps import id_of
from ..render.document import HeatMap, Shade
from ..render.words import STATUS, figure, short, signed
from .view import MatrixView

_MOST_COLUMNS = 12
_MOST_METRICS = 8
#: A cell this much above the least of its map is as dark as any can be, so that slight differences stay pale.
_FULL_HEAT = 0.1
_BLANK = {**STATUS, "unresolved": "cannot be installed", "pending": "not run"}


def maps(matrix: MatrixView) -> list[HeatMap]:
    """A map for each metric of each grid. A grid that fits in one row gets one map for them all.

    The survey's scenarios are too many for that, and have their charts.
    """
    cells: dict[int, list[int]] = {}
    for index, cell in enumerate(matrix.info.cells):
        cells.setdefault(cell.grid, []).append(index)
    steps: dict[tuple[int, str], list[tuple[Cell, Change]]] = {}
    for difference in matrix.info.differences:
        change = matrix.result.changes[difference.change]
        steps.setdefault((difference.after, change.metric), []).append((matrix.info.cells[difference.before], change))
    return [
        drawn
        for number, indices in cells.items()
        if not is_scenario(matrix.info.grids[number].repro)
        if not matrix.is_shard or any(matrix.info.cells[index].state != "pending" for index in indices)
        for drawn in _grid(matrix, matrix.info.grids[number], indices, steps)
    ]


def _grid(
    matrix: MatrixView, grid: Grid, indices: Sequence[int], steps: dict[tuple[int, str], list[tuple[Cell, Change]]]
) -> list[HeatMap]:
    fitting = [axis for axis in grid.axes if len(axis.picks) <= _MOST_COLUMNS]
    across = max(fitting, key=lambda axis: len(axis.picks), default=None)
    fixed = [axis for axis in grid.axes if axis is not across and len(axis.picks) == 1]
    down = [axis for axis in grid.axes if axis is not across and axis not in fixed]
    rows: dict[str, dict[str, int]] = {}
    for index in indices:
        picks = matrix.info.cells[index].picks
        row = ", ".join(short(picks[axis.package].name) for axis in down)
        rows.setdefault(row, {})[picks[across.package].label if across else ""] = index
    labels = [pick.label for pick in across.picks] if across else [""]
    columns = [short(pick.name) for pick in across.picks] if across else ["Figure"]
    held = [*(f"{axis.package} {short(axis.picks[0].name)}" for axis in fixed), *grid.pins]
    where = (f" with {', '.join(held)}" if held else "") + f", on {grid.card}"
    corner = [f"{', '.join(axis.package for axis in down)} ↓"] if down else []
    corner += [f"{across.package} →"] if across else []

    alone = sum(matrix.info.cells[index].ran for index in indices) == 1

    def shades(metric: str) -> list[tuple[str, Sequence[Shade]]]:
        points = (matrix.point(matrix.info.cells[index]) for index in indices)
        values = [p.figures[metric] for p in points if p and p.status == "ok" and metric in p.metrics] or [0]
        least = min(values)
        scale = max(max(values) - least, _FULL_HEAT * least, grid.threshold[1], 1)

        def shade(index: int | None) -> Shade:
            if index is None:
                return Shade("excluded")
            return _shade(matrix, matrix.info.cells[index], metric, least, scale, steps.get((index, metric), []), alone)

        return [(name or short(metric), [shade(row.get(label)) for label in labels]) for name, row in rows.items()]

    ran = [point for index in indices if (point := matrix.point(matrix.info.cells[index]))]
    taken = [metric for metric in grid.metrics if any(metric in point.metrics for point in ran)]
    metrics = (taken or grid.metrics)[:_MOST_METRICS] or ["peak"]
    if not down:
        return [
            HeatMap(short(grid.repro) + where, " / ".join(corner), columns, [r for m in metrics for r in shades(m)])
        ]
    return [
        HeatMap(f"{short(m)} of {short(grid.repro)}{where}", " / ".join(corner), columns, shades(m)) for m in metrics
    ]


def _shade(
    matrix: MatrixView, cell: Cell, metric: str, least: int, scale: float, steps: list[tuple[Cell, Change]], alone: bool
) -> Shade:
    """``alone``: no other cell of its grid ran."""
    point = matrix.point(cell)
    if point is None or not cell.ran:
        detail = "newly broken" if cell.newly_broken else "not judged" if cell.blocks_the_gate else ""
        return Shade(_BLANK[cell.state], detail, style="bad" if detail else "", link=point.log if point else None)
    details, link, flagged = ["not judged"] * bool(cell.unseen), None, cell.blocks_the_gate
    for before, change in steps:
        earlier = matrix.point(before)
        arrow = "▲" if change.direction == "regression" else "▼"
        if not change.lower_bound and earlier:
            arrow += " " + signed(point.figures.get(metric, 0) - earlier.figures.get(metric, 0))
        details.append(arrow + (f" by {change.package}" if len(cell.picks) > 1 else ""))
    old, new = cell.baseline.get(metric), point.figures.get(metric)
    threshold = Threshold(*matrix.info.grids[cell.grid].threshold).of(metric)
    if not steps and old is not None and new is not None and cell.state == "ok" and threshold.is_reached(old, new):
        since = "the baseline" if cell.compared_with == cell.versions else cell.compared_with
        details.append(f"{'▲' if new > old else '▼'} {signed(new - old)} since {since}")
    elif alone and cell.compared_with is None and not cell.unseen:
        details.append("not compared")
    for regression in matrix.info.regressions:
        change, grid = matrix.change(regression), matrix.info.grids[cell.grid]
        here = (grid.card, metric) == (regression.card, change.metric)
        here &= grid.repro in (change.repro, *regression.also_in)
        if here and cell.picks == regression.picks and regression.state != "fixed":
            details.append(regression.state)
            link = f"#{id_of(change, regression.card)}"
            flagged |= regression.state != "accepted"
    for over in (over for over in cell.over if over.metric == metric):
        details.append(f"over {format_size(over.limit)}")
        flagged = True
    if cell.state == "oom":
        text, heat = STATUS["oom"], 1.0
    elif metric in point.metrics:
        text, heat = figure(point, metric), (point.figures[metric] - least) / scale
    else:
        return Shade("no figure")
    return Shade(text, ", ".join(details), heat, "bad" if flagged else "", link)
