"""Drawing plots, once for a wide screen and once for a phone. Nothing is told by colour alone."""

from __future__ import annotations

import math
import threading
import warnings
from collections.abc import Iterable
from typing import Any

import matplotlib
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from ...support.sizes import format_size
from .chart_canvas import BAD, CHARACTER, GOOD, INK, LINE, NARROW, PAGE, PLAIN, QUIET, STYLE, WIDE, Canvas
from .plots import Bars, ByStep, Plot, PlotValue, Series, Timelines

_COLUMN = 70  # the least width that holds a figure
_LEFT = 66
_MOST_STEPS = 40
#: Besides training: how each phase is named and marked.
_PHASES = {
    "load": ("loading", "s"),
    "evaluate": ("evaluation", "^"),
    "generate": ("generation", "D"),
    "save": ("save", "v"),
}
_drawing = threading.Lock()  # matplotlib's settings are global.


def draw(plot: Plot) -> str:
    """Two ``<svg>`` elements, of which the page shows one."""
    defaults: dict[Any, Any] = {key: value for key, value in matplotlib.rcParamsDefault.items() if key != "backend"}
    with _drawing, matplotlib.rc_context({**defaults, **STYLE}), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Glyphs that matplotlib's font lacks are drawn by the browser anyway.
        return "".join(_canvas(plot, width).svg() for width in (WIDE, NARROW))


def _canvas(plot: Plot, width: int) -> Canvas:
    if isinstance(plot, Timelines):
        return _timelines(plot, width)
    if isinstance(plot, ByStep):
        return _by_step(plot, width)
    if isinstance(plot, Bars):
        return _bars(plot, width)
    widest = max(_COLUMN, CHARACTER * max(len(label.partition("\n")[0]) for label in plot.labels) + 8)
    if len(plot.labels) * widest <= width - _LEFT:
        return _columns(plot, width)
    return _bars(plot, width) if len(plot.labels) <= 8 else _line(plot, width)


def _figure(value: PlotValue) -> str:
    if value.text or value.bytes is None:
        return value.text or value.remark
    return ("≥ " if value.bound else "") + format_size(value.bytes)


def _height(value: PlotValue) -> int:
    return max(value.bytes or 0, 0)


def _most(values: Iterable[PlotValue]) -> int:
    return max([1, *map(_height, values)])


def _fill(value: PlotValue) -> dict[str, Any]:
    colour = BAD if value.high else PLAIN
    return {"facecolor": colour, "edgecolor": colour, "alpha": 0.35 if value.bound else 0.9}


def _columns(plot: Series, width: int) -> Canvas:
    bottom = 10 + LINE * (1 + any("\n" in label for label in plot.labels))
    canvas = Canvas(
        width, plot.title, plot.device, height=200 if width == WIDE else 150, top=8, bottom=bottom, left=_LEFT
    )
    axes, count = canvas.axes, len(plot.labels)
    tried = {value.position: value for value in plot.values}
    arrivals = {step.after: step for step in plot.steps}
    for position in range(count):
        value = tried.get(position, PlotValue(position, None, "not run"))
        if value.bytes is not None:
            axes.bar(position, value.bytes, min(0.62, 110 * count / canvas.inner), **_fill(value))
        canvas.say(_figure(value), position, _height(value), up=5, color=QUIET if value.bytes is None else INK)
        if step := arrivals.get(position):
            canvas.say(step.text, position, _height(value), up=21, color=BAD if step.worse else GOOD, weight="bold")
    axes.set_xticks(range(count), plot.labels)
    axes.set_xlim(-0.5, count - 0.5)
    canvas.value_axis(0, _most(plot.values) * 1.25, plot.counts)
    axes.grid(visible=False)  # Each column bears its figure, which a line would cross.
    return canvas


def _bars(plot: Bars | Series, width: int) -> Canvas:
    """Each bar under its own label, which can therefore be long."""
    count, most = len(plot.labels), _most(plot.values)
    canvas = Canvas(width, plot.title, plot.device, height=38 * count, top=6, bottom=0, left=0)
    tried = {value.position: value for value in plot.values}
    arrivals = {step.after: step for step in plot.steps} if isinstance(plot, Series) else {}
    for position, label in enumerate(plot.labels):
        value = tried.get(position, PlotValue(position, None, "not run"))
        canvas.say(label.replace("\n", ", ")[: int(width / CHARACTER)], 0, position, up=11, ha="left")
        if value.bytes is not None:
            canvas.axes.barh(position, value.bytes, 0.34, **_fill(value))
        canvas.say(_figure(value), _height(value), position, up=-4, right=6, ha="left", weight="bold")
        if step := arrivals.get(position):
            canvas.say(step.text, most, position, up=11, right=84, ha="right", color=BAD if step.worse else GOOD)
    canvas.axes.set(xlim=(0, most * canvas.inner / (canvas.inner - 90)), ylim=(count - 0.7, -0.7))
    canvas.axes.set_axis_off()
    return canvas


