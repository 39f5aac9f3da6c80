"""A result in the terminal: the figures, the cause in a few lines, the verdict, and where the files are."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text as RichText

from ...results.cause import Cause
from ...results.result import Result
from ...support.sizes import format_size
from ..content import notes, pages, tables, verdict, why
from ..content.view import ResultView
from ..publish.folder import HTML, MARKDOWN
from .document import Span, Table, Text, spans
from .words import STATUS, count, one_line, signed

_STYLES = {"": "", "code": "cyan", "strong": "bold", "quiet": "dim", "bad": "bold red", "good": "bold green"}
_MOST_ROWS = 40
_MOST_LINES = 4
_ASCII = str.maketrans(
    {"→": "->", "↓": "v", "≥": ">=", "▲": "^", "▼": "v", "−": "-", "–": "-", "“": '"', "”": '"', "…": "...", "·": "-"}
)


def show(result: Result, console: Console, out: Path | None = None) -> None:
    """Print the result. ``out`` is the folder that its report was written to."""
    if result.matrix:
        from ..matrix.terminal import digest
        from ..matrix.view import MatrixView

        shown, paragraphs = digest(MatrixView(result, result.matrix), out)
    else:
        found = ResultView(result)
        shown, paragraphs = list(_tables(found, console.width)), [_problems(result), *_explanations(found)]
    for table in shown:
        console.print()
        _say(console, Span(table.caption, "quiet"))
        console.print(_table(console, table))
    paragraphs += [[Span(verdict.sentence(result), "strong")], _files(result, out)]
    for paragraph in paragraphs:
        if paragraph:
            console.print()
        for line in paragraph:
            _say(console, line)


def _tables(found: ResultView, width: int) -> Iterator[Table]:
    result, device = found.result, str(found.result.device)
    for scan, points in tables.groups(found):
        if len(result.points) == 1:
            if points[0].metrics:
                yield tables.metrics_table(points[0], found.judged(points[0].repro), device)
            continue
        most = tables.MOST_COLUMNS
        while _width(table := tables.points_table(found, scan, points, most)) > width and most > 1:
            most -= 1
        yield tables.condensed(found, table, points) if len(points) > 12 else table
    if result.gates:
        yield tables.gates_table(result)


def _width(table: Table) -> int:
    columns = zip(table.columns, *table.rows[:_MOST_ROWS], strict=True)
    return sum(2 + max(sum(len(span.text) for span in spans(cell)) for cell in column) for column in columns)


def _problems(result: Result) -> list[Text]:
    several = len({point.repro for point in result.points}) > 1
    failures: list[Text] = [
        [
            Span(f"{tables.names(alike, several)}: {STATUS[alike[0].status]}.", "strong"),
            f" {one_line(alike[0].reason or '', 300)}",
        ]
        for alike in tables.by_reason(result.points)
    ]
    caveats: list[Text] = [Span(f"Note: {one_line(note, 300)}", "quiet") for note in notes.gather(result)]
    limits: list[Text] = [
        one_line(f"{scan.repro}: {scan.reason}", 300)
        for scan in result.scans
        if scan.reason and scan.outcome in ("changed", "unchanged")
    ]
    if result.blame and result.blame.reason and result.blame.outcome == "changed":
        limits.insert(0, one_line(result.blame.reason, 600))
    return [*_few(failures, "more failure"), *limits[:_MOST_LINES], *_few(caveats, "more note")]


def _few(lines: list[Text], noun: str) -> list[Text]:
    if len(lines) <= _MOST_LINES:
        return lines
    return [*lines[: _MOST_LINES - 1], Span(f"{count(len(lines) - _MOST_LINES + 1, noun)} in the report.", "quiet")]


def _explanations(found: ResultView) -> Iterator[list[Text]]:
    device = str(found.result.device)
    if found.result.cause:
        yield _cause(found.result.cause, device)
    told: set[tuple[str, str, str]] = set()
    for change in found.changes:
        boundary = (change.repro, change.before, change.after)
        if boundary in told or len(told) == _MOST_LINES + 2:
            continue
        told.add(boundary)
        lines = pages.evidence(found, change)[:_MOST_LINES]
        main = found.main_change()
        shown = main if main and boundary == (main.repro, main.before, main.after) else change
        if cause := pages.cause_of(found, shown):
            lines += _cause(cause, device) if shown is main else _cause(cause, device)[:1]
        if lines:
            sides = f"{found.name(change, change.before)} → {found.name(change, change.after)}"
            indented: list[Text] = [["  ", *spans(line)] for line in lines]
            yield [Span(f"{change.package} {sides}".strip(), "strong"), *indented]


def _cause(cause: Cause, device: str) -> list[Text]:
    lines: list[Text] = [why.summary(cause)]
    for holder in cause.holders[:1]:
        chain = [link.name for link in holder.chain]
        if len(chain) > 1 and not holder.cycle:
            lines.append(Span(" → ".join(chain if len(chain) <= 5 else [*chain[:3], "…", chain[-1]]), "quiet"))
    said = cause.summary.replace("`", "")
    for holder in (holder for holder in cause.holders[:3] if holder.name.replace("`", "") not in said):
        source = next((why.place(link.file, link.line) for link in holder.chain if link.file), "")
        name = why.holder_name(holder)
        lines.append([f"{format_size(holder.bytes)} held by ", *name, Span(f" {source}", "quiet")])
    for site in cause.sites[:2] if not cause.holders and not cause.segments else []:
        if site.function not in said:
            lines.append([f"{signed(site.after_bytes - site.before_bytes)} in ", *why.located(site)])
    for hunk in cause.hunks[:1]:
        changed = [line for line in hunk.lines if line[:1] in ("+", "-") and line[1:].strip()]
        lines.append(["Changed: ", Span(hunk.function, "code"), Span(f" {hunk.file}", "quiet")])
        lines += [Span(one_line(line, 110), "good" if line[0] == "+" else "bad") for line in changed[:_MOST_LINES]]
    return lines + [["Try: ", *why.advice(tested, device)] for tested in cause.advice[:2]]


def _files(result: Result, out: Path | None) -> list[Text]:
    if out is None:
        return []
    if result.matrix:
        return [["Report: ", Span(str(out / HTML), "code")]]
    return [
        ["Report: ", Span(str(out / HTML), "code")],
        ["For an issue, paste ", Span(str(out / MARKDOWN), "code"), f" and drag {HTML} into it."],
    ]


def _say(console: Console, text: Text) -> None:
    console.print(_rich(console, text), soft_wrap=True)


def _rich(console: Console, text: Text) -> RichText:
    """Rich reads no markup in a ``Text``."""
    line = RichText("  " if isinstance(text, list) and text[:1] == ["  "] else "")
    for span in spans(text[1:] if line and isinstance(text, list) else text):
        shown = span.text
        if not console.encoding.startswith("utf"):
            shown = shown.translate(_ASCII).encode(console.encoding, "replace").decode(console.encoding)
        line.append(shown, _STYLES[span.style])
    return line


def _table(console: Console, table: Table) -> RichTable:
    drawn = RichTable(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 0, 0, 1))
    for index, name in enumerate(table.columns):
        drawn.add_column(_rich(console, name), justify="right" if index in table.numeric else "left", overflow="fold")
    for row in table.rows[:_MOST_ROWS]:
        drawn.add_row(*(_rich(console, cell) for cell in row))
    if len(table.rows) > _MOST_ROWS:
        drawn.add_row(RichText(f"{len(table.rows) - _MOST_ROWS:,} more", "dim"))
    return drawn
