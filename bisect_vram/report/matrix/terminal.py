"""What the terminal shows of a matrix."""

from __future__ import annotations

from pathlib import Path

from ..content import why
from ..filenames import ISSUE
from ..render.document import Span, Text
from ..render.terminal import Part
from ..render.words import count, one_line
from . import heat
from .page import headline
from .view import STATES, MatrixView

_MOST_MAPS = 40
_MOST_LINES = 10


def summary(matrix: MatrixView, out: Path | None) -> list[Part]:
    """The verdict, the regressions, the figures and the problems."""
    tables = [drawn.as_table(details=False) for drawn in heat.maps(matrix)[:_MOST_MAPS]]
    problems: list[Text] = []
    for cell in sorted(matrix.cells, key=lambda cell: not (cell.blocks_the_gate or cell.newly_broken or cell.over)):
        problems += [[Span("Over budget:", "bad"), f" {matrix.name(cell)}: {text}"] for text in matrix.overruns(cell)]
        if cell.unseen:
            title = "Newly broken:" if cell.newly_broken else "Not judged:"
            heading = Span(title, "bad" if cell.blocks_the_gate else "strong")
            problems.append([heading, f" {matrix.name(cell)}: {matrix.why_unjudged(cell, 240)}"])
        elif cell.state in ("failed", "timeout") and (point := matrix.point(cell)):
            heading = Span("Newly broken:", "bad") if cell.newly_broken else Span("Failed:", "strong")
            problems.append([heading, f" {matrix.name(cell)}: {one_line(point.reason or '', 200)}"])
    if len(problems) > _MOST_LINES:
        problems[_MOST_LINES:] = [Span(f"{count(len(problems) - _MOST_LINES, 'more problem')} in the report.", "quiet")]
    problems += [Span(f"Note: {one_line(note.message, 300)}", "quiet") for note in matrix.result.notes[:_MOST_LINES]]
    paragraphs = []
    for regression in [regression for state in STATES for regression in matrix.regressions(state)][: 2 * _MOST_LINES]:
        heading = Span(f"{regression.state.capitalize()}:", "bad" if regression.state == "new" else "strong")
        reason = f" ({regression.reason})" if regression.state == "accepted" else ""
        lines: list[Text] = [[heading, f" {headline(matrix, regression)}{reason}"]]
        if regression.state == "fixed":
            lines = [Span(headline(matrix, regression), "strong")]
        if regression.state == "new":
            if cause := matrix.change(regression).cause:
                lines.append(["  ", *why.summary(cause, details=False)])
            if out and regression.folder:
                body = Span(str(out / regression.folder / ISSUE), "code")
                lines.append(["  ", "For an issue, paste ", body, " and drag the report.html beside it into it."])
        paragraphs.append(lines)
    return [[Span(matrix.sentence(), "strong")], *paragraphs, *tables, problems]
