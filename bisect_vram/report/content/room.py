"""Whether a virtual card's "fits" or "out of memory" hangs on the size of the CUDA context, which is an estimate."""

from __future__ import annotations

from ...results.result import DeviceInfo, Point
from ...support.sizes import format_size
from ..render.words import series, short
from .view import ResultView


def close_calls(view: ResultView) -> list[str]:
    """A clause for the verdict, if one of the runs that it rests on could go the other way on a card."""
    device = view.result.device
    doubt = device.context // 3
    close = [(point, by) for point in _deciding(view) if (by := _margin(point, device)) is not None and by < doubt]
    told = [f"{short(point.label)} {_outcome(point, by)}" for point, by in close]
    if not told:
        return []
    within = f"within the uncertainty of the CUDA context ({format_size(doubt)})"
    return [f"{series(list(dict.fromkeys(told)), 3)}, {within}, so a real card may go the other way"]


def _deciding(view: ResultView) -> list[Point]:
    """The runs of which the verdict says that they fit, or that they do not."""
    result = view.result
    if result.vary:
        values = {fit.label: result.vary.low - 1 if fit.largest is None else fit.largest for fit in result.fits}
        name, package = result.vary.name, result.vary.package
        return [
            point
            for label, largest in values.items()
            for point in result.points
            if point.cell.get(name) in (str(largest), str(largest + 1))
            and (not package or point.cell.get(package) == label)
        ]
    if result.changes:
        return [point for change in result.changes if change.lower_bound for point in view.sides(change) if point]
    return [point for point in result.points if point.status == "oom" or not (result.scans or result.blame)]


def _margin(point: Point, device: DeviceInfo) -> int | None:
    """How far the run was from the room that the context leaves, on either side."""
    taken = point.needed if point.status == "oom" else point.metrics.get("reserved")
    return abs(device.capacity - device.context - taken) if point.ran and taken else None


def _outcome(point: Point, by: int) -> str:
    return f"{'misses' if point.status == 'oom' else 'fits'} by about {format_size(by)}"
