"""Caveats, gathered so that each is said once."""

from __future__ import annotations

from ..result import Point, Result
from .tables import names


def gather(result: Result) -> list[str]:
    """The result's notes, then the points', each with the points that it concerns unless that is all of them."""
    holders: dict[str, list[Point]] = {}
    for point in result.points:
        messages = [note.message for note in point.notes]
        if point.status == "ok":
            messages += [f"No {metric}: {why}" for metric, why in point.absent.items() if _wanted(result, metric)]
        for message in dict.fromkeys(messages):
            holders.setdefault(message, []).append(point)
    ran = sum(point.status in ("ok", "oom") for point in result.points)
    several = len({point.repro for point in result.points}) > 1
    general = list(dict.fromkeys(note.message for note in result.notes))
    return general + [
        message if len(points) >= ran else f"{names(points, several)}: {message}"
        for message, points in sorted(holders.items(), key=lambda item: -len(item[1]))
        if message not in general
    ]


def _wanted(result: Result, metric: str) -> bool:
    """Whether a verdict or a limit asked for the metric."""
    asked = [*(scan.metrics for scan in result.scans), *(info.metrics for info in result.repros)]
    return any(metric in metrics for metrics in asked) or any(gate.metric == metric for gate in result.gates)
