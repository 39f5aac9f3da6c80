"""What is said of a fit: its sentence, tables and charts."""

from __future__ import annotations

from itertools import groupby

from ...results.fit import Fit, Vary
from ...results.result import Point, Result
from ...support.sizes import format_size
from ..render.document import Chart, Span, Table, Text, Tile
from ..render.plots import PlotChange, PlotValue, Series
from ..render.words import count, figure, is_bound, one_line, series, short
from . import tables

_MOST_CLAUSES = 5


def clauses(result: Result, vary: Vary) -> list[str]:
    """Neighbouring versions with the same answer are told together."""
    answered = [fit for fit in result.fits if fit.outcome != "no-answer"]
    if not answered:
        return [f"there is no answer ({one_line(result.fits[-1].reason or '', 240).rstrip('.')})"]
    groups = [list(alike) for _, alike in groupby(result.fits, lambda fit: (fit.outcome, fit.largest))]
    groups = [group for group in groups if group[0].outcome != "no-answer"]
    shown = groups if len(groups) <= _MOST_CLAUSES else [*groups[: _MOST_CLAUSES - 1], groups[-1]]
    parts = [_answer(group, vary, named=group is shown[0]) for group in shown]
    text = ", and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))
    if len(result.fits) == 1:
        text += _margin(answered[0], vary)
    told = [f"{short(vary.package)} {text}" if vary.package else text]
    if len(shown) < len(groups):
        told.append(f"the report has {count(len(groups) - len(shown), 'more answer')}")
    if failed := [short(fit.label) for fit in result.fits if fit.outcome == "no-answer"]:
        told.append(f"there is no answer for {series(failed, 3)}")
    doubts = [f"on {short(fit.label)}, " * bool(vary.package) + fit.reason for fit in answered if fit.reason]
    return told + doubts[-1:]


def _answer(group: list[Fit], vary: Vary, named: bool) -> str:
    first, last, one = group[0], group[-1], len(group) == 1
    who = short(first.label) + ("" if one else f" {'and' if len(group) == 2 else 'to'} {short(last.label)}")
    if first.outcome == "none":
        return f"{who} {'does' if one else 'do'} not fit {vary.name} {vary.low} (the lowest asked for)"
    value = f"{vary.name} {first.largest}" if named else str(first.largest)
    if first.outcome == "all":
        value += " (the highest asked for)"
    return f"{who} {'fits' if one else 'fit'} {value}"


def _margin(fit: Fit, vary: Vary) -> str:
    if fit.largest is None:
        return f", which needs at least {format_size(fit.needed)}" if fit.needed else ""
    beyond = f", and {fit.largest + 1} runs out of memory" if fit.outcome == "limit" else ""
    return f" with {format_size(fit.spare or 0)} to spare{beyond}"


def on_room(result: Result) -> list[Text]:
    """How far the answer can be trusted on the user's own card."""
    spares = [fit.spare for fit in result.fits if fit.spare is not None]
    if fitting := result.fitting:
        spares = [fitting.spare] if fitting.spare is not None else [remedy.spare for remedy in fitting.remedies[:1]]
    if not spares:
        return []
    least = format_size(min(spares))
    left = f"{least} is left" if len(set(spares)) == 1 else f"From {least} to {format_size(max(spares))} is left"
    left, may = ("", "may change the answer") if result.fitting else (f"{left} on the card. ", "may lower the answer")
    if result.device.kind == "physical":
        return [f"{left}Another program that takes more than {'is left' if result.fitting else 'that'} {may}."]
    doubt = f"a real context or a desktop that takes more than is left {may}"
    size = f" ({format_size(result.device.context)})" if result.device.context else ""
    return [f"{left}The CUDA context is an estimate{size}, and {doubt}."]


def tiles(result: Result, vary: Vary) -> list[Tile]:
    """The newest version's answer, after the oldest one's if that differs."""
    answered = [fit for fit in result.fits if fit.outcome != "no-answer"]
    if not answered:
        return []
    first, last = answered[0], answered[-1]
    shown = [
        Tile(
            f"Largest {vary.name}" + (f" on {short(fit.label)}" if vary.package else ""),
            _largest(fit),
            f"of {count(fit.runs, 'value')} run, within {vary.low} to {vary.high}",
        )
        for fit in ([last] if first.largest == last.largest else [first, last])
    ]
    if last.peak is not None:
        where = f"at {vary.name} {last.largest}"
        shown.append(Tile("To spare", format_size(last.spare or 0), where))
        shown.append(Tile("Peak", format_size(last.peak), where))
    return shown[:3]


def _largest(fit: Fit) -> str:
    return {"limit": f"{fit.largest}", "all": f"≥ {fit.largest}", "none": "none", "no-answer": "no answer"}[fit.outcome]


def answers_table(result: Result, vary: Vary) -> Table:
    rows: list[list[Text]] = [
        [
            short(fit.label),
            Span(_largest(fit), "strong"),
            *("–" if size is None else format_size(size) for size in (fit.peak, fit.spare)),
            str(fit.runs),
        ]
        for fit in result.fits
    ]
    columns = [short(vary.package or "Repro"), f"Largest {vary.name}", "Peak", "To spare", "Runs"]
    caption = f"Of the values of {vary.name} that were run, within {vary.low} to {vary.high}, on {result.device}"
    return Table(caption, columns, rows, range(1, 5))


def runs_table(result: Result) -> Table:
    rows: list[list[Text]] = [
        [tables.name(point), tables.status(point), figure(point, "peak"), figure(point, "reserved")]
        for point in result.points
    ]
    caption = f"{tables.describe(None, result.points)}, on {result.device}"
    return Table(caption, ["Run", "Status", "peak", "reserved"], rows, (2, 3))


def chart(result: Result, vary: Vary) -> list[Chart]:
    """The answer by version or, where there is one version, the peak by value."""
    device = one_line(str(result.device), 60)
    if len(result.fits) == 1:
        labels = [point.cell.get(vary.name, "") for point in result.points]
        values = [_peak(position, point) for position, point in enumerate(result.points)]
        plot = Series(f"peak by {vary.name}", device, labels, values)
    else:
        labels = [one_line(short(fit.label), 16) for fit in result.fits]
        sizes = {at: fit.largest or 0 for at, fit in enumerate(result.fits) if fit.outcome != "no-answer"}
        values = [
            PlotValue(at, sizes.get(at), high=at in sizes and sizes[at] < max(sizes.values()), text=_largest(fit))
            for at, fit in enumerate(result.fits)
        ]
        moves = [(old, new, sizes[new] - sizes[old]) for old, new in zip(sizes, list(sizes)[1:], strict=False)]
        steps = [PlotChange(old, new, f"▼ −{-by}" if by < 0 else f"▲ +{by}", by < 0) for old, new, by in moves if by]
        title = f"largest {vary.name} by {short(vary.package or '')} version"
        plot = Series(title, device, labels, values, steps, counts=True)
    return [Chart(plot)] if any(value.bytes is not None for value in plot.values) else []


def _peak(position: int, point: Point) -> PlotValue:
    size = point.figures.get("peak") if point.ran else None
    remark = tables.status(point).text if size is None else ""
    return PlotValue(position, size, remark, is_bound(point), is_bound(point))
