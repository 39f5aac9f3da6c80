"""Which names mark a secret, and which values may be one."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import NamedTuple

REDACTED = "<redacted>"

_SERVICES = "hf|hub|huggingface|github|gitlab|wandb|comet|neptune|mlflow|clearml|swanlab|openai|anthropic|aws|kaggle"
# Training scripts are full of ``pad_token`` and ``--text_key``, so "token" and "key" need a prefix that says otherwise.
_SURE = re.compile(
    rf"(?i)(?:password|passwd|passphrase|secret|(?:{_SERVICES}|api|auth|access|secret|private|license)[_-]?key"
    r"|(?:^|[_-])(?:db|database|mysql|pg|postgres|redis|smtp|s?ftp|ssh|proxy|admin|user)[_-]?(?:pass|pwd)"
    rf"|(?:^|(?:{_SERVICES}|auth|access|api|gh|session|refresh|secret|bot|job|bearer)[_-]?)token)$"
)
#: Every name that may mark a secret has one of these as a word.
MARKERS = (
    "key", "token", "secret", "password", "passwd", "passphrase", "pass", "pwd", "auth", "authorization", "bearer",
    "credential", "credentials", "login", "cookie", "pat",
)  # fmt: skip
#: In a name, these say that a random-looking value is something else.
_HARMLESS = {
    "cache", "checksum", "commit", "digest", "dir", "error", "file", "fingerprint", "hash", "id", "md5", "path",
    "public", "rev", "revision", "sha", "bos", "eos", "pad", "unk", "special",
}  # fmt: skip
_SETTINGS = {"enabled", "disabled", "default", "required", "optional", "true", "false", "none", "null"}
#: ``</s>``, ``[PAD]``, ``{token}``, ``$HF_TOKEN``, ``%s``, ``YOUR_API_KEY`` and ``****``.
_PLACEHOLDER = re.compile(r"<.*>|\[.*\]|\$?\{.*\}|\$[A-Z_]+|\$\(.*|%s|[A-Z]+(?:_[A-Z]+)+|[\W_]*")
_CLASS_NAME = re.compile(r"(?=.*[a-z])(?:[A-Z][a-z]{2,}|[A-Z0-9])+")
_PATH_OR_ADDRESS = re.compile(r"[/~.].*|.*\.[a-z]{2,11}|0x[0-9a-f]{1,16}")


class Secret(NamedTuple):
    name: str  # empty if its form alone gave it away
    value: str


def is_sure(name: str) -> bool:
    """Such as ``db_password`` or ``--hub_token``: any value is a secret."""
    return bool(_SURE.search(name.lstrip("-")))


@lru_cache(maxsize=4096)
def may_mark(name: str) -> bool:
    """Such as ``vendor_key``: a value that looks random is a secret."""
    marked = any(word in MARKERS or is_sure(word) for word in _words(name))
    return is_sure(name) or (marked and not is_harmless(name))


def is_harmless(name: str) -> bool:
    return not _HARMLESS.isdisjoint(_words(name))


def _words(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+5?", name)]


def is_setting(value: str) -> bool:
    return not value.strip() or value.lower() in _SETTINGS or REDACTED in value


def is_placeholder(value: str) -> bool:
    """What source code and messages have in a secret's place."""
    return is_setting(value) or value.lower() in MARKERS or bool(_PLACEHOLDER.fullmatch(value))


def looks_random(value: str) -> bool:
    """It has a long run of letters and digits, or of both cases, which is no name such as ``Qwen2ForCausalLM``."""
    for run in re.findall(r"[A-Za-z0-9]{12,}", value):
        one_case = run[1:].islower() or run.isupper()
        mixed = (len(run) >= 20 and not one_case) if run.isalpha() else not run.isdigit()
        if mixed and not _is_made_of_words(run):
            return True
    return False


def _is_made_of_words(run: str) -> bool:
    in_words = sum(len(word) for word in re.findall(r"(?:^|[A-Z])[a-z]{3,}", run) if re.search("[aeiouy]", word))
    return bool(_CLASS_NAME.fullmatch(run)) or (in_words >= 0.7 * len(run) and sum(map(str.isdigit, run)) <= 2)


def is_key(value: str) -> bool:
    """One random word."""
    return bool(re.fullmatch(r"[\w+/=.:~-]+", value) and not _PATH_OR_ADDRESS.fullmatch(value) and looks_random(value))


def is_secret(name: str, value: str) -> bool:
    """For a value that a text gives to that name. A language model has tokens too, so ``token="cat"`` is none."""
    if is_placeholder(value) or value.lower() == name.lower():
        return False
    if name.lower() == "token" or (name.lower() == "pwd" and not _PATH_OR_ADDRESS.fullmatch(value)):
        return is_key(value) or bool(re.fullmatch(r"(?=.*[\d_-])(?=.*[A-Za-z])[!-~]{8,}", value))
    return is_sure(name) or (may_mark(name) and is_key(value))
