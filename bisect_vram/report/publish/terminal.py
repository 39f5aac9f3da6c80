"""Printing a result's summary, and where its files are."""

from pathlib import Path

from rich.console import Console

from ...results.history import History
from ...results.result import Result
from ..content import survey
from ..content.saved import as_shown
from ..content.terminal import summary
from ..filenames import HTML, INDEX, MARKDOWN
from ..history.view import HistoryView
from ..matrix.terminal import summary as matrix_summary
from ..matrix.view import MatrixView
from ..render.document import Span, Text, code
from ..render.terminal import draw


def show_history(history: History, console: Console, out: Path) -> None:
    draw(console, [[Span(HistoryView(history).sentence(), "strong")], [["History: ", code(str(out / INDEX))]]])


def show(result: Result, console: Console, out: Path | None = None) -> None:
    """``out`` is the folder that the result's report was written to."""
    result = as_shown(result)
    files: list[Text] = [["Report: ", code(str(out / HTML))]] if out else []
    if result.matrix:
        parts = matrix_summary(MatrixView(result, result.matrix), out)
    else:
        parts = survey.summary(result) if survey.is_survey(result) else summary(result, console.width)
        if out:
            files.append(["For an issue, paste ", code(str(out / MARKDOWN)), f" and drag {HTML} into it."])
    draw(console, [*parts, files])
