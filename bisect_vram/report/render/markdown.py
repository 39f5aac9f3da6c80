"""A page as GitHub Markdown, short enough for an issue."""

from __future__ import annotations

import html
import re
from collections.abc import Sequence

from .document import (
    Block,
    Bullets,
    CodeBlock,
    HeatMap,
    Page,
    Paragraph,
    Room,
    Section,
    Span,
    Table,
    Text,
    Tiles,
    is_web,
    spans,
    trimmed,
)
from .words import one_line

#: GitHub takes 65,536 characters. The rest is room for a few words and a link of the user's own.
ISSUE_BYTES = 64_000
_ROOMS = [Room(200, 12_000, 60), Room(60, 4000, 30), Room(20, 1500, 15), Room(8, 500, 8)]
#: Words that GitHub would turn into a mention, a reference, a link, an emoji or a formula, however they are escaped.
_ACTIVE = re.compile(r"@|#\d|://|www\.|:[\w+-]+:|\$|GH-\d", re.IGNORECASE)
_WORD = re.compile(r"([(“]*)(.+?)([)”.,;:]*)")
_MARKUP = re.compile(r"[\\`*\[\]<>|~&#]|(?<![^\W_])_|_(?![^\W_])")


def render(page: Page, limit: int = ISSUE_BYTES) -> str:
    head, foot = f"**{_inline(page.verdict)}**", f"<sub>{_inline(page.footer)}</sub>"
    for room in _ROOMS:
        parts = _blocks(trimmed(page.blocks, room), 2)
        if len((text := "\n\n".join([head, *parts, foot]) + "\n").encode()) <= limit:
            return text
    foot = f"Some parts are too long to show here: see report.html.\n\n{foot}"
    kept, spare = [head], limit - len(f"{head}\n\n{foot}\n".encode())
    for part in parts:
        if (needed := len(part.encode()) + 2) <= spare:
            kept.append(part)
            spare -= needed
    return "\n\n".join([*kept, foot]) + "\n"


def _blocks(blocks: Sequence[Block], level: int) -> list[str]:
    return [text for block in blocks if (text := _block(block, level))]


def _block(block: Block, level: int) -> str:
    match block:
        case Paragraph():
            return _line(block.text)
        case Bullets():
            return "\n".join(f"{'1.' if block.chain else '-'} {_line(item)}" for item in block.items)
        case Tiles():
            return "\n".join(
                f"- {_line([f'{t.label}: ', Span(t.value, 'strong'), t.detail and f' ({t.detail})'])}"
                for t in block.tiles
            )
        case Table():
            return _table(block)
        case HeatMap():
            return _table(block.as_table(details=True))
        case CodeBlock():
            fence = "`" * max(3, _longest_ticks(block.text) + 1)
            return f"{fence}{block.language}\n{block.text}\n{fence}"
        case Section() if not block.detail and (inner := _blocks(block.blocks, level + 1)):
            if block.folded:
                summary = f"<details><summary>{_summary(block.title)}</summary>"
                return "\n\n".join([summary, *inner, "</details>"])
            return "\n\n".join([f"{'#' * level} {_inline(block.title)}", *inner])
    return ""


def _table(table: Table) -> str:
    rule = ["---:" if index in table.numeric else "---" for index in range(len(table.columns))]
    cells = [[_inline(cell, in_table=True) for cell in row] for row in [table.columns, *table.rows]]
    lines = [f"| {' | '.join(row)} |" for row in [cells[0], rule, *cells[1:]]]
    return "\n".join([_line(table.caption), "", *lines]).lstrip()


def _summary(title: str) -> str:
    """Markdown is not read inside ``<summary>``."""
    words = one_line(title).split(" ")
    return " ".join(f"<code>{html.escape(w)}</code>" if _ACTIVE.search(w) else html.escape(w) for w in words)


def _line(text: Text) -> str:
    """Inline text that cannot open a list or underline a heading."""
    return re.sub(r"^(\d+(?=[.)](?: |$))|(?=[-+=]))", r"\1\\", _inline(text).strip())


def _inline(text: Text, in_table: bool = False) -> str:
    pieces = []
    for span in spans(text):
        if not (body := span.text.strip()):
            pieces.append(span.text)
            continue
        if span.style == "code":
            piece = _code(body, in_table)
        else:
            piece = " ".join(_word(word, in_table) for word in body.split(" "))
        if span.style in ("strong", "bad", "good"):
            piece = f"**{piece}**"
        if span.link and is_web(span.link):
            piece = f"[{piece}]({span.link})"
        if pieces and pieces[-1][-1:] + piece[0] in ("``", "!["):
            pieces.append(" ")  # Side by side, the two would read as other markup.
        pieces.append(span.text.replace(body, piece, 1))
    return "".join(pieces)


def _word(word: str, in_table: bool) -> str:
    if _ACTIVE.search(word) and (parts := _WORD.fullmatch(word)):
        return parts[1] + _code(parts[2], in_table) + parts[3]
    return _MARKUP.sub(r"\\\g<0>", word)


def _code(text: str, in_table: bool) -> str:
    ticks, pad = "`" * (_longest_ticks(text) + 1), " " if "`" in text else ""
    if in_table:  # A backslash before the escaped bar would undo the escape.
        text = text.replace("\\|", "\\ |").replace("|", "\\|")
    return f"{ticks}{pad}{text}{pad}{ticks}"


def _longest_ticks(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)
