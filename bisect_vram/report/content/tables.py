"""Points and environments, as tables."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

from ...results.result import Commit, Point, Result, Scan, moves_between
from ...support.sizes import format_size
from ..render.document import Block, CodeBlock, Paragraph, Section, Span, Style, Table, Text, code
from ..render.words import STATUS, count, figure, is_bound, meaning, moves, one_line, series, short
from .view import ResultView, is_measured, metrics_of

MOST_COLUMNS = 5
_MOST_EXACT_COLUMNS = 40
_MOST_MARKS = 8
_LEFT_OVER = ("per_step", "residual", "uncollected", "growth")
_AT_MARKS = ("allocated", "peak")
_ARROWS: dict[str, tuple[str, Style]] = {"regression": ("▲ ", "bad"), "fix": ("▼ ", "good"), "": ("", "")}
_MAIN_PACKAGES = ("torch", "transformers", "diffusers", "peft", "trl", "accelerate", "bitsandbytes", "xformers")


def groups(view: ResultView) -> list[tuple[Scan | None, list[Point]]]:
    """Each scan with its points, then the points that belong to none."""
    scanned: list[tuple[Scan | None, list[Point]]] = [(scan, view.points(scan)) for scan in view.result.scans]
    placed = {id(point) for _, points in scanned for point in points}
    rest = [point for point in view.result.points if id(point) not in placed]
    return [(scan, points) for scan, points in [*scanned, (None, rest)] if points]


def describe(scan: Scan | None, points: Sequence[Point]) -> str:
    if scan is None:
        return ", ".join(short(repro) for repro in list(dict.fromkeys(point.repro for point in points))[:4])
    if scan.within:
        return f"{short(scan.repro)}, commits from {short(scan.within[0])} to {short(scan.within[1])}"
    return short(scan.repro)


def points_table(view: ResultView, scan: Scan | None, points: Sequence[Point], most: int = MOST_COLUMNS) -> Table:
    """One row for each point, with the judged metrics first and an arrow on the later side of each change."""
    judged = view.judged(points[0].repro)
    metrics = metrics_of(points, [*judged, "peak", "reserved", "residual"])
    metrics = [m for m in metrics if m in judged or any(point.metrics.get(m) for point in points)][:most]
    arrivals = {(c.repro, c.after, c.metric): c.direction for c in view.result.changes}
    dated = any(_date(point) for point in points)
    several = len({point.repro for point in points}) > 1
    rows = []
    for point in points:
        row: list[Text] = [label(point, several), *([_date(point)] if dated else []), status(point)]
        for metric in metrics:
            arrow, style = _ARROWS[arrivals.get((point.repro, point.label, metric), "")]
            row.append(Span(arrow + figure(point, metric), style))
        rows.append(row)
    columns = [short(scan.package) if scan and scan.package else "Run", *(["Date"] if dated else []), "Status"]
    caption = f"{describe(scan, points)}, on {view.device}"
    return Table(caption, [*columns, *map(short, metrics)], rows, range(len(columns), len(columns) + len(metrics)))


def condensed(view: ResultView, table: Table, points: Sequence[Point]) -> Table:
    """A table of points, with only the ends, the sides of each change and the rows where the status turns."""
    sides = {label for change in view.result.changes for label in (change.before, change.after)}
    rows: list[Sequence[Text]] = []
    passed = 0
    for index, (point, row) in enumerate(zip(points, table.rows, strict=True)):
        if 0 < index < len(points) - 1 and point.label not in sides and point.status == points[index - 1].status:
            passed += 1
            continue
        if passed == 1:
            rows.append(table.rows[index - 1])
        elif passed:
            rows.append([Span(f"{passed} more", "quiet"), *[""] * (len(row) - 1)])
        rows.append(row)
        passed = 0
    return Table(table.caption, table.columns, rows, table.numeric)


def name(point: Point, with_repro: bool = False) -> str:
    named = with_repro and point.label != point.repro
    return f"{short(point.repro)} {short(point.label)}" if named else short(point.label)


def label(point: Point, with_repro: bool = False) -> Text:
    text = name(point, with_repro)
    return [code(text, point.commit.url) if point.commit else text, Span(" yanked", "quiet") if point.yanked else ""]


def status(point: Point) -> Span:
    if point.status == "ok" and not is_measured(point):
        return Span("no GPU use", "strong", point.log)
    return Span(STATUS[point.status], "" if point.status == "ok" else "strong", point.log)


def _date(point: Point) -> str:
    return (point.date or (point.commit.date if point.commit else ""))[:10]


def commit_line(commit: Commit) -> list[str | Span]:
    line: list[str | Span] = [code(short(commit.hash), commit.url), f" {one_line(commit.subject, 200)}"]
    if commit.date:
        line.append(Span(f" {commit.date[:10]}", "quiet"))
    if commit.pull_request:
        line += [" · ", Span("pull request", link=commit.pull_request)]
    return line


def exact_table(points: Sequence[Point], caption: str) -> Table:
    """Every metric to the byte, with a row for each further run and each rank."""
    metrics = metrics_of(points)[:_MOST_EXACT_COLUMNS]
    several = len({point.repro for point in points}) > 1
    rows = []
    for point in (point for point in points if point.metrics):
        runs = [("", point.runs[0])]
        runs += [(f", rank {rank}", figures) for rank, figures in enumerate(point.ranks)]
        runs += [(f", run {run}", figures) for run, figures in enumerate(point.repeats, start=2)]
        bound = "≥ " if is_bound(point) else ""
        for suffix, figures in runs:
            cells = [f"{bound}{figures[metric]:,}" if metric in figures else "–" for metric in metrics]
            rows.append([name(point, several) + suffix, *cells, "" if suffix else f"{point.workspace:,}"])
    return Table(caption, ["Run", *map(short, metrics), "cuBLAS workspace"], rows, range(1, len(metrics) + 2))


def main_figures(view: ResultView, point: Point) -> Table:
    """Of one run: how much it needs, what was asked about, and what it leaves behind if that is anything."""
    asked = [metric for metric in view.judged(point.repro) if metric not in _LEFT_OVER]
    shown = ["peak", "reserved", "process", *asked, *(metric for metric in _LEFT_OVER if point.metrics.get(metric))]
    rows: list[list[Text]] = [
        [short(metric), figure(point, metric), Span(meaning(metric).partition(",")[0], "quiet")]
        for metric in dict.fromkeys(shown)
        if metric in point.metrics
    ]
    return Table(f"{short(point.repro)}, on {view.device}", ["Metric", "Size", "Meaning"], rows, (1,))


def every_figure(view: ResultView, point: Point) -> Table:
    """Of one run, with a row for each metric."""
    bound = "≥ " if is_bound(point) else ""
    rows: list[list[Text]] = [
        [metric, figure(point, metric), f"{bound}{point.figures[metric]:,}"]
        for metric in metrics_of([point], view.judged(point.repro))
    ]
    if point.workspace:
        rows.append(["cuBLAS workspace", format_size(point.workspace), f"{point.workspace:,}"])
    return Table(f"{short(point.repro)}, on {view.device}", ["Metric", "Size", "Bytes"], rows, (1, 2))


def marks_table(points: Sequence[Point], device: str) -> Table | None:
    """The script's own marks, in the order in which it reached them."""
    marks = list(dict.fromkeys(mark.name for point in points for mark in point.marks if mark.name != "step"))
    kinds = [kind for kind in _AT_MARKS if any(f"{kind}@{mark}" in p.metrics for p in points for mark in marks)]
    columns = ["Moment", *(kind + f" {name(point)}" * (len(points) > 1) for kind in kinds for point in points)]
    rows: list[list[Text]] = [
        [short(mark), *(figure(point, f"{kind}@{mark}") for kind in kinds for point in points)]
        for mark in marks[:_MOST_MARKS]
    ]
    if len(marks) > _MOST_MARKS:
        rows.append([Span(f"{len(marks) - _MOST_MARKS} more", "quiet"), *[""] * (len(columns) - 1)])
    caption = f"At the moments that the script names, on {device}"
    return Table(caption, columns, rows, range(1, len(columns))) if kinds else None


