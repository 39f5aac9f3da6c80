"""Which values are secret: those of this process's variables, and those that a repro is given."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from urllib.parse import quote, unquote

REDACTED = "<redacted>"
_SHORTEST_VARIABLE = 6
_SETTINGS = {"enabled", "disabled", "default", "required", "optional", "true", "false", "none", "null", REDACTED}

_SECRET_VARIABLE = re.compile(
    r"(?:^|_)(?:\w*TOKEN|SECRETS?|\w*PASSWORD|PASSWD|PASS|PASSPHRASE|PAT|\w*APIKEY|KEY|CREDENTIALS?|AUTH|COOKIE)(?:_|$)"
)
_HARMLESS_VARIABLE = re.compile(
    r"_(?:PATH|FILE|DIR|SOCK|URL|TYPE|METHOD|USER|USERNAME|NAME|COUNT|LENGTH|LIMIT)$|^GIT_CONFIG_KEY_"
)
_SERVICES = "hf|hub|huggingface|github|gitlab|wandb|comet|neptune|mlflow|clearml|swanlab|openai|anthropic|aws|kaggle"
# Training scripts are full of ``pad_token`` and ``--text_key``, so "token" and "key" need a prefix that says otherwise.
SECRET_NAME = (
    rf"(?:[\w-]{{0,40}}(?:password|passwd|passphrase|secret|(?:{_SERVICES}|api|auth|access|secret|private|license)[_-]?key)"
    rf"|(?:[\w-]{{0,40}}(?:{_SERVICES}|auth|access|api|gh|session|refresh|secret|bot|job|bearer)[_-]?)?token)"
)
# The second form is a password with an unescaped slash in it; after a colon, digits alone are a port.
USERINFO = r"(?<=://)(?!git@)(?:[^\s/?#\"<>]{1,4096}|[\w.%-]{1,100}:(?!\d+/)[^\s@\"<>]{1,200})(?=@)"

_given: set[tuple[str, str]] = set()


def remember(words: Sequence[str], variables: Mapping[str, str] | None = None) -> None:
    """Take note of the secrets in a repro's arguments and variables, so that they are removed wherever they show."""
    variables = variables or {}
    _given.update(_in_variables(variables), _in_words(words))
    for text in (*words, *variables.values()):  # One word may hold a whole command line.
        _given.update((name, value.strip("\"'")) for name, value in _in_words(text.split()) if " " in text)


def known() -> set[tuple[str, str]]:
    """Each secret's name and value, in every spelling that printing it may give."""
    return {
        (name, spelling)
        for name, value in (*_given, *_in_variables(os.environ))
        if value.strip() and value.lower() not in _SETTINGS
        for spelling in (
            value,
            quote(value, safe="", errors="replace"),
            repr(value)[1:-1],
            json.dumps(value)[1:-1],
            value.replace("'", "'\"'\"'"),  # by shlex
        )
    }


def looks_random(value: str) -> bool:
    return any(not run.isalpha() and not run.isdigit() for run in re.findall(r"[A-Za-z0-9]{12,}", value))


def _in_words(words: Sequence[str]) -> Iterator[tuple[str, str]]:
    """``--name VALUE``, ``--name=VALUE``, and Hydra's ``group.name=VALUE``."""
    for word, following in zip(words, [*words[1:], ""], strict=False):
        flag, equals, value = word.partition("=")
        if not equals and flag.startswith("-") and not following.startswith("--"):
            value = following
        elif flag.isupper():  # A command line may begin with a variable.
            value = value.partition(" ")[0]
        name = flag.lstrip("-+").rpartition(".")[2]
        may_be_secret = re.fullmatch(r"(?:[\w-]*[_-])?(?:key|token|auth|pass|pwd|credentials?)", name, re.IGNORECASE)
        if re.fullmatch(SECRET_NAME, name, re.IGNORECASE) or (may_be_secret and looks_random(value)):
            yield name, value
        yield from _in_addresses(word)


def _in_variables(variables: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    for name, value in variables.items():
        if _SECRET_VARIABLE.search(name.upper()) and not _HARMLESS_VARIABLE.search(name.upper()):
            # A plain word in CACHE_KEY or SORT_KEY opens nothing, and may well be in the report's prose.
            is_word = name.upper().endswith("_KEY") and re.fullmatch(r"[a-z]{1,14}", value)
            if not is_word or re.fullmatch(SECRET_NAME, name, re.IGNORECASE):
                parts = {value.strip(), *value.split("\n")}
                yield from ((name, part) for part in parts if len(part) >= _SHORTEST_VARIABLE)
        yield from _in_addresses(value)


def _in_addresses(text: str) -> Iterator[tuple[str, str]]:
    for userinfo in re.findall(USERINFO, text):
        if len(password := userinfo.partition(":")[2]) >= _SHORTEST_VARIABLE:
            yield from (("password", password), ("password", unquote(password)))
