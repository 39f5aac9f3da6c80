"""Choosing a result's charts."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Sequence

from ...results.result import Change, Point, Scan
from ..render.document import Chart
from ..render.plots import Bars, ByStep, Plot, PlotChange, PlotValue, Role, Series, Timelines, Trace
from ..render.words import STATUS, brief, is_bound, one_line, short, step
from . import tables
from .view import ResultView, is_measured, metrics_of

_MOST_SERIES = 6
_MOST_TIMELINES = 3
_MOST_BARS = 12
_MOST_SAMPLES = 1000
_MOST_MARKS = 60
_FEWEST_STEPS = 5  # for a chart by step


def overview(view: ResultView) -> list[Chart]:
    """Bytes by version, or by whatever else tells the points apart. The first chart is the one for the verdict."""
    result, main = view.result, view.main_change()
    plots: list[Plot | None] = []
    culprit = view.commit(main) if main else None

    def order(scan: Scan) -> tuple[bool, ...]:
        """First the commits among which the culprit was found, then the ranges that were asked for."""
        other_repro = not main or scan.repro != main.repro
        shows_culprit = culprit is not None and scan.outcome == "changed" and culprit.hash in scan.candidates[1:]
        return other_repro or not shows_culprit, scan.within is not None, other_repro

    for scan in sorted(result.scans, key=order):
        changed = [
            c.metric for c in [*filter(None, [main]), *result.changes] if c.repro == scan.repro and c.like is None
        ]
        metrics = [metric for metric in dict.fromkeys(changed) if metric in scan.metrics] or scan.metrics
        plots += [_series(view, scan, metric) for metric in metrics[:_MOST_SERIES]]
    loose = next((points for scan, points in tables.groups(view) if scan is None), [])
    if len(loose) > 1:
        metric = main.metric if main else next(iter(metrics_of(loose, view.judged(loose[0].repro))), "")
        plots.append(_bars(view, loose[:_MOST_BARS], metric))
    elif len(result.points) == 1:
        plots += [by_step(view, result.points[0]), over_time(view, result.points[0])]
    return [Chart(plot) for plot in plots if plot][:_MOST_SERIES]


def timelines(view: ResultView) -> list[Chart]:
    """The two sides of each change, overlaid; or the two ends, where nothing changed."""
    main = view.main_change()
    pairs: dict[frozenset[int], list[tuple[Point, Role]]] = {}
    for change in [*filter(None, [main]), *view.changes]:
        before, after = view.sides(change)
        if before and after:
            worse, better = (after, before) if change.direction == "regression" else (before, after)
            pairs.setdefault(frozenset((id(before), id(after))), [(worse, "worse"), (better, "better")])
    for _, points in tables.groups(view) if not pairs and len(view.result.points) > 1 else []:
        ran = [point for point in points if is_measured(point)]
        ends: list[tuple[Point, Role]] = [(point, "only") for point in ran[-1:]]
        pairs[frozenset(map(id, points))] = ends + [(point, "better") for point in ran[:-1][:1]]
    plots = (_timelines(view, sides) for sides in list(pairs.values())[:_MOST_TIMELINES])
    return [Chart(plot) for plot in plots if plot]


def over_time(view: ResultView, point: Point) -> Timelines | None:
    return _timelines(view, [(point, "only")])


def by_step(view: ResultView, point: Point, title: str = "Peak memory by step") -> ByStep | None:
    if max((row[0] for row in point.by_step), default=0) < _FEWEST_STEPS:
        return None
    failure = (point.out_of_memory.step, point.needed) if point.status == "oom" and point.out_of_memory else None
    capacity = view.result.device.capacity if failure or view.result.kind == "fit" else None
    return ByStep(title, one_line(view.device, 60), list(point.by_step), capacity, failure)


def _value(position: int, point: Point, metric: str, floor: int | None) -> PlotValue:
    """A size above ``floor`` is drawn as the worse side of a change."""
    if not is_measured(point):
        return PlotValue(position, None, tables.status(point).text)
    size = point.figures.get(metric)
    remark = "" if size is not None else STATUS["oom"] if is_bound(point) else "no figure"
    high = is_bound(point) or (floor is not None and size is not None and size > floor)
    return PlotValue(position, size, remark, is_bound(point), high)


def _floor(changes: Sequence[Change]) -> int | None:
    return min(((c.before_bytes + c.after_bytes) // 2 for c in changes if not c.lower_bound), default=None)


def _series(view: ResultView, scan: Scan, metric: str) -> Series | None:
    positions = {label: position for position, label in enumerate(scan.candidates)}
    changes = [c for c in view.result.changes if (c.repro, c.package, c.metric) == (scan.repro, scan.package, metric)]
    spans = [(span, change) for change in changes if (span := _span(view, positions, change))]
    floor = _floor([change for _, change in spans])
    points = view.points(scan)
    values = [_value(positions[point.label], point, metric, floor) for point in points]
    if all(value.bytes is None for value in values):
        return None
    yanked = {point.label for point in points if point.yanked}
    labels = [one_line(short(label), 16) + ("\nyanked" if label in yanked else "") for label in scan.candidates]
    steps = {
        span: PlotChange(
            *span, step(change) + ", a merge" * _is_merge(scan, span, change), change.direction == "regression"
        )
        for span, change in spans
    }
    by = "commit" if any(point.commit for point in points) else "version"
    title = f"{brief(metric)} by {short(scan.package)} {by}"
    if len(view.repros) > 1:
        title += f" in {short(scan.repro)}"
    if scan.within:
        title += f", {short(scan.within[0])} to {short(scan.within[1])}"
    for span, change in [(span, change) for span, change in spans if _is_merge(scan, span, change)][:1]:
        title += f" ({labels[span[1]]} is a merge that brings in {short(change.after)})"
    return Series(title, one_line(view.device, 60), labels, values, list(steps.values()))


def _is_merge(scan: Scan, span: tuple[int, int], change: Change) -> bool:
    """The step is drawn at a merge, and not at the commit that made it."""
    return scan.candidates[span[1]] != change.after


def _span(view: ResultView, positions: dict[str, int], change: Change) -> tuple[int, int] | None:
    """The positions of a change's two sides among the candidates. A change inside a merge is put at that merge."""
    ends = change.before, change.after
    for _ in view.result.scans:
        if ends[0] in positions and ends[1] in positions:
            return positions[ends[0]], positions[ends[1]]
        inner = (s for s in view.result.scans if s.repro == change.repro and set(ends) <= set(s.candidates))
        if change.within or not (outer := next((scan.within for scan in inner if scan.within), None)):
            break
        ends = outer
    return None


