"""A page as one HTML file with nothing to fetch. Its one script adds copy buttons and filters, and no content."""

from __future__ import annotations

import base64
import hashlib
import os
import sys
from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import cache as memoize
from itertools import count
from pathlib import Path

import jinja2
from markupsafe import Markup

from ...support.sizes import MIB
from . import trends
from .chart_cache import remembered
from .document import Block, Page, Room, Section, address, is_web, left_out, spans, trimmed, walk
from .plots import Plot
from .words import one_line

LARGEST = 20 * MIB  # GitHub attaches files of up to 25 MB.
_ROOMS = [Room(2000, 100_000, 2000, searches=True), Room(100, 10_000, 40), Room(20, 2000, 12), Room(5, 500, 4)]
_TEMPLATES = Path(__file__).with_name("templates")


def render(page: Page, files: Collection[str] = ()) -> str:
    """``files`` are those beside the page that are worth opening. A link to any other is left as text."""
    for room in _ROOMS:
        text = _render(page, trimmed(page.blocks, room), files)
        if len(text.encode()) <= LARGEST:
            return text
    return _render(page, [left_out(len(page.blocks), "part")], files)


def _render(page: Page, blocks: Sequence[Block], files: Collection[str]) -> str:
    numbers = count()
    anchors = [f"#{block.anchor}" for block in walk(blocks) if isinstance(block, Section) and block.anchor]
    targets = {address(name) for name in (*files, *anchors)}

    def reachable(link: str | None) -> bool:
        return link is not None and (is_web(link) or link in targets)

    def chart(plot: Plot) -> Markup:
        # Two copies of a chart on one page must not share their element ids.
        return Markup(remembered(plot, lambda: _draw(plot)).replace("chart-id-", f"c{next(numbers)}-"))

    style, script = (Markup((_TEMPLATES / name).read_text("utf-8")) for name in ("page.css", "page.js"))
    checksum = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    helpers = {"chart": chart, "lay_out": trends.lay_out, "reachable": reachable}
    return _template().render(page=page, blocks=blocks, style=style, script=script, checksum=checksum, **helpers)


def _draw(plot: Plot) -> str:
    """Importing matplotlib takes longer than all the rest, so it waits until there is something to draw."""
    # It refuses to load if this names a backend that is not installed here, as it does in a notebook's shell.
    if "matplotlib" not in sys.modules and (backend := os.environ.pop("MPLBACKEND", None)):
        try:
            import matplotlib
        finally:
            os.environ["MPLBACKEND"] = backend
        with suppress(ValueError):  # A program that calls us may go on to show plots of its own.
            matplotlib.rcParams["backend"] = backend
    from .charts import draw

    return draw(plot)


@memoize
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters.update(spans=spans, line=one_line, address=address, kind=lambda block: type(block).__name__)
    return environment.from_string((_TEMPLATES / "page.html").read_text("utf-8"))
