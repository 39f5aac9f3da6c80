"""A user's YAML, JSON or TOML file of settings, and its text with one of them changed. Comments and layout stay."""

from __future__ import annotations

import json
import os
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from ..support.errors import InputError
from ..support.sizes import MIB
from ..support.text import read_bytes
from ..support.toml import parse_toml
from .workload import Workload, fill

Keys = tuple[str | int, ...]
SUFFIXES = (".yaml", ".yml", ".json", ".toml")
_LARGEST = 4 * MIB


class Config:
    """Raises ``InputError`` if it cannot be read."""

    def __init__(self, path: Path) -> None:
        self.path, self._is_toml = path, path.suffix.lower() == ".toml"
        try:
            self.text = read_bytes(path, _LARGEST).decode()
            plain = self.text.removeprefix("\ufeff")
            parse = parse_toml if self._is_toml else json.loads if path.suffix.lower() == ".json" else _parse_yaml
            self.tables = dict(_tables(parse(plain), ()))
        except (ValueError, RecursionError, yaml.YAMLError) as error:
            raise InputError(f"{path} cannot be read: {' '.join(str(error).split())[:300]}") from None

    def places_of(self, name: str) -> list[Keys]:
        """Where a key is. Its name may begin with those of the tables round it, as in ``training.batch``."""
        parts = name.split(".")
        every = [(*where, key) for where, table in self.tables.items() for key in table]
        whole = [keys for keys in every if list(map(str, keys)) == parts]
        return whole or [keys for keys in every if list(map(str, keys[-len(parts) :])) == parts]

    def value_at(self, keys: Keys) -> Any:
        return self.tables[keys[:-1]][keys[-1]]

    def edited(self, text: str, keys: Keys, value: Any) -> str:
        """``text`` is this file's, perhaps with other changes. The key is added if its table lacks it."""
        mark, text = "\ufeff" * text.startswith("\ufeff"), text.removeprefix("\ufeff")
        return mark + (_edit_toml if self._is_toml else _edit_yaml)(text, keys, value)


def named_by(workload: Workload) -> list[Path]:
    """The files of settings that its arguments name."""
    words = [*(fill(word, {"repro": workload.folder}) for word in workload.args), *workload.user_args]
    with suppress(ValueError):
        words += shlex.split(workload.command or "")
    start = next(iter(workload.data_folders), workload.folder)
    paths = (Path(os.path.abspath(os.path.join(start, word.rpartition("=")[2]))) for word in words)
    return list(dict.fromkeys(path for path in paths if path.suffix.lower() in SUFFIXES and os.path.isfile(path)))


def text_of(workload: Workload) -> str:
    """All in which a repro may name a setting, a model or a method: its arguments, scripts and files of settings."""
    files = [path for path in (*workload.scripts, *workload.programs, *named_by(workload)) if path.is_file()]
    words = [workload.description, workload.command or "", *workload.args, *workload.user_args]
    return "\n".join([" ".join(words), *(path.read_text(errors="replace") for path in files)])


class _Loader(yaml.SafeLoader):
    """Tags such as ``!include`` are their program's business."""


_Loader.add_multi_constructor("", lambda loader, suffix, node: None)


def _parse_yaml(text: str) -> Any:
    return yaml.load(text, _Loader)


def _tables(value: Any, where: Keys) -> Iterator[tuple[Keys, dict[Any, Any]]]:
    if isinstance(value, dict):
        yield where, value
    for key, inner in value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ():
        yield from _tables(inner, (*where, key))


def _edit_toml(text: str, keys: Keys, value: Any) -> str:
    import tomlkit

    table: Any = (document := tomlkit.parse(text))
    for key in keys[:-1]:
        table = table[key]
    table[keys[-1]] = value
    return re.sub(r"\r?\n", "\r\n" if "\r\n" in text else "\n", tomlkit.dumps(document))


def _edit_yaml(text: str, keys: Keys, value: Any) -> str:
    """JSON is YAML too, but for its tabs. A value that an anchor shares stays as it is elsewhere."""
    table: Any = yaml.compose(text.replace("\t", " "), _Loader)
    for key in keys[:-1]:
        is_list = isinstance(table, yaml.SequenceNode)
        table = table.value[key] if is_list else next(inner for name, inner in table.value if name.value == str(key))
    is_json = text[table.value[0][0].start_mark.index] == '"'
    written: str = value if isinstance(value, str) and not is_json and value.isidentifier() else json.dumps(value)
    for name, inner in table.value:
        if name.value == str(keys[-1]):
            start, end = inner.start_mark.index, inner.end_mark.index
            if start < name.end_mark.index and (alias := re.compile(r"\*[^\s,\]}]+").search(text, name.end_mark.index)):
                start, end = alias.span()
            elif anchor := re.compile(r"&\S+\s+").match(text, start):
                start = anchor.end()
            return f"{text[:start]}{' ' * (start == end)}{written}{text[end:]}"
    first = table.value[0][0].start_mark
    indent = text[first.index - first.column : first.index]
    newline = ("\r\n" if "\r\n" in text else "\n") + (" " * first.column if indent.strip() else indent)
    gap = newline if not table.flow_style else ", " if indent.strip() else f",{newline}"
    return f"{text[: first.index]}{json.dumps(keys[-1]) if is_json else keys[-1]}: {written}{gap}{text[first.index :]}"
