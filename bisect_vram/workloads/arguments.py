"""Two lists of a script's arguments: how they differ, and lists that take some settings from each."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Collection, Sequence
from typing import NamedTuple

from ..support.errors import InputError

#: The difference that is left when both lists have the same settings.
ORDER = "the order of the arguments"
_FLAG = re.compile(r"(?P<name>-[A-Za-z](?=\d)|--?(?!\.?\d|inf$)[^\s=]+(?==|$))(?P<attached>.*)", re.DOTALL)
_OVERRIDE = re.compile(r"[+~]{0,2}([A-Za-z_][\w./@-]*)=.*|~([A-Za-z_][\w.]*)", re.DOTALL)
_NUMBER = re.compile(r"[-+]?\.?\d[\d.,e+-]*")


class Setting(NamedTuple):
    """A flag with its values, a ``key=value`` override, or a positional argument."""

    name: str
    words: tuple[str, ...]  # as they were written
    values: tuple[str, ...]

    @property
    def key(self) -> str:
        """Many parsers take ``--batch_size`` for ``--batch-size``."""
        return self.name.replace("_", "-") if self.name.startswith("--") else self.name


def split(text: str | Sequence[str], flag: str) -> list[str]:
    """Words as a shell would make them, from text that may be pasted with its line continuations."""
    if not isinstance(text, str):
        return list(text)
    try:
        words = shlex.split(re.sub(r"\\\r?\n", " ", text))
    except ValueError as error:
        raise InputError(f"{flag} cannot be split into words: {str(error).lower()}.") from None
    return [os.path.expanduser(word) if word.startswith("~/") else word for word in words]


def _kind(word: str) -> str:
    return "override" if _OVERRIDE.fullmatch(word) else "number" if _NUMBER.fullmatch(word) else "word"


def _loose(word: str, position: int) -> Setting:
    override = _OVERRIDE.fullmatch(word)
    return Setting((override[1] or override[2]) if override else f"argument {position}", (word,), (word,))


def _identity(word: str) -> str:
    return _loose(word, 0).name if _kind(word) == "override" else word


def parse(words: Sequence[str], loose: Collection[str] = ()) -> list[Setting]:
    """Without the script's parser, a flag is taken to have the words after it for as long as they are of one kind.

    ``loose`` are the positionals, and the keys of the overrides, that are known to belong to no flag.
    """
    settings: list[Setting] = []
    takes_values, positionals = False, 0
    for word in words:
        if flag := _FLAG.fullmatch(word):
            attached = flag["attached"]
            settings.append(Setting(flag["name"], (word,), (attached.removeprefix("="),) if attached else ()))
            takes_values = not attached
        elif (
            takes_values
            and _identity(word) not in loose
            and all(_kind(value) == _kind(word) for value in settings[-1].values[:1])
        ):
            last = settings.pop()
            settings.append(Setting(last.name, (*last.words, word), (*last.values, word)))
        else:
            takes_values, positionals = False, positionals + (_kind(word) != "override")
            settings.append(_loose(word, positionals))
    return settings


class Arguments:
    """A flag that is repeated is one difference, with all its values."""

    def __init__(self, good: Sequence[str], bad: Sequence[str]) -> None:
        unflagged = [each.words[0] for side in (good, bad) for each in parse(side) if not each.name.startswith("-")]
        # A number that stands alone in one place may well be a flag's value in another.
        loose = {_identity(word) for word in unflagged if _kind(word) != "number"}
        self._good, self._bad = parse(good, loose), parse(bad, loose)
        self._keys = {each.name: each.key for each in _first_of_each([*self._bad, *self._good])}
        #: For each setting that differs, its words in the good list and in the bad one.
        self.differences: dict[str, tuple[list[str], list[str]]] = {}
        for name, key in self._keys.items():
            old, new = ([each for each in side if each.key == key] for side in (self._good, self._bad))
            if [each.values for each in old] != [each.values for each in new]:
                self.differences[name] = _words(old), _words(new)
        rebuilt = _overlay(self._good, self._bad, {self._keys[name] for name in self.differences})
        if [(each.key, each.values) for each in rebuilt] != [(each.key, each.values) for each in self._bad]:
            self.differences[ORDER] = [], []

    def mixture(self, chosen: Collection[str]) -> list[str]:
        """The good list, with the ``chosen`` differences as the bad one has them."""
        names = [name for name in self.differences if name != ORDER]
        if ORDER in chosen or len(chosen) == len(self.differences):
            return _words(_overlay(self._bad, self._good, {self._keys[name] for name in names if name not in chosen}))
        return _words(_overlay(self._good, self._bad, {self._keys[name] for name in chosen}))


def _first_of_each(settings: Sequence[Setting]) -> list[Setting]:
    first: dict[str, Setting] = {}
    for setting in settings:
        first.setdefault(setting.key, setting)
    return list(first.values())


def _words(settings: Sequence[Setting]) -> list[str]:
    return [word for setting in settings for word in setting.words]


def _overlay(base: Sequence[Setting], other: Sequence[Setting], keys: Collection[str]) -> list[Setting]:
    """``base`` with ``other``'s settings of ``keys``. Each takes the place of the one that it replaces, or else follows
    what it follows in ``other``, so that a flag stays with its subcommand."""
    mixed = list(base)
    for index, setting in enumerate(other):
        if setting.key in keys:
            places = [place for place, each in enumerate(mixed) if each.key == setting.key]
            earlier = sum(each.key == setting.key for each in other[:index])
            if earlier < len(places):
                mixed[places[earlier]] = setting
                continue
            before = other[index - 1].key if index else None
            after = [place + 1 for place, each in enumerate(mixed) if each.key in (before, setting.key)]
            mixed.insert(max(after, default=0), setting)
    taken = {id(setting) for setting in other}
    return [each for each in mixed if each.key not in keys or id(each) in taken]
