"""Writing the output folder."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import msgspec

from ...results.result import Result
from ...results.saved import RESULT, load
from ...support import secrets
from ...support.errors import InputError, TransientError
from ...support.scrub import scrub
from ..content import glossary, suite, survey
from ..content.pages import page as result_page
from ..content.saved import as_shown
from ..filenames import HTML, ISSUE, JUNIT, MARKDOWN
from ..matrix import junit
from ..matrix.page import page as matrix_page
from ..matrix.view import MatrixView
from ..render import markdown
from ..render.chart_cache import remembered
from ..render.document import Page, Paragraph, Span
from .files import Publisher, inside, logs, with_source
from .junit import render as tests_as_junit
from .ownership import OutputFolder, is_within, locked

_NUMBERS = re.compile(rb"\[\n +(-?\d[\d.e+-]*),\n +(\d+),\n +(\d+)\n +\]")


@secrets.one_command()
def write(
    result: Result,
    out: str | os.PathLike[str],
    *,
    redact_source: bool = False,
    sources: Mapping[str, Path] | None = None,
    issue: bool = False,
) -> Result:
    """Save ``result.json``, ``report.html`` and ``report.md`` in ``out``, and return the result as it was saved.

    A matrix or a pytest suite also gets ``junit.xml``, and ``issue`` adds ``issue.md``. In GitHub Actions, a matrix and
    a comparison get a step summary.
    ``sources`` says where the logs and snapshots that the result names are, unless they are in ``out`` already.
    Secrets and home paths are removed from everything before it is written, and our other files in ``out`` go.
    ``redact_source`` also removes upstream source lines, snapshots and every local absolute path.
    """
    out = Path(out)
    try:
        with locked(out):
            return _fill(OutputFolder(out), result, sources or {}, redact_source, issue)
    except OSError as error:
        raise TransientError(
            f"cannot write the report to {out}: {error.strerror or error}",
            "Free some space or choose another --out, then repeat the command: the measurements are cached.",
        ) from None


def write_reason(title: str, reason: str, out: Path) -> None:
    """For a gate that could not begin. The reports say why, and there is no result that could pass for a baseline."""
    page = Page(title, f"Nothing was measured: {scrub(reason)}", [], "Made by bisect-vram.")
    with suppress(OSError), locked(out):  # The reason matters more than a fault in writing it.
        folder = OutputFolder(out)
        folder.keep_only([])
        folder.write(MARKDOWN, markdown.render(page).encode())
        folder.write(HTML, as_html(page, []).encode())


def _fill(
    folder: OutputFolder, result: Result, sources: Mapping[str, Path], redact_source: bool, issue: bool
) -> Result:
    out = folder.path
    copied = {
        name: path
        for name in logs(result) + ([] if redact_source else with_source(result))
        if is_within(name) and (path := _source(name, sources, folder))
    }
    publisher = Publisher(result, redact_source, copied)
    published = publisher.result()
    # A bisection's folder that is rebuilt by itself keeps its issue.md.
    issue = issue or (_is_bisection(out) and folder.ours(ISSUE) is not None)
    names = [RESULT, HTML, MARKDOWN, *[JUNIT] * bool(result.matrix or suite.suites(result)), *[ISSUE] * issue, *copied]
    folder.check(names)
    bisections = [regression.folder for regression in result.matrix.regressions] if result.matrix else []
    folder.keep_only(names, bisections)
    if redact_source or not _holds(out, published):
        folder.write(RESULT, _encode(published))
    for name, path in copied.items():
        if (data := publisher.file(name, path)) is None:
            names.remove(name)
        else:
            folder.write(name, data)
    beside = [name for name in copied if name in names and (out / name).stat().st_size]
    beside += [f"{name}/{HTML}" for name in bisections if name and inside(out, f"{name}/{HTML}")]
    _write_pages(as_shown(published), folder, issue, beside)
    folder.keep_only(names, bisections)
    return published


def _is_bisection(out: Path) -> bool:
    return out.absolute().parent.name == "bisections"


def _source(name: str, sources: Mapping[str, Path], folder: OutputFolder) -> Path | None:
    return sources[name] if name in sources and sources[name].is_file() else folder.ours(name)


def _holds(out: Path, result: Result) -> bool:
    """Whether ``out`` has this result already. Saving it again would drop any fields from a later release."""
    try:
        return load(out / RESULT) == result
    except InputError:
        return False


def _write_pages(result: Result, folder: OutputFolder, issue: bool, beside: list[str]) -> None:
    """``beside`` are the files that the page may link to."""
    matrix = MatrixView(result, result.matrix) if result.matrix else None
    if matrix:
        folder.write(JUNIT, junit.render(matrix))
    elif suite.suites(result):
        folder.write(JUNIT, tests_as_junit(result))
    page = matrix_page(matrix) if matrix else survey.page(result) if survey.is_survey(result) else result_page(result)
    text = markdown.render(page)
    for name in (MARKDOWN, *[ISSUE] * issue):
        folder.write(name, text.encode())
    if issue and _is_bisection(folder.path):
        beside = [*beside, f"../../{HTML}"]
        page.blocks = [Paragraph(Span("← The matrix that found this, two folders up", link=beside[-1])), *page.blocks]
    folder.write(HTML, remembered((page, beside), lambda: as_html(page, beside)).encode())
    if (result.comparison or (matrix and not matrix.is_shard)) and (summary := os.environ.get("GITHUB_STEP_SUMMARY")):
        with suppress(OSError), open(summary, "a", encoding="utf-8") as stream:
            stream.write(text + "\n")


def as_html(page: Page, beside: list[str]) -> str:
    from ..render import html  # jinja2 is slow to import, and a cached page does not need it.

    return html.render(glossary.added_to(page), beside)


def _encode(result: Result) -> bytes:
    """Indented JSON, with each sample of a timeline on one line."""
    return _NUMBERS.sub(rb"[\1, \2, \3]", msgspec.json.format(msgspec.json.encode(result), indent=1)) + b"\n"
