"""One side's source files, and which of their lines a run reached."""

from __future__ import annotations

import ast
import json
import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path

from ...guest.protocol import LINES_FILE
from ...support.sizes import MIB
from . import statements
from .statements import FUNCTIONS, SourceFile, Statement

_LARGEST = 4 * MIB
_WORD = re.compile(rb"[A-Za-z_]\w*")


class Sources:
    """``folders`` are the tree of an upstream script, and site-packages. ``traced`` holds a ``LINES_FILE``."""

    def __init__(self, label: str, folders: Collection[Path], traced: Path) -> None:
        self.label, self._folders = label, folders
        self.data, self.parsed, self.words = cache(self._data), cache(self._parsed), cache(self._words)
        self._ran: dict[str, set[int]] = defaultdict(set)  # lines inside functions, counted from 0
        self._imported: dict[str, set[int]] = defaultdict(set)  # and those outside
        # The run may have been on another machine, where only the ends of the folders' paths are the same.
        ends = "|".join(re.escape(f"{folder.parent.name}/{folder.name}") for folder in folders)
        inside = re.compile(rf".*/(?:{ends})/(.+\.py)")
        with suppress(FileNotFoundError):
            for path, line, in_function in map(json.loads, (traced / LINES_FILE).read_bytes().splitlines()):
                if match := inside.fullmatch(os.path.normpath(path)):
                    (self._ran if in_function else self._imported)[match[1]].add(line - 1)
        self.files = {*self._ran, *self._imported}

    def _data(self, file: str) -> bytes | None:
        path = next((path for folder in self._folders if (path := folder / file).is_file()), None)
        return path.read_bytes() if path and path.stat().st_size <= _LARGEST else None

    def _parsed(self, file: str) -> SourceFile | None:
        data = self.data(file)
        return None if data is None else statements.parse(data)

    def _words(self, file: str) -> set[str]:
        return _words_of([self.data(file) or b""])

    @cached_property
    def words_run(self) -> set[str]:
        """Every word on a line that a function ran."""
        lines = {file: (self.data(file) or b"").splitlines() for file in self._ran}
        return _words_of(b"".join(lines[file][at : at + 1]) for file, ran in self._ran.items() for at in ran)

    def ran(self, file: str, statement: Statement) -> bool:
        """Whether a function reached it; for a definition, whether it or one of its methods was called."""
        return not self._ran.get(file, set()).isdisjoint(statement.lines)

    def ran_on_import(self, file: str, statement: Statement) -> bool:
        return not self._imported.get(file, set()).isdisjoint(statement.lines)


def is_signature(statement: Statement) -> bool:
    """A decorator or a ``def`` line: it runs on import, and acts whenever the function is called."""
    return isinstance(statement.node, ast.expr) or (
        statement.kind == "header" and isinstance(statement.node, FUNCTIONS)
    )


def _words_of(lines: Iterable[bytes]) -> set[str]:
    return {word.decode() for word in set(_WORD.findall(b"\n".join(lines)))}
