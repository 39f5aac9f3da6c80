"""Metrics to judge when the usual ones show nothing and another has plainly moved."""

from __future__ import annotations

from collections.abc import Mapping

from ..results.metrics import AT_END
from ..results.result import Threshold
from .reading import Reading
from .track import Track


def moved_metrics(readings: Mapping[int, Reading], threshold: Threshold) -> list[str]:
    """For each place where something seems to move, the one metric that tells it best.

    ``cached@`` is never chosen, since freeing a tensor raises it. ``step`` is our mark and not the script's: its peak
    counts only after a mark of the script's own, which parts training from loading.
    """
    names = {metric for reading in readings.values() for sample in reading.samples for metric in sample}
    marks = sorted({metric.partition("@")[2] for metric in names - {AT_END}} - {"", "step"})
    at_marks = [f"{kind}@{mark}" for mark in marks for kind in ("peak", "allocated")] + ["peak@step"] * bool(marks)
    best: dict[tuple[int, int, bool], str] = {}
    # What is allocated says more than what is reserved, which mostly follows it.
    for metrics in ([*at_marks, AT_END], ["reserved"], [f"reserved@{mark}" for mark in marks]):
        jumps = []
        for track in (Track(metric, readings, threshold) for metric in metrics):
            for before, after in track.jumps:
                if before in track.figures and after in track.figures:
                    rise = track.figures[after] - track.figures[before]
                    jumps.append((abs(rise), (before, after, rise > 0), track.metric))
        for _, place, metric in sorted(jumps, key=lambda jump: -jump[0]):
            best.setdefault(place, metric)
    return list(dict.fromkeys(best.values()))
