"""The runs of changed lines in one function. Edits to comments, docstrings and layout are not changes."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher

from .side import Function, Side

_CONTEXT = 2


@dataclass
class Row:
    mark: str  # "+", "-" or " "
    text: str
    old: int | None = None
    new: int | None = None
    shifted: bool = False  # the same line is both removed and added, at another depth or place

    @property
    def code(self) -> str:
        return re.sub(r"(^|\s)#.*", "", self.text)


@dataclass
class Edit:
    place: Function
    rows: list[Row]
    old_place: Function | None
    new_place: Function | None

    @property
    def changed(self) -> list[Row]:
        """Without the lines that only shifted, unless that is all that happened."""
        rows = [row for row in self.rows if row.mark != " "]
        return [row for row in rows if not row.shifted] or rows


def _numbered(side: Side, place: Function | None) -> list[tuple[int, str]]:
    outline = side.outline(place.file) if place else None
    if place is None or outline is None:
        return []
    lines = ((number, outline.line(number).rstrip()) for number in outline.scopes[place.function].lines)
    return [(number, text) for number, text in lines if text]


def _essence(rows: list[Row], mark: str) -> str:
    """A formatter changes spaces, quotes, brackets and commas, but not the depth at which a run of lines starts."""
    code = "".join(row.code for row in rows if row.mark == mark and row.code.strip())
    return re.sub(r"(?<=\S)\s+|[\"'(),]", "", code).rstrip()


def between(before: Side, old_place: Function | None, after: Side, new_place: Function | None) -> Iterator[Edit]:
    place = new_place or old_place
    old, new = _numbered(before, old_place), _numbered(after, new_place)
    texts = [text for _, text in old], [text for _, text in new]
    if place is None or texts[0] == texts[1]:
        return
    for group in SequenceMatcher(None, *texts, autojunk=False).get_grouped_opcodes(_CONTEXT):
        rows = []
        for tag, old_start, old_end, new_start, new_end in group:
            olds, news = old[old_start:old_end], new[new_start:new_end]
            if tag == "equal":
                rows += [Row(" ", text, was, now) for (was, text), (now, _) in zip(olds, news, strict=True)]
            else:
                rows += [Row("-", text, old=number) for number, text in olds]
                rows += [Row("+", text, new=number) for number, text in news]
        if _essence(rows, "-") != _essence(rows, "+"):
            yield Edit(place, mark_shifted(rows), old_place, new_place)


def mark_shifted(rows: list[Row]) -> list[Row]:
    removed, added = ({row.text.strip() for row in rows if row.mark == mark} for mark in "-+")
    for row in rows:
        row.shifted = row.text.strip() in removed and row.text.strip() in added
    return rows
