"""Reading TOML. A ``TomlTable`` knows where it stands in its file, so that every mistake is named with its line."""

from __future__ import annotations

import re
import sys
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any, Literal, TypeVar, get_args, get_origin

import msgspec

from .errors import InputError, placed
from .sizes import MIB
from .text import read_text, suggest

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

T = TypeVar("T")
Keys = tuple[str | int, ...]
_KEY = r"""(?:[\w-]+|"[^"]*"|'[^']*')"""
_STATEMENT = re.compile(rf"\s*(?P<open>\[\[?)?\s*(?P<keys>{_KEY}(?:\s*\.\s*{_KEY})*)\s*(?(open)\]|=)")


def parse_toml(text: str) -> dict[str, Any]:
    """Raises ``ValueError``."""
    table: dict[str, Any] = tomllib.loads(text)
    return table


class TomlTable:
    def __init__(self, values: dict[str, Any], path: Path, lines: dict[Keys, int], keys: Keys = ()) -> None:
        self.values, self._path, self._lines, self._keys = values, path, lines, keys

    @classmethod
    def read(cls, path: Path) -> TomlTable:
        text = read_text(path, MIB)
        try:
            return cls(parse_toml(text), path, _lines(text))
        except (ValueError, RecursionError) as error:
            raise InputError(f"{path} is not valid TOML: {error}") from None

    def place(self, *inner: str | int) -> str:
        keys = (*self._keys, *inner)
        line = next((self._lines[keys[:n]] for n in range(len(keys), 0, -1) if keys[:n] in self._lines), None)
        name = "".join(f"[{key + 1}]" if isinstance(key, int) else f".{key}" for key in keys).lstrip(".")
        return f"{self._path}{f', line {line}' if line else ''}{f': {name}' if name else ''}"

    def mistake(self, key: str, problem: str, hint: str = "") -> InputError:
        return InputError(f"{self.place(key)}: {problem}", hint)

    def only(self, allowed: Collection[str]) -> None:
        for key in self.values:
            if key not in allowed:
                raise self.mistake(key, "unknown key", suggest(key, allowed, "keys here"))

    def convert(self, kind: type[T], *inner: str) -> T:
        """The table, or one key's value, as a type that msgspec checks."""
        value = self.values[inner[0]] if inner else self.values
        try:
            return msgspec.convert(value, kind)
        except msgspec.ValidationError as error:
            problem = str(error).partition(" - at `$")[0]
            hint = suggest(str(value).lower(), get_args(kind), "choices") if get_origin(kind) is Literal else ""
            item = [int(number) for number in re.findall(r"`\$\[(\d+)\]`$", str(error))]
            raise InputError(f"{self.place(*inner, *item)}: {problem[0].lower()}{problem[1:]}", hint) from None

    def get(self, key: str, parse: Callable[[Any], T]) -> T | None:
        return self.need(key, parse) if key in self.values else None

    def need(self, key: str, parse: Callable[[Any], T]) -> T:
        if key not in self.values:
            raise self.mistake(key, "missing")
        with placed(self.place(key)):
            return parse(self.values[key])

    def each(self, key: str, parse: Callable[[Any], T]) -> list[T]:
        """A list, for which one value may stand."""
        return self.get(key, lambda v: [parse(item) for item in (v if isinstance(v, list) else [v])]) or []

    def replaced(self, values: dict[str, Any]) -> TomlTable:
        """Other values, whose mistakes are reported at this table's place."""
        return TomlTable(values, self._path, self._lines, self._keys)

    def table(self, key: str) -> TomlTable:
        values = self.values.get(key, {})
        if not isinstance(values, dict):
            raise self.mistake(key, "expected a table", f"Write {key} = {{ NAME = VALUE }}.")
        return TomlTable(values, self._path, self._lines, (*self._keys, key))

    def tables(self, key: str) -> list[TomlTable]:
        items = self.values.get(key, [])
        if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
            raise self.mistake(key, "expected a list of tables", f"Begin each with [[{key}]].")
        return [TomlTable(item, self._path, self._lines, (*self._keys, key, n)) for n, item in enumerate(items)]


def _lines(text: str) -> dict[Keys, int]:
    """The line on which each table and key begins. tomllib keeps no positions."""
    lines: dict[Keys, int] = {}
    latest: dict[Keys, int] = {}  # the current element of each list of tables
    table: Keys = ()
    for number, line in enumerate(text.split("\n"), start=1):
        if not (match := _STATEMENT.match(line[:1000])):
            continue
        keys = () if match["open"] else table
        parts = [part.strip("\"'") for part in re.findall(_KEY, match["keys"])]
        for depth, part in enumerate(parts, start=1):
            keys = (*keys, part)
            lines.setdefault(keys, number)
            if match["open"] == "[[" and depth == len(parts):
                latest[keys] = latest.get(keys, -1) + 1
            if keys in latest:
                keys = (*keys, latest[keys])
                lines.setdefault(keys, number)
        if match["open"]:
            table = keys
    return lines