def _line(plot: Series, width: int) -> Canvas:
    """Many candidates: a dot for each that was measured, and a band over each change."""
    canvas = Canvas(
        width,
        plot.title,
        plot.device,
        height=190 if width == WIDE else 140,
        top=44,
        bottom=46 + LINE * (width == NARROW or any("\n" in label for label in plot.labels)),
        left=_LEFT,
    )
    axes, count = canvas.axes, len(plot.labels)
    sizes = [value.bytes for value in plot.values if value.bytes is not None]
    spread = max(sizes) - min(sizes)
    zoomed = plot.steps and 0 < spread < 0.25 * max(sizes)  # From zero, the change would not show.
    low = min(sizes) - spread / 2 if zoomed else min(0, *sizes)
    high = max(sizes) + (max(sizes) - low) * 0.1 + 1
    known = [value for value in plot.values if value.bytes is not None]
    path = [math.nan if value.bytes is None else value.bytes for value in plot.values]
    axes.plot([value.position for value in plot.values], path, color=QUIET, linewidth=1)
    kinds = [
        ("measured", "o", PLAIN, [v for v in known if not v.high]),
        (
            "measured, lower" if plot.counts else "measured, higher",
            "s",
            BAD,
            [v for v in known if v.high and not v.bound],
        ),
        ("out of memory", "^", BAD, [v for v in plot.values if v.bound]),
        ("no figure", "x", QUIET, [v for v in plot.values if v.bytes is None and not v.bound]),
    ]
    for name, marker, colour, values in (kind for kind in kinds if kind[3]):
        heights = [v.bytes if v.bytes is not None else high if v.bound else low for v in values]
        axes.plot([v.position for v in values], heights, marker, color=colour, ms=5, mew=1.4, label=name, clip_on=False)
    scale = canvas.inner / (count * 1.06)
    rows = [_Row(canvas.inner), _Row(canvas.inner)]
    for step in plot.steps[:_MOST_STEPS]:
        colour, middle = BAD if step.worse else GOOD, (step.before + step.after) / 2
        half = max((step.after - step.before) / 2, 1.5 / scale)
        axes.axvspan(middle - half, middle + half, color=colour, alpha=0.16, linewidth=0)
        for level, row in enumerate(rows):
            if (shift := row.place((middle + 0.03 * count + 0.5) * scale, step.text)) is not None:
                canvas.say(step.text, middle, high, up=6 + 16 * level, right=shift, color=colour, weight="bold")
                break
    wanted = [*(step.after for step in plot.steps), 0, count - 1, *(step.before for step in plot.steps)]
    row = _Row(canvas.inner)
    for position in dict.fromkeys([*wanted, *(value.position for value in plot.values)]):
        label = plot.labels[position]
        if (shift := row.place((position + 0.03 * count + 0.5) * scale, label.partition("\n")[0])) is not None:
            canvas.say(label, position, low, up=-8, right=shift, va="top")
            axes.plot([position], [low], marker=3, color=QUIET, clip_on=False)
    axes.set_xticks([])
    axes.set_xlim(-0.03 * count - 0.5, count * 1.03 - 0.5)
    canvas.value_axis(low, high, plot.counts)
    _legend(canvas, axes.get_legend_handles_labels()[0], 4 if width == WIDE else 3)
    return canvas


class _Row:
    """Places labels along a line, refusing those that would overlap."""

    def __init__(self, width: float, margin: float = 40) -> None:
        self._width, self._margin = width, margin
        self._taken: list[tuple[float, float]] = []

    def place(self, centre: float, text: str) -> float | None:
        """How far the label must move to stay in the picture."""
        half = CHARACTER * len(text) / 2 + 5
        moved = min(max(centre, half - self._margin), self._width + 10 - half)
        if any(abs(moved - other) < half + other_half for other, other_half in self._taken):
            return None
        self._taken.append((moved, half))
        return moved - centre


def _legend(canvas: Canvas, handles: list[matplotlib.artist.Artist], columns: int) -> None:
    canvas.figure.legend(
        handles=handles, loc="lower left", ncols=columns, frameon=False, borderaxespad=0, borderpad=0.1,
        columnspacing=1.4, handletextpad=0.5, labelspacing=0.3, labelcolor=INK,
    )  # fmt: skip