def gates_table(result: Result) -> Table:
    """A gate does not name its point: ``result.gates`` holds the same number for each point, in order."""
    each = len(result.gates) // len(result.points) if len(result.points) > 1 else 0
    rows: list[list[Text]] = [
        [
            gate.metric + (f" of {name(result.points[index // each])}" if each * len(result.points) > index else ""),
            format_size(gate.limit),
            "–" if gate.bytes is None else format_size(gate.bytes),
            Span("passed", "good") if gate.passed else Span("failed", "bad"),
        ]
        for index, gate in enumerate(result.gates)
    ]
    return Table(f"Limits, on {result.device}", ["Metric", "Limit", "Measured", "Result"], rows, (1, 2))


def by_reason(points: Sequence[Point]) -> list[list[Point]]:
    """The points that are not ``ok``, grouped by repro, status and reason."""
    alike: dict[tuple[str, str, str | None], list[Point]] = {}
    for point in points:
        if point.status != "ok":
            alike.setdefault((point.repro, point.status, point.reason), []).append(point)
    return list(alike.values())


def names(points: Sequence[Point], with_repro: bool = False) -> str:
    if len(points) <= 3:
        return ", ".join(name(point, with_repro and point is points[0]) for point in points)
    return f"{name(points[0], with_repro)} and {count(len(points) - 1, 'other')}"


def failures(points: Sequence[Point]) -> list[Block]:
    several = len({point.repro for point in points}) > 1
    blocks: list[Block] = []
    for alike in by_reason(points):
        first = alike[0]
        reason = first.reason or "no reason was recorded"
        blocks.append(Paragraph([Span(f"{names(alike, several)}: {STATUS[first.status]}.", "strong"), f" {reason}"]))
        if len(alike) > 3:
            blocks.append(Paragraph(Span(", ".join(name(point) for point in alike), "quiet")))
        if first.log_tail.strip():
            blocks.append(Section(f"End of the log of {name(first)}", [CodeBlock(first.log_tail)], folded=True))
    return blocks


def environment(points: Sequence[Point]) -> list[Block]:
    """What differs from each environment to the next, and the first one in full."""
    known = [point for point in points if point.packages]
    if not known:
        return []
    rows: list[list[Text]] = []
    for old, new in pairwise(known):
        before, after = {"python": old.python, **old.packages}, {"python": new.python, **new.packages}
        if moved := moves_between(before, after, but=[new.package or ""]):
            rows.append([f"{name(old)} → {name(new)}", moves(moved, 30)])
    blocks: list[Block] = []
    tested = known[0].package
    if rows:
        blocks.append(Table(f"Besides {tested}" if tested else "", ["Between", "What changed"], rows))
    elif len(known) > 1:
        blocks.append(Paragraph(f"Only {tested} differs between the runs." if tested else "All runs share it."))
    first = known[0]
    main = [f"{package} {short(first.packages[package])}" for package in _MAIN_PACKAGES if package in first.packages]
    blocks.append(Paragraph(f"{name(first)} ran with {series([f'Python {first.python}', *main], 12)}."))
    pins = "\n".join(f"{package}=={version}" for package, version in first.packages.items())
    title = f"Its {count(len(first.packages), 'package')}"
    return [*blocks, Section(title, [CodeBlock(pins, "sh")], folded=True)]
