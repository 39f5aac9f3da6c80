"""Tables and lines of text in the terminal."""

from __future__ import annotations

from collections.abc import Sequence

from rich import box
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text as RichText

from .document import Span, Table, Text, spans

_STYLES = {"": "", "code": "cyan", "strong": "bold", "quiet": "dim", "bad": "bold red", "good": "bold green"}
_MOST_ROWS = 40
_ASCII = str.maketrans(
    {"→": "->", "↓": "v", "≥": ">=", "▲": "^", "▼": "v", "−": "-", "–": "-", "“": '"', "”": '"', "…": "...", "·": "-"}
)


#: A table, or the lines of a paragraph.
Part = Table | Sequence[Text]


def draw(console: Console, parts: Sequence[Part]) -> None:
    for part in filter(None, parts):
        console.print()
        if isinstance(part, Table):
            _say(console, Span(part.caption, "quiet"))
            console.print(_table(console, part))
        else:
            for line in part:
                _say(console, line)


def table_width(table: Table) -> int:
    columns = zip(table.columns, *table.rows[:_MOST_ROWS], strict=True)
    return sum(2 + max(sum(len(span.text) for span in spans(cell)) for cell in column) for column in columns)


def _say(console: Console, text: Text) -> None:
    console.print(_rich(console, text), soft_wrap=True)


def _rich(console: Console, text: Text) -> RichText:
    """Built as a ``RichText``, so that brackets in a user's text are not read as Rich's markup."""
    line = RichText("  " if isinstance(text, list) and text[:1] == ["  "] else "")
    for span in spans(text[1:] if line and isinstance(text, list) else text):
        shown = span.text
        if not console.encoding.startswith("utf"):
            shown = shown.translate(_ASCII).encode(console.encoding, "replace").decode(console.encoding)
        line.append(shown, _STYLES[span.style])
    return line


def _table(console: Console, table: Table) -> RichTable:
    drawn = RichTable(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 0, 0, 1))
    for index, name in enumerate(table.columns):
        drawn.add_column(_rich(console, name), justify="right" if index in table.numeric else "left", overflow="fold")
    for row in table.rows[:_MOST_ROWS]:
        drawn.add_row(*(_rich(console, cell) for cell in row))
    if len(table.rows) > _MOST_ROWS:
        drawn.add_row(RichText(f"{len(table.rows) - _MOST_ROWS:,} more", "dim"))
    return drawn
