"""A report as plain values. Text stays text here; each renderer escapes it for its own medium."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal
from urllib.parse import quote

from msgspec import Struct
from msgspec.structs import replace

from .plots import Plot, Trend
from .words import count, one_line, printable

Style = Literal["", "code", "strong", "quiet", "bad", "good"]


class Span(Struct, frozen=True):
    text: str
    style: Style = ""
    link: str | None = None  # a web address, a path in the output folder, or ``#`` and a section's anchor


Text = str | Span | Sequence[str | Span]
#: What a row or a section is about, for ``Filters``: such as ``{"model": ["llama"]}``.
Tags = Mapping[str, Sequence[str]]


class Paragraph(Struct):
    text: Text


class Bullets(Struct):
    items: Sequence[Text]
    chain: bool = False  # each item leads to the next


class Table(Struct):
    caption: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Text]]
    numeric: Sequence[int] = ()  # the columns that hold figures
    tags: Sequence[Tags] = ()  # of each row
    searchable: bool = False  # in HTML, and its columns can be sorted


class CodeBlock(Struct):
    text: str
    language: Literal["text", "diff", "python", "sh"] = "text"  # long ``text`` keeps its end, the rest their start


class Tile(Struct):
    label: str
    value: str
    detail: str = ""
    style: Style = ""


class Tiles(Struct):
    tiles: Sequence[Tile]


class Chart(Struct):
    plot: Plot


class Filters(Struct):
    """A menu for each kind of tag. A choice hides the rows and sections that have tags, but not that one."""

    choices: Tags


class Shade(Struct):
    """One cell of a heat map."""

    text: str
    detail: str = ""
    heat: float | None = None  # from 0 for the least in its map to 1 for the most
    style: Style = ""
    link: str | None = None


class HeatMap(Struct):
    caption: str
    corner: str
    columns: Sequence[str]
    rows: Sequence[tuple[str, Sequence[Shade]]]

    def as_table(self, details: bool) -> Table:
        """For media without shading. Without ``details``, a cell keeps only its arrow."""

        def text(cell: Shade) -> Text:
            if details:
                return [Span(cell.text, cell.style), cell.detail and f" ({cell.detail})"]
            return Span(f"{cell.detail[0]} {cell.text}" if cell.detail[:1] in ("▲", "▼") else cell.text, cell.style)

        rows: list[list[Text]] = [[name, *map(text, cells)] for name, cells in self.rows]
        return Table(self.caption, [self.corner, *self.columns], rows, range(1, len(self.columns) + 1))


class Section(Struct):
    title: str
    blocks: Sequence[Block]
    folded: bool = False
    detail: bool = False  # shown in HTML only, being too long for an issue's body
    anchor: str = ""
    tags: Tags = {}


Block = Paragraph | Bullets | Table | CodeBlock | Tiles | Chart | Trend | Filters | HeatMap | Section


class Page(Struct):
    title: str
    verdict: str
    blocks: Sequence[Block]
    footer: str
    feed: str = ""  # the file of its Atom feed


class Room(Struct, frozen=True):
    """How much of each thing a page may show."""

    rows: int
    characters: int
    blocks: int
    searches: bool = False  # so a table that can be searched may be ten times as long


def code(text: str, link: str | None = None) -> Span:
    return Span(text, "code", link)


def spans(text: Text) -> list[Span]:
    """Any text as printable spans on one line, with only links that are safe to follow."""
    parts = [text] if isinstance(text, (str, Span)) else text
    return [_clean(Span(part) if isinstance(part, str) else part) for part in parts if part]


def _clean(span: Span) -> Span:
    lead, trail = (" " if edge.isspace() else "" for edge in (span.text[:1], span.text[-1:]))
    body = one_line(span.text)
    return Span(lead + body + trail if body else lead, span.style, address(span.link))


def address(link: str | None) -> str | None:
    if not link or len(link) > 2000:
        return None
    if is_web(link):
        return quote(link, safe=":/?#@&=+%,;~", errors="replace")
    if link.startswith("#"):
        return link if re.fullmatch(r"#[\w-]+", link, re.ASCII) else None
    return None if ":" in link or link.startswith(("/", "\\")) else quote(link, errors="replace")


def is_web(link: str) -> bool:
    return re.match(r"https?://\w", link) is not None


def walk(blocks: Sequence[Block]) -> Iterator[Block]:
    """The blocks, and all those within them."""
    for block in blocks:
        yield block
        if isinstance(block, Section):
            yield from walk(block.blocks)


def trimmed(blocks: Sequence[Block], room: Room) -> list[Block]:
    """The blocks cut down to fit, saying at each cut how much is missing."""
    kept: list[Block] = []
    for block in blocks[: room.blocks]:
        missing = 0
        if isinstance(block, Section):
            block = replace(block, blocks=trimmed(block.blocks, room))
        elif isinstance(block, CodeBlock):
            block = replace(block, text=_clipped(block, room.characters))
        elif isinstance(block, Bullets):
            missing, block = len(block.items) - room.rows, replace(block, items=block.items[: room.rows])
        elif isinstance(block, Table | HeatMap):
            most = room.rows * (10 if getattr(block, "searchable", False) and room.searches else 1)
            missing, block = len(block.rows) - most, replace(block, rows=block.rows[:most])
        kept.append(block)
        if missing > 0:
            kept.append(left_out(missing, "more row"))
    if len(blocks) > room.blocks:
        kept.append(left_out(len(blocks) - room.blocks, "more part"))
    return kept


def left_out(number: int, noun: str) -> Paragraph:
    return Paragraph(Span(f"{count(number, noun)}: see result.json.", "quiet"))


def _clipped(block: CodeBlock, most: int) -> str:
    text = block.text.strip("\n")
    if len(text) > most:
        gap = f"[{len(text) - most:,} characters left out]"
        text = f"{gap}\n{text[-most:]}" if block.language == "text" else f"{text[:most]}\n{gap}"
    return printable(text)
