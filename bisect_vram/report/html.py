"""A page as one HTML file, with no script and nothing to fetch."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from functools import cache as memoize
from itertools import count
from pathlib import Path

import jinja2
from markupsafe import Markup

from .. import __version__, cache
from ..sizes import MIB
from .document import Block, Page, Room, address, left_out, spans, trimmed
from .plots import Plot
from .words import one_line

LARGEST = 20 * MIB  # GitHub attaches files of up to 25 MB.
_ROOMS = [Room(1000, 100_000, 300), Room(100, 10_000, 40), Room(20, 2000, 12), Room(5, 500, 4)]
_MOST_CHARTS = 40
_HERE = Path(__file__).parent


def render(page: Page) -> str:
    for room in _ROOMS:
        text = _render(page, trimmed(page.blocks, room))
        if len(text.encode()) <= LARGEST:
            return text
    return _render(page, [left_out(len(page.blocks), "part")])


def _render(page: Page, blocks: Sequence[Block]) -> str:
    numbers = count()

    def chart(plot: Plot) -> Markup:
        number = next(numbers)
        # Two copies of a chart on one page must not share their element ids.
        return Markup(_chart(plot).replace("chart-id-", f"c{number}-") if number < _MOST_CHARTS else "")

    return _template().render(page=page, blocks=blocks, chart=chart)


def _chart(plot: Plot) -> str:
    """The drawn chart. Importing matplotlib takes longer than all the rest, so it is left for a miss."""
    path = None
    with suppress(OSError):  # A cache that cannot be written only costs time.
        path = cache.area("charts") / cache.digest(plot, _drawing_code())
    if path and (saved := cache.load(path, str)):
        return saved
    from .charts import draw

    drawn = draw(plot)
    with suppress(OSError):
        if path:
            cache.store(path, drawn)
    return drawn


@memoize
def _drawing_code() -> str:
    return cache.digest(__version__, [path.read_text("utf-8") for path in sorted(_HERE.glob("chart*.py"))])


class _CompiledTemplates(jinja2.BytecodeCache):
    """Keeps compiled templates under a checksum, as everything in the cache is."""

    def load_bytecode(self, bucket: jinja2.bccache.Bucket) -> None:
        with suppress(OSError):
            bucket.bytecode_from_string(cache.load(self._path(bucket), bytes) or b"")

    def dump_bytecode(self, bucket: jinja2.bccache.Bucket) -> None:
        with suppress(OSError):
            cache.store(self._path(bucket), bucket.bytecode_to_string())

    def _path(self, bucket: jinja2.bccache.Bucket) -> Path:
        return cache.area("charts") / cache.digest(bucket.checksum, jinja2.__version__, __version__)


@memoize
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_HERE / "templates"),
        bytecode_cache=_CompiledTemplates(),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(spans=spans, line=one_line, address=address, kind=lambda block: type(block).__name__)
    return environment.get_template("page.html")
