"""Chooses the changed lines that explain a change, from the two installed copies of a package."""

from __future__ import annotations

import re
from collections.abc import Iterator
from textwrap import dedent

from ..results.cause import Hunk
from . import edits
from .edits import Edit, Row
from .moves import counterpart
from .outline import MODULE
from .side import Function, Side
from .suspects import Suspects

_MOST_HUNKS, _MOST_ROWS, _LONGEST_ROW = 6, 36, 200
_FEW_FILES = 12  # With no more changed files than this, all of them are read.
_WORTH_SHOWING = 0.18  # of the best score
#: The weights of a function that is only known to have run, and of one that is only in an imported file.
_RAN, _IMPORTED = 0.02, 0.002

_RELEASES = re.compile(
    r"\bdel\b|empty_cache|gc\.collect|lru_cache|cache_clear|@(\w+\.)?\w*cache|weakref|no_grad|inference_mode"
)
_ALLOCATES = re.compile(
    r"\.(to|float|half|double|cuda|cpu|clone|contiguous|detach|repeat|item|requires_grad_)\(|dtype|float(16|32|64)"
    r"|checkpoint|autocast|deepcopy|register_buffer|torch\.(zeros|ones|full|empty|cat|stack)|offload|set_to_none"
)
_WORD = re.compile(r"[A-Za-z_]\w*")
_SETTING = re.compile(r"\s*(?:self\.)?(\w+_\w+)\s*[:=]")


def choose(before: Side, after: Side, suspects: Suspects, tested: set[str]) -> tuple[list[Hunk], bool]:
    """The best hunks first, and whether the recordings point to them. ``tested`` files are preferred."""
    ranking = _Ranking(before, after, suspects, tested)
    found = list(ranking.edits())
    scored = sorted(zip(ranking.scores(found), found, strict=True), key=lambda pair: -pair[0])
    best = scored[0][0] if scored else 0
    chosen = [edit for score, edit in scored[:_MOST_HUNKS] if score > best * _WORTH_SHOWING]
    return [ranking.hunk(edit) for edit in chosen], best > _RAN


def scores(before: Side, after: Side, suspects: Suspects, tested: set[str], reached: list[Edit]) -> list[float]:
    """How near to the memory some edits are, all of which a run is known to have reached."""
    ranking = _Ranking(before, after, suspects, tested)
    ranking.ran_in |= {edit.place for edit in reached if edit.place.function != MODULE}
    return ranking.scores(reached)


def _mentions(edit: Edit, other: Edit) -> bool:
    name = other.place.function.rpartition(".")[2]
    if "_" not in name or name.endswith("__") or edit.place == other.place:
        return False
    return any(name in _WORD.findall(row.code) for row in edit.changed if "def " not in row.code)


def _releases(edit: Edit) -> bool:
    return any(_RELEASES.search(row.code) for row in edit.changed)


