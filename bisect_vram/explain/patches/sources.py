"""One side's source files, and what a traced run saw of them."""

from __future__ import annotations

import ast
import os
import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import msgspec

from ...guest.protocol import LINES_FILE
from ..side import Side
from . import statements
from .statements import FUNCTIONS, SourceFile, Statement

_WORD = re.compile(rb"[A-Za-z_]\w*")
_FACT = msgspec.json.Decoder(tuple[str, str, int, list[Any]])

Line = tuple[str, int]  # a file, and a line of it counted from 0


class Sources:
    """``traced`` is the folder of a run with ``guest.recorder.lines_reached``. A function goes by its first line."""

    def __init__(self, side: Side, traced: Path | None = None) -> None:
        self.side, self.label = side, side.label
        self.data, self.parsed, self.words = cache(side.source), cache(self._parsed), cache(self._words)
        self._ran: dict[str, set[int]] = defaultdict(set)  # lines inside functions
        self._imported: dict[str, set[int]] = defaultdict(set)  # and those outside
        self.callers: dict[Line, set[Line]] = defaultdict(set)  # of each function
        #: What each function's variables held: a sketch of the value, and its bytes on the card.
        self.values: dict[Line, dict[str, set[tuple[str, int]]]] = defaultdict(lambda: defaultdict(set))
        self.freed: dict[Line, list[tuple[int, int]]] = defaultdict(list)  # allocated and reserved bytes
        name = cache(lambda path: side.relative(os.path.normpath(path)))
        for kind, path, number, detail in _facts(traced):
            file, line = name(path), number - 1
            if kind == "called":
                self.callers[file, line].add((name(detail[0]), (detail[1] or 0) - 1))
            elif kind == "value":
                self.values[file, line][detail[0]].add((detail[1], detail[2]))
            elif kind == "freed":
                self.freed[file, line].append((detail[0], detail[1]))
            else:
                (self._ran if kind == "ran" else self._imported)[file].add(line)
        self.files = {*self._ran, *self._imported}
        self.words_run_in = cache(self._words_run_in)

    def _parsed(self, file: str) -> SourceFile | None:
        data = self.data(file)
        return None if data is None else statements.parse(data)

    def _words(self, file: str) -> set[str]:
        return words_of([self.data(file) or b""])

    @cached_property
    def words_run(self) -> set[str]:
        """Every word on a line that a function ran."""
        return set[str]().union(*map(self.words_run_in, self._ran))

    def _words_run_in(self, file: str) -> set[str]:
        lines = (self.data(file) or b"").splitlines() if file in self._ran else []
        return words_of(b"".join(lines[at : at + 1]) for at in self._ran.get(file, ()))

    def ran(self, file: str, statement: Statement) -> bool:
        """Whether a function reached it; for a definition, whether it or one of its methods was called."""
        return not self._ran.get(file, set()).isdisjoint(statement.lines)

    def ran_on_import(self, file: str, statement: Statement) -> bool:
        return not self._imported.get(file, set()).isdisjoint(statement.lines)


def _facts(traced: Path | None) -> list[tuple[str, str, int, list[Any]]]:
    """A process that was killed may have left half a line."""
    facts = []
    with suppress(FileNotFoundError):
        for row in (traced / LINES_FILE).read_bytes().splitlines() if traced else []:
            with suppress(msgspec.DecodeError):
                facts.append(_FACT.decode(row))
    return facts


def is_signature(statement: Statement) -> bool:
    """A decorator or a ``def`` line: it runs on import, and acts whenever the function is called."""
    return isinstance(statement.node, ast.expr) or (
        statement.kind == "header" and isinstance(statement.node, FUNCTIONS)
    )


def words_of(lines: Iterable[bytes]) -> set[str]:
    return {word.decode() for word in _WORD.findall(b"\n".join(lines))}
