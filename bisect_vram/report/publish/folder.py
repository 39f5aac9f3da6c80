"""Writing the output folder."""

from __future__ import annotations

import os
import re
from contextlib import suppress
from pathlib import Path

import msgspec

from ...results.result import Result
from ...results.saved import RESULT, load
from ...support.cache import write_atomically
from ...support.errors import InputError, TransientError
from ..content.pages import page as result_page
from ..filenames import HTML, JUNIT, MARKDOWN
from ..matrix import junit
from ..matrix.page import page as matrix_page
from ..matrix.view import MatrixView
from ..render import markdown
from ..render.chart_cache import remembered
from ..render.document import Page
from .files import Publisher

_NUMBERS = re.compile(rb"\[\n +(-?\d[\d.e+-]*),\n +(\d+),\n +(\d+)\n +\]")


def write(result: Result, out: str | os.PathLike[str], *, redact_source: bool = False) -> Result:
    """Save ``result.json``, ``report.html`` and ``report.md`` in ``out``, and return the result as it was saved.

    A matrix also gets ``junit.xml`` and, in GitHub Actions, a step summary.
    Secrets and home paths are removed from it, and from the logs and snapshots in ``out`` that it names.
    ``redact_source`` also removes upstream source lines, snapshots and every local absolute path.
    """
    out = Path(out)
    publisher = Publisher(redact_source)
    published = publisher.result(result)
    try:
        out.mkdir(parents=True, exist_ok=True)
        if redact_source or not _holds(out, published):
            write_atomically(out / RESULT, _encode(published))
        publisher.files(result, out)
        _write_pages(published, out)
    except OSError as error:
        raise TransientError(
            f"cannot write the report to {out}: {error.strerror or error}",
            "Free some space or choose another --out, then repeat the command: the measurements are cached.",
        ) from None
    return published


def _holds(out: Path, result: Result) -> bool:
    """Whether ``out`` has this result already. Saving it again would drop any fields from a later release."""
    try:
        return load(out / RESULT) == result
    except InputError:
        return False


def _write_pages(result: Result, out: Path) -> None:
    matrix = MatrixView(result, result.matrix) if result.matrix else None
    if matrix:
        write_atomically(out / JUNIT, junit.render(matrix))
    page = matrix_page(matrix) if matrix else result_page(result)
    text = markdown.render(page)
    write_atomically(out / MARKDOWN, text.encode())
    write_atomically(out / HTML, remembered(page, lambda: _html(page)).encode())
    if matrix and not matrix.is_shard and (summary := os.environ.get("GITHUB_STEP_SUMMARY")):
        with suppress(OSError), open(summary, "a", encoding="utf-8") as stream:
            stream.write(text + "\n")


def _html(page: Page) -> str:
    from ..render import html  # jinja2 is slow to import, and a cached page does not need it.

    return html.render(page)


def _encode(result: Result) -> bytes:
    """Indented JSON, with each sample of a timeline on one line."""
    return _NUMBERS.sub(rb"[\1, \2, \3]", msgspec.json.format(msgspec.json.encode(result), indent=1)) + b"\n"
