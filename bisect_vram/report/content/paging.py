"""What a verdict says of paged optimizers. Their state is in no metric, and moves to the host when the card is full."""

from __future__ import annotations

from ...results.result import Gate, Point, Result
from ...support.sizes import format_size
from ..render.words import series, short

#: A limit on one of these is meant to bound all that the run takes.
_TOTALS = ("peak", "allocated", "reserved", "process")


def clauses(result: Result) -> list[str]:
    runs = [(point, capacity) for point, capacity in _deciding(result) if point.ran]
    sizes = [point.paged for point, _ in runs]
    if not any(sizes):
        return []
    least, most = format_size(min(sizes)), format_size(max(sizes))
    amount = most if least == most else f"from {least} to {most}" if min(sizes) else f"up to {most}"
    told = [f"a paged optimizer also holds {amount}, which no metric counts"]
    if any(_met_without(gate, max(sizes)) for gate in result.gates):
        told[0] += " and which would break a limit"
    if paging := [(short(point.label), out) for point, capacity in runs if (out := _paged_out(point, capacity))]:
        names, moved = list(dict(paging)), format_size(max(out for _, out in paging))
        told.append(
            f"{series(names, 3)} {'fits' if len(names) == 1 else 'fit'} only by paging, "
            f"which moves up to {moved} to the host and back at each step"
        )
    return told


def _deciding(result: Result) -> list[tuple[Point, int]]:
    """The runs that the verdict speaks of, each with its card's capacity. Of a fit, those are the largest that fit."""
    points = result.points
    if matrix := result.matrix:
        return [
            (points[cell.point], matrix.grids[cell.grid].capacity) for cell in matrix.cells if cell.point is not None
        ]
    if vary := result.vary:
        points = [
            point
            for fit in result.fits
            for point in points
            if point.cell.get(vary.name) == str(fit.largest)
            and (not vary.package or point.cell.get(vary.package) == fit.label)
        ]
    return [(point, result.device.capacity) for point in points]


def _paged_out(point: Point, capacity: int) -> int:
    """How much of the state has no room on the card, beside the most that the process took otherwise."""
    if point.status != "ok" or not capacity:
        return 0
    taken = point.metrics.get("process") or point.metrics.get("reserved", 0)
    return max(0, min(point.paged, taken + point.paged - capacity))


def _met_without(gate: Gate, paged: int) -> bool:
    return gate.passed and gate.metric.partition("@")[0] in _TOTALS and (gate.bytes or 0) + paged > gate.limit