class _Ranking:
    def __init__(self, before: Side, after: Side, suspects: Suspects, tested: set[str]) -> None:
        self._before, self._after, self._suspects, self._tested = before, after, suspects, tested
        self.ran_in = {
            side.place(frame)
            for side in (before, after)
            for frame in side.record.frames
            if not side.is_standard(frame[0]) and suspects.differs(side.relative(frame[0]))
        }
        self._read = self._words_of_suspects()

    def _words_of_suspects(self) -> set[str]:
        """What the main suspects read, since a changed default can reach them from anywhere."""
        return {
            word
            for place, weight in self._suspects.functions.items()
            for side in (self._before, self._after)
            if weight >= 0.25 and side.has(place) and (outline := side.outline(place.file))
            for line in outline.code(place.function)
            for word in _WORD.findall(line)
        }

    def _changed_files(self) -> dict[str, set[str]]:
        """With the lines that only one of the two copies has."""
        changed = {}
        for file in dict.fromkeys([*self._after.files, *self._before.files]):
            if self._suspects.differs(file):
                old, new = (each.lines if (each := side.outline(file)) else [] for side in (self._before, self._after))
                if old != new:
                    changed[file] = set(old) ^ set(new)
        return changed

    def edits(self) -> Iterator[Edit]:
        changed = self._changed_files()
        known = self.ran_in | set(self._suspects.functions) | {place for _, _, place in self._suspects.names}
        files = {place.file for place in known}
        names = {name for name, _, _ in self._suspects.names if "_" in name}
        paired: set[tuple[Function | None, Function | None]] = set()
        for file, lines in changed.items():
            if (
                len(changed) > _FEW_FILES
                and file not in files
                and not any(self._matters(each, names) for each in lines)
            ):
                continue
            outlines = filter(None, (side.outline(file) for side in (self._after, self._before)))
            for function in dict.fromkeys(name for outline in outlines for name in outline.scopes):
                pair = self._pair(Function(file, function), follow=len(changed) <= _FEW_FILES, known=known)
                if pair not in paired:
                    paired.add(pair)
                    yield from edits.between(self._before, pair[0], self._after, pair[1])

    def _matters(self, line: str, names: set[str]) -> bool:
        setting = _SETTING.match(line)
        return bool(setting and setting[1] in self._read) or any(name in line for name in names)

    def _pair(self, place: Function, follow: bool, known: set[Function]) -> tuple[Function | None, Function | None]:
        old, new = (place if side.has(place) else None for side in (self._before, self._after))
        if follow or place in known:
            old = old or counterpart(place, self._after, self._before)
            new = new or counterpart(place, self._before, self._after)
        return old, new

    def _lines_weight(self, edit: Edit, row: Row) -> float:
        """The bytes that passed through this very line."""
        return max(
            self._suspects.lines.get((side, place.file), {}).get(number, 0.0) if place and number else 0.0
            for side, place, number in ((self._before, edit.old_place, row.old), (self._after, edit.new_place, row.new))
        )

    def _row_weight(self, edit: Edit, row: Row) -> float:
        weight = self._lines_weight(edit, row)
        if row.mark == " " or row.shifted:
            return weight / 2 if row.mark == " " else weight / 4
        for name, share, owner in self._suspects.names:
            if name in row.code and re.search(rf"\b{name}\b", row.code):
                inside = any(_within(place, owner) for place in (edit.old_place, edit.new_place) if place)
                binds = re.search(
                    rf"\b{name}(\[.*\])?\s*=(?!=|\s*(None|\[None\]|\[\]))|\b{name}\.(append|add)\(", row.code
                )
                strength = 1.5 if _RELEASES.search(row.code) else 1 if binds else 0.5
                weight = max(weight, share * strength * (1 if inside else 0.3 * ("_" in name)))
        return weight

    def ran(self, edit: Edit) -> bool:
        return edit.old_place in self.ran_in or edit.new_place in self.ran_in

    def kinship(self, lead: Edit, edit: Edit) -> float:
        """How much of the score of a leading edit another deserves, as the new caller or callee of it."""
        if _mentions(edit, lead):
            return 0.6 if self.ran(edit) else 0.06
        if _mentions(lead, edit) and lead.place.file == edit.place.file:
            # When a changed line calls code that frees memory, that code is the edit to show.
            return 1.1 if _releases(edit) and not _releases(lead) else 0.3
        return 0

    def scores(self, found: list[Edit]) -> list[float]:
        own = [(self._score(edit), edit) for edit in found]
        leads = sorted(own, key=lambda pair: -pair[0])[:2]
        return [max([score, *(top * self.kinship(lead, edit) for top, lead in leads)]) for score, edit in own]

    def _score(self, edit: Edit) -> float:
        places = [place for place in (edit.old_place, edit.new_place) if place]
        code = "\n".join(row.code for row in edit.changed)
        weight = max((self._suspects.functions.get(place, 0.0) for place in places), default=0.0)
        # Only allocations have stacks, so an edit that frees memory counts wherever the code ran.
        releases, ran = _releases(edit), self.ran(edit)
        weight += _RAN * (8 if releases else 1) if ran else _IMPORTED
        weight *= 1 if releases else 0.5 if _ALLOCATES.search(code) else 0.25
        weight += max((self._row_weight(edit, row) for row in edit.rows), default=0.0)
        if self._changes_a_default(edit):
            weight += _RAN
        return weight * (1 if edit.place.file in self._tested else 0.4)

    def _changes_a_default(self, edit: Edit) -> bool:
        settings = [(match[1], row.mark) for row in edit.changed if (match := _SETTING.match(row.code))]
        return any(name in self._read and mark == "+" and (name, "-") in settings for name, mark in settings)

    def hunk(self, edit: Edit) -> Hunk:
        rows = edit.rows
        if len(rows) > _MOST_ROWS:
            worth = [self._row_weight(edit, row) + 0.01 * bool(_RELEASES.search(row.code)) for row in rows]
            centre = max(range(len(rows)), key=worth.__getitem__)
            start = max(0, min(centre - _MOST_ROWS // 2, len(rows) - _MOST_ROWS))
            rows = rows[start : start + _MOST_ROWS]
        texts = dedent("\n".join(row.text for row in rows)).split("\n")
        lines = [row.mark + text[:_LONGEST_ROW] for row, text in zip(rows, texts, strict=True)]
        lines = [" ..."] * (rows[0] is not edit.rows[0]) + lines + [" ..."] * (rows[-1] is not edit.rows[-1])
        numbers = [row.new for row in rows if row.new] or [row.old or 1 for row in rows]
        return Hunk(file=edit.place.file, function=edit.place.function, lines=lines, line=numbers[0])


def _within(place: Function, owner: Function) -> bool:
    inner = owner.function == MODULE or f"{place.function}.".startswith(f"{owner.function}.")
    return place.file == owner.file and inner
