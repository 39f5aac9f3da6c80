"""What a verdict must add so as to claim no more than was run."""

from __future__ import annotations

from collections.abc import Sequence

from ...results.result import Point
from ...support.sizes import format_size
from ..render.words import count, series, short

_MOST_METRICS = 3


def stopped_early(points: Sequence[Point]) -> list[str]:
    """A clause, if runs were ended after a set number of steps."""
    steps = [point.work.steps for point in points if point.work and point.work.stopped]
    if not steps:
        return []
    ran = "step was" if min(steps) == 1 else f"{count(min(steps), 'step')} were"
    return [f"only the first {ran} run, so later steps and the rest of the script were not measured"]


def small_differences(points: Sequence[Point], metrics: Sequence[str]) -> str:
    """``peak rises by 1.0 MiB``, for points between which nothing reached the threshold. Empty if they are equal."""
    told = []
    for metric in metrics:
        figures = [point.figures[metric] for point in points if point.status == "ok" and metric in point.metrics]
        if len(set(figures)) > 1:
            spread = max(figures) - min(figures)
            verb = {spread: "rises", -spread: "falls"}.get(figures[-1] - figures[0], "varies")
            told.append(f"{short(metric)} {verb} by {format_size(spread)}")
    return f"{series(told, _MOST_METRICS)}, which is under the threshold" if told else ""