def _bars(view: ResultView, points: Sequence[Point], metric: str) -> Bars | None:
    floor = _floor([change for change in view.changes if change.metric == metric])
    values = [_value(position, point, metric, floor) for position, point in enumerate(points)]
    if all(value.bytes is None for value in values):
        return None
    return Bars(short(metric), one_line(view.device, 60), [tables.name(p) for p in points], values)


def _timelines(view: ResultView, sides: Sequence[tuple[Point, Role]]) -> Timelines | None:
    traces = [trace for point, role in sides if (trace := _trace(point, role))]
    if not traces:
        return None
    finished = [point.status == "ok" for point, _ in sides]
    if len(traces) == 2:
        model = 0 if finished[0] else 1
        traces[1 - model] = _aligned(traces[1 - model], traces[model], all(finished))
    title = "Allocated and reserved memory" + (
        f" in {short(sides[0][0].repro)}" if len(view.repros) > 1 and view.scans else ""
    )
    full = any(point.status == "oom" for point, _ in sides)
    return Timelines(title, one_line(view.device, 60), traces, full and view.result.device.capacity or None)


def _trace(point: Point, role: Role) -> Trace | None:
    """Time counts from the first allocation, since imports take a different time in every run."""
    first = next((index for index, sample in enumerate(point.timeline) if sample[1] or sample[2]), None)
    if first is None:
        return None
    start = point.timeline[first][0]
    samples = [(round(seconds - start, 3), allocated, reserved) for seconds, allocated, reserved in point.timeline]
    marks = [(one_line(m.name, 24), round(max(m.seconds - start, 0), 3), m.allocated) for m in point.marks]
    named = {mark[0]: mark for mark in reversed(marks)}  # Thinning must keep the first mark of each name.
    shown = sorted({*list(named.values())[-_MOST_MARKS:], *marks[:: len(marks) // _MOST_MARKS + 1]}, key=lambda m: m[1])
    label = tables.name(point) + (" (out of memory)" if point.status == "oom" else "")
    return Trace(label, role, [(0.0, 0, 0), *_thinned(samples[first:])], shown)


def _aligned(trace: Trace, model: Trace, same_end: bool) -> Trace:
    """``trace`` on ``model``'s clock, so that their marks coincide: a busy machine can slow one run tenfold."""
    own, theirs = ({name: seconds for name, seconds, _ in reversed(each.marks)} for each in (trace, model))
    meetings = sorted((own[name], theirs[name]) for name in own.keys() & theirs.keys())
    if same_end:
        meetings.append((trace.samples[-1][0], model.samples[-1][0]))
    knots = [(0.0, 0.0)]
    for meeting in meetings:
        if meeting[0] > knots[-1][0] and meeting[1] > knots[-1][1]:
            knots.append(meeting)
    if len(knots) == 1:
        return trace

    def moved(seconds: float) -> float:
        index = min(max(bisect_left(knots, (seconds,)), 1), len(knots) - 1)
        (start, to_start), (end, to_end) = knots[index - 1 : index + 1]
        return round(to_start + (seconds - start) * (to_end - to_start) / (end - start), 3)

    samples = [(moved(seconds), allocated, reserved) for seconds, allocated, reserved in trace.samples]
    return Trace(trace.label, trace.role, samples, [(name, moved(at), size) for name, at, size in trace.marks])


def _thinned(samples: list[tuple[float, int, int]]) -> list[tuple[float, int, int]]:
    """The lowest and highest of each slice, so that spikes survive."""
    if len(samples) <= _MOST_SAMPLES:
        return samples
    stride = 2 * len(samples) // _MOST_SAMPLES + 1
    slices = (samples[start : start + stride] for start in range(0, len(samples), stride))
    return sorted({samples[-1], *(pick(part, key=lambda s: s[1]) for part in slices for pick in (min, max))})
