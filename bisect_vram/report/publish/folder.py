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
from ..render.document import Page

HTML, MARKDOWN, JUNIT, ISSUE = "report.html", "report.md", "junit.xml", "issue.md"
_NUMBERS = re.compile(rb"\[\n +(-?\d[\d.e+-]*),\n +(\d+),\n +(\d+)\n +\]")


def write(result: Result, out: str | os.PathLike[str], *, redact_source: bool = False) -> Result:
    """Save ``result.json``, ``report.html`` and ``report.md`` in ``out``, and return the result as it was saved.

    A matrix also gets ``junit.xml`` and, in GitHub Actions, a step summary.
    Secrets and home paths are removed from it, and from the logs and snapshots in ``out`` that it names.
    ``redact_source`` also removes upstream source lines, snapshots and every local absolute path.
    """
    from .files import Publisher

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
    """Writing it again would only drop the fields that a later release added."""
    try:
        return load(out / RESULT) == result
    except InputError:
        return False


def _write_pages(result: Result, out: Path) -> None:
    from ..content import pages
    from ..render import markdown
    from ..render.chart_cache import remembered

    night = None
    if result.matrix:
        from ..matrix import junit
        from ..matrix import page as night_page
        from ..matrix.view import MatrixView

        night = MatrixView(result, result.matrix)
        write_atomically(out / JUNIT, junit.render(night))
    page = night_page.page(night) if night else pages.page(result)
    text = markdown.render(page)
    write_atomically(out / MARKDOWN, text.encode())
    write_atomically(out / HTML, remembered(page, str, lambda: _html(page)).encode())
    if night and not night.is_shard and (summary := os.environ.get("GITHUB_STEP_SUMMARY")):
        with suppress(OSError), open(summary, "a", encoding="utf-8") as stream:
            stream.write(text + "\n")


def _html(page: Page) -> str:
    from ..render import html

    return html.render(page)


def _encode(result: Result) -> bytes:
    """Indented JSON, with each sample of a timeline on one line."""
    return _NUMBERS.sub(rb"[\1, \2, \3]", msgspec.json.format(msgspec.json.encode(result), indent=1)) + b"\n"
