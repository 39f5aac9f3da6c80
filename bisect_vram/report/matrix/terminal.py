"""What the terminal shows of a matrix."""

from __future__ import annotations

from pathlib import Path

from ..content import why
from ..publish.folder import ISSUE
from ..render.document import Span, Table, Text
from ..render.words import count, one_line
from . import heat
from .page import headline
from .view import STATES, MatrixView

_MOST_MAPS = 40
_MOST_LINES = 10


def digest(night: MatrixView, out: Path | None) -> tuple[list[Table], list[list[Text]]]:
    """Tables, then paragraphs."""
    tables = [drawn.as_table(details=False) for drawn in heat.maps(night)[:_MOST_MAPS]]
    problems: list[Text] = []
    for cell in sorted(night.cells, key=lambda cell: not (cell.newly_broken or cell.over)):
        problems += [[Span("Over budget:", "bad"), f" {night.name(cell)}: {text}"] for text in night.overruns(cell)]
        if cell.state in ("failed", "timeout") and (point := night.point(cell)):
            heading = Span("Newly broken:", "bad") if cell.newly_broken else Span("Failed:", "strong")
            problems.append([heading, f" {night.name(cell)}: {one_line(point.reason or '', 200)}"])
    if len(problems) > _MOST_LINES:
        problems[_MOST_LINES:] = [Span(f"{count(len(problems) - _MOST_LINES, 'more problem')} in the report.", "quiet")]
    problems += [Span(f"Note: {one_line(note.message, 300)}", "quiet") for note in night.result.notes[:_MOST_LINES]]
    paragraphs = [problems]
    for regression in [regression for state in STATES for regression in night.regressions(state)][: 2 * _MOST_LINES]:
        heading = Span(f"{regression.state.capitalize()}:", "bad" if regression.state == "new" else "strong")
        reason = f" ({regression.reason})" if regression.reason else ""
        lines: list[Text] = [[heading, f" {headline(night, regression)}{reason}"]]
        if regression.state == "new":
            if cause := night.change(regression).cause:
                lines.append(["  ", *why.summary(cause)])
            if out and regression.folder:
                body = Span(str(out / regression.folder / ISSUE), "code")
                lines.append(["  ", "For an issue, paste ", body, " and drag the report.html beside it into it."])
        paragraphs.append(lines)
    return tables, paragraphs
