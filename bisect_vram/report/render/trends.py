"""Where the parts of a ``Trend`` go. Widths are percentages and heights are pixels, so text never shrinks."""

from __future__ import annotations

from typing import NamedTuple

from ...support.sizes import format_size
from .plots import Trend, TrendMark

_TOP, _HEIGHT = 18, 120
#: The percentage of the width that one character of a label takes, on a phone and on a wide screen.
_CHARACTER = 3.0, 0.95


class Layout(NamedTuple):
    description: str
    levels: list[tuple[int, str]]
    lines: str  # an SVG path
    dots: str
    gaps: list[float]  # where a run gave no figure
    labels: list[tuple[float, str, str, bool]]  # place, text, alignment, and whether a phone has no room for it
    marks: list[tuple[float, int, TrendMark]]
    height: int = _HEIGHT


def lay_out(plot: Trend) -> Layout:
    known = {at: size for line in plot.lines for at, size in line if size is not None}
    sizes = [size for line in plot.lines for _, size in line if size is not None] or [0]
    sizes += [mark.bytes for mark in plot.marks]
    least, most = min(sizes), max(sizes)
    # From zero, a small step would not show. Without a step, a zoom would make much of a few bytes.
    zoomed = plot.marks and 0 < most - least < most / 4
    low = least - (most - least) / 4 if zoomed else min(least, 0)

    def x(position: int) -> float:
        return round(100 * position / (len(plot.labels) - 1), 1) if len(plot.labels) > 1 else 50

    def y(size: int) -> int:
        return round(_HEIGHT - (_HEIGHT - _TOP) * (size - low) / max(most - low, 1))

    lines, dots = [], []
    for line in plot.lines:
        pen = "M"
        for position, size in line:
            if size is not None:
                lines.append(f"{pen}{x(position):g} {y(size)}")
                dots.append(f"M{x(position):g} {y(size)}h0")
            pen = "M" if size is None else "L"
    levels: list[tuple[int, str]] = []
    for size in [most, least, *[0] * (not zoomed)]:
        if all(abs(y(size) - taken) >= 14 for taken, _ in levels):
            levels.append((y(size), format_size(size)))
    ends = (
        [f"{format_size(known[at])} on {plot.labels[at]}" for at in sorted({min(known), max(known)})] if known else []
    )
    return Layout(
        description=f"{plot.title}: {', and '.join(ends) or 'no figure'}",
        levels=levels,
        lines="".join(lines),
        dots="".join(dots),
        gaps=[x(at) for at in sorted({at for line in plot.lines for at, _ in line} - known.keys())],
        labels=_labels(plot, [x(position) for position in range(len(plot.labels))]),
        marks=[(x(mark.position), y(mark.bytes), mark) for mark in plot.marks],
    )


def _labels(plot: Trend, places: list[float]) -> list[tuple[float, str, str, bool]]:
    """The ends, then the steps, then the rest, as far as they do not overlap."""
    last = len(places) - 1
    sides = {0: ("start", 0.0), last: ("end", 1.0)} if last else {}
    wanted = dict.fromkeys([last, 0, *(mark.position for mark in plot.marks), *range(last)])
    shown: dict[int, bool] = {}
    for crowded, character in enumerate(_CHARACTER):
        taken: list[tuple[float, float]] = []
        for position in [*shown, *wanted]:
            width = character * len(plot.labels[position])
            start = places[position] - width * sides.get(position, ("", 0.5))[1]
            if all(start + width + 3 < left or right + 3 < start for left, right in taken):
                taken.append((start, start + width))
                shown.setdefault(position, bool(crowded))
    return [(places[at], plot.labels[at], sides.get(at, ("middle",))[0], crowded) for at, crowded in shown.items()]