def _timelines(plot: Timelines, width: int) -> Canvas:
    labels = [trace.label[:44] for trace in plot.traces]
    one_row = CHARACTER * sum(len(label) + 18 for label in labels) + 110 <= width
    bottom = 44 + LINE * (1 if one_row else len(labels) + 1)
    canvas = Canvas(
        width, plot.title, plot.device, height=210 if width == WIDE else 150, top=12, bottom=bottom, left=_LEFT
    )
    axes = canvas.axes
    end = max([0.001, *(trace.samples[-1][0] for trace in plot.traces)]) * 1.06
    high = max([plot.capacity or 1, *(max(sample[1:]) for trace in plot.traces for sample in trace.samples)]) * 1.14
    handles: list[matplotlib.artist.Artist] = []
    for trace, label in zip(plot.traces, labels, strict=True):
        colour = {"worse": BAD, "better": GOOD, "only": PLAIN}[trace.role]
        dashes = (0, (3.5, 2)) if trace.role == "better" else "-"
        # The last level is drawn a little further, since it is what the run leaves behind.
        last = trace.samples[-1]
        seconds, allocated, reserved = zip(*trace.samples, (last[0] + 0.05 * end, *last[1:]), strict=True)
        axes.plot(seconds, reserved, color=colour, linestyle=dashes, linewidth=0.8, alpha=0.65)
        handles += axes.plot(
            seconds,
            allocated,
            color=colour,
            linestyle=dashes,
            linewidth=1.9,
            clip_on=False,
            label=f"allocated, {label}",
        )
        marks = [mark[1] for mark in trace.marks], [mark[2] for mark in trace.marks]
        axes.plot(*marks, "o", ms=5.5, color=colour, markerfacecolor=PAGE, markeredgewidth=1.4, clip_on=False, zorder=3)
    row, named = _Row(canvas.inner, margin=0), set()
    for name, time, _ in plot.traces[0].marks:
        if name not in named and (shift := row.place((time / end + 0.01) * canvas.inner, name)) is not None:
            named.add(name)
            axes.axvline(time, ymax=0.93, color=QUIET, linewidth=0.7, linestyle=":")
            canvas.say(name, time, high, up=-10, right=shift)
    if plot.capacity:
        axes.axhline(plot.capacity, color=INK, linewidth=1, linestyle="-.")
        canvas.say(f"capacity, {format_size(plot.capacity)}", 0, plot.capacity, up=4, right=2, ha="left", color=QUIET)
    axes.set_xlim(-0.01 * end, end)
    axes.xaxis.set_major_locator(MaxNLocator(8 if width == WIDE else 4, steps=[1, 2, 5, 10]))
    axes.set_xlabel("seconds, with the runs aligned" if len(plot.traces) > 1 else "seconds since the first allocation")
    canvas.value_axis(0, high)
    handles.append(Line2D([], [], color=QUIET, linewidth=0.8, label="reserved (thin)"))
    _legend(canvas, handles, len(handles) if one_row else 1)
    return canvas


def _by_step(plot: ByStep, width: int) -> Canvas:
    columns = 6 if width == WIDE else 3
    others = [phase for phase in _PHASES if any(row[1] == phase for row in plot.rows)]
    bottom = 44 + LINE * math.ceil((2 + len(others) + bool(plot.failure)) / columns)
    canvas = Canvas(
        width, plot.title, plot.device, height=210 if width == WIDE else 150, top=12, bottom=bottom, left=_LEFT
    )
    axes, rows = canvas.axes, sorted(plot.rows, key=lambda row: row[0])

    def peaks(phase: str) -> tuple[list[int], list[int]]:
        return [row[0] for row in rows if row[1] == phase], [row[2] for row in rows if row[1] == phase]

    axes.plot(*peaks("train"), color=PLAIN, linewidth=1.6, drawstyle="steps-post", label="training")
    for phase in others:
        name, marker = _PHASES[phase]
        axes.plot(*peaks(phase), marker, color=INK, markerfacecolor=PAGE, ms=5, mew=1.1, label=name, clip_on=False)
    reserved = [row[3] for row in rows]
    axes.plot([row[0] for row in rows], reserved, color=QUIET, linewidth=0.8, drawstyle="steps-post", label="reserved")
    step, needed = plot.failure or (0, 0)
    if plot.failure:
        axes.axvline(step, color=BAD, linewidth=0.8, linestyle=":")
        axes.plot([step], [needed], "X", color=BAD, ms=9, label="out of memory", clip_on=False)
    if plot.capacity:
        axes.axhline(plot.capacity, color=INK, linewidth=1, linestyle="-.")
        canvas.say(f"capacity, {format_size(plot.capacity)}", 0, plot.capacity, up=4, right=2, ha="left", color=QUIET)
    end = max(step, rows[-1][0])
    axes.set_xlim(-0.02 * end, 1.03 * end)
    axes.xaxis.set_major_locator(MaxNLocator(8 if width == WIDE else 4, steps=[1, 2, 5, 10], integer=True))
    axes.set_xlabel("optimizer step")
    canvas.value_axis(0, max(plot.capacity or 1, needed, *reserved) * 1.14)
    _legend(canvas, axes.get_legend_handles_labels()[0], columns)
    return canvas
