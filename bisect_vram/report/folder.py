"""Writing the output folder."""

from __future__ import annotations

import os
import re
from pathlib import Path

import msgspec

from ..cache import write_atomically
from ..errors import TransientError
from ..result import Result
from .saved import RESULT

HTML, MARKDOWN = "report.html", "report.md"
_NUMBERS = re.compile(rb"\[\n +(-?\d[\d.e+-]*),\n +(\d+),\n +(\d+)\n +\]")


def write(result: Result, out: str | os.PathLike[str], *, redact_source: bool = False) -> Result:
    """Save ``result.json``, ``report.html`` and ``report.md`` in ``out``, and return the result as it was saved.

    Secrets and home paths are removed from it, and from the logs and snapshots in ``out`` that it names.
    ``redact_source`` also removes upstream source lines, snapshots and every local absolute path.
    """
    from . import html, markdown, pages
    from .publish import Publisher

    out = Path(out)
    publisher = Publisher(redact_source)
    published = publisher.result(result)
    try:
        out.mkdir(parents=True, exist_ok=True)
        write_atomically(out / RESULT, _encode(published))
        publisher.files(result, out)
        page = pages.page(published)
        write_atomically(out / HTML, html.render(page).encode())
        write_atomically(out / MARKDOWN, markdown.render(page).encode())
    except OSError as error:
        raise TransientError(
            f"cannot write the report to {out}: {error.strerror or error}",
            "Free some space or choose another --out, then repeat the command: the measurements are cached.",
        ) from None
    return published


def _encode(result: Result) -> bytes:
    """Indented JSON, with each sample of a timeline on one line."""
    return _NUMBERS.sub(rb"[\1, \2, \3]", msgspec.json.format(msgspec.json.encode(result), indent=1)) + b"\n"
