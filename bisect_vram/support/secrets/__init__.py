"""Which values are secret: those of this process's variables, those that a repro is given, and those in a text."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from importlib.util import decode_source
from pathlib import Path
from urllib.parse import quote

from .names import REDACTED, Secret, is_setting, is_sure, looks_random, may_mark
from .search import found_in
from .words import USERINFO, in_addresses

__all__ = [
    "REDACTED", "USERINFO", "Secret", "found_in", "known", "one_command", "remember", "remember_files",
    "remember_source",
]  # fmt: skip

_SHORTEST_VARIABLE = 6
_SHORTEST_LINE = 16  # of a secret that has several
_LARGEST_FILE = 1 << 20
_SETTINGS_FILES = (".py", ".sh", ".env", ".yaml", ".yml", ".json", ".toml", ".ini", ".cfg", ".xml")

_SECRET_VARIABLE = re.compile(
    r"(?:^|_)(?:\w*TOKEN|SECRETS?|\w*PASSWORD|PASSWD|PASS|PASSPHRASE|PAT|\w*APIKEY|KEY|CREDENTIALS?|AUTH|COOKIE)(?:_|$)"
)
_HARMLESS_VARIABLE = re.compile(
    r"_(?:PATH|FILE|DIR|SOCK|URL|TYPE|METHOD|USER|USERNAME|NAME|COUNT|LENGTH|LIMIT)$|^GIT_CONFIG_KEY_"
)

_given: ContextVar[set[Secret]] = ContextVar("given")


@contextmanager
def one_command() -> Iterator[None]:
    """What is remembered lasts until the outermost of these ends. Outside one, nothing is."""
    token = _given.set(_remembered())
    try:
        yield
    finally:
        _given.reset(token)


def _remembered() -> set[Secret]:
    return _given.get(set())


def remember(words: Sequence[str], variables: Mapping[str, str] | None = None) -> None:
    """Take note of the secrets in a repro's arguments and variables, so that they are removed wherever they show."""
    variables = variables or {}
    _remembered().update(_in_variables(variables), _in_arguments(words))
    for text in (*words, *variables.values()):  # One word may hold a whole command line.
        if " " in text:
            _remembered().update(Secret(name, value.strip("\"'")) for name, value in _in_arguments(text.split()))


def remember_files(scripts: Iterable[Path], words: Sequence[str]) -> None:
    """The same for scripts, and for the modules and settings files beside them that they or ``words`` name."""
    files = {Path(word.rpartition("=")[2]) for word in words}
    for script in scripts:
        with suppress(OSError):
            named = {".env", *re.findall(r"[\w./-]+", script.read_text(errors="replace"))}
            modules = {f"{name.replace('.', '/')}.py".lstrip("/") for name in named}
            beside = set(os.listdir(script.parent))
            files |= {script, *(script.parent / name for name in named | modules if name.partition("/")[0] in beside)}
    for file in files:
        with suppress(OSError):
            if file.name.endswith(_SETTINGS_FILES) and file.is_file() and file.stat().st_size <= _LARGEST_FILE:
                remember_source(file.read_bytes())


def remember_source(data: bytes) -> None:
    with suppress(SyntaxError, UnicodeError):  # Python could not read it either.
        _remembered().update(found_in(decode_source(data)))


def known(found: Iterable[Secret] = ()) -> set[Secret]:
    """Those that were given, and those ``found``, in every spelling that printing them may give."""
    return {
        Secret(name, spelling)
        for name, value in (*_remembered(), *_in_variables(os.environ), *found)
        if not is_setting(value)
        for spelling in (
            value,
            quote(value, safe="", errors="replace"),
            repr(value)[1:-1],
            json.dumps(value)[1:-1],
            value.replace("'", "'\"'\"'"),  # by shlex
            *(line for line in re.split(r"\s*(?:\n|\\n)[\s\"'+-]*", value) if len(line) >= _SHORTEST_LINE),
        )
    }


def _in_arguments(words: Sequence[str]) -> Iterator[Secret]:
    """``--name VALUE``, ``--name=VALUE``, and Hydra's ``group.name=VALUE``."""
    for word, following in zip(words, [*words[1:], ""], strict=False):
        flag, equals, value = word.partition("=")
        if not equals and flag.startswith("-") and not following.startswith("--"):
            value = following
        elif flag.isupper():  # A command line may begin with a variable.
            value = value.partition(" ")[0]
        name = flag.lstrip("-+").rpartition(".")[2]
        if is_sure(name) or (may_mark(name) and looks_random(value)):
            yield Secret(name, value)
        yield from in_addresses(word)


def _in_variables(variables: Mapping[str, str]) -> Iterator[Secret]:
    for name, value in variables.items():
        if _SECRET_VARIABLE.search(name.upper()) and not _HARMLESS_VARIABLE.search(name.upper()):
            # A plain word in CACHE_KEY or SORT_KEY opens nothing, and may well be in the report's prose.
            is_word = name.upper().endswith("_KEY") and re.fullmatch(r"[a-z]{1,14}", value)
            if not is_word or is_sure(name):
                parts = {value.strip(), *value.split("\n")}
                yield from (Secret(name, part) for part in parts if len(part) >= _SHORTEST_VARIABLE)
        yield from in_addresses(value)
