"""All the secrets in a text. The search would double the time of a cached command, so its answer is kept."""

from __future__ import annotations

import hashlib
import re
from contextlib import suppress
from functools import cache as memoize
from pathlib import Path

from .. import cache
from . import scanner
from .names import Secret
from .python import in_python
from .words import in_addresses, in_commands, in_words

#: A text without one has nothing for the scanner.
_LONG_WORD = re.compile(r"[A-Za-z0-9]{16}|[\w-]{32}")
_QUICK_TO_SEARCH = 2000  # characters


def found_in(text: str) -> set[Secret]:
    """The cache holds where each secret is in the text, and never the secret."""
    if len(text) < _QUICK_TO_SEARCH and not _LONG_WORD.search(text):
        return _search(text)
    try:
        entry = cache.area("charts") / cache.digest(hashlib.sha256(text.encode(errors="replace")).hexdigest(), _rules())
    except OSError:  # A cache that cannot be written only costs time.
        return _search(text)
    if (places := cache.load(entry, list[tuple[str, int, int]])) is not None:
        return {Secret(name, text[start : start + length]) for name, start, length in places}
    found = _search(text)
    if all(value in text for _, value in found):  # It is not, where the source has it in pieces or with escapes.
        with suppress(OSError):
            cache.store(entry, [(name, text.index(value), len(value)) for name, value in found])
    return found


def _search(text: str) -> set[Secret]:
    by_form = scanner.by_form(text) if _LONG_WORD.search(text) else ()
    return {*in_words(text), *in_addresses(text), *in_commands(text), *in_python(text), *by_form}


@memoize
def _rules() -> str:
    return cache.digest(cache.digest_files(Path(__file__).parent), scanner.version())
