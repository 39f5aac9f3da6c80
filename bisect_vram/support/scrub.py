"""Removing secrets and local paths from text that is to be published."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Collection, Iterable, Sequence
from pathlib import Path

from . import cache, secrets
from .secrets import REDACTED, USERINFO, Secret
from .secrets.names import is_key, is_placeholder, looks_random

#: A shorter secret is removed only where it is a whole word, and one of up to three characters only after its name.
_SHORTEST_IN_A_WORD = 6
#: Long lines and logs are cut, and so many characters of a key's start or end are still recognised.
_SHORTEST_PIECE = 12

#: Places in an address or an HTTP header that hold a credential, whatever it looks like. Each pattern comes after a
#: word that is in any line that it matches, since looking for the word is far quicker.
_CREDENTIALS = [
    ("://", rf"(){USERINFO}"),
    ("://", r"(/t/)[a-z]{2}-[0-9a-f-]{36}"),  # a conda channel's token
    ("?", r"(?i)([?&][\w-]{0,40}(?:token|key|sig|signature|credential|password|secret|auth)=)[^\s&#\"'<>]+"),
    ("authorization", r"(?i)(authorization[\"']?\s{0,3}[:=]\s{0,3}[\"']?(?:bearer|basic|token) )[\w.~+/=-]{6,}"),
    ("bearer ", r"(Bearer )[\w.~+/=-]{16,}"),
]
_HOME = (
    r"(?:(?<![\w.~>/}-])|(?<=file://)|(?<=\\[nt])|(?<=\dm)|(?<= -[IL]))"
    r"(?:(?:/var|/mnt/[a-z]|[A-Z]:)?/(?:home|Users)/[\w.@-]+|/root(?![\w.-])|[A-Z]:\\{1,2}Users\\{1,2}[\w.@-]+)"
)


class Scrubber:
    """Knows this process's secrets and folders, and removes them from any number of texts."""

    def __init__(self, names: Collection[str] = (), found: Iterable[Secret] = ()) -> None:
        """``names`` must stay as they are. A value that is part of one is no secret, and goes only after its flag."""
        self._names, self._found = names, set(found)
        self._after_names, values = [], set()
        for name, value in sorted(secrets.known(self._found), key=lambda secret: (-len(secret.value), secret)):
            if name and (_is_common(name, value) or any(value in each and _protects(each, value) for each in names)):
                between = r"[\"']?(?:[=:,] ?| +)[\"']?|[^\n]{1,40}?[\"']"
                before = re.sub(r"\\?[_-]", "[_-]", re.escape(name))
                self._after_names.append((name, value, rf"(?<!\w)({before}(?:{between})){re.escape(value)}(?!\w)"))
            else:
                values.add(value)
        self._values = sorted(values, key=lambda value: (-len(value), value))
        self._keys = [value for value in self._values if len(value) >= 2 * _SHORTEST_PIECE and is_key(value)]
        # The cache first, since it is usually inside the home folder.
        self._folders = [
            (path, re.compile(rf"{re.escape(path)}(?![\w-]|\.\w)"), name)
            for folder, name in ((cache.root(), "<cache>"), (Path(os.path.expanduser("~")), "~"))
            for path in sorted({str(folder), os.path.realpath(folder)}, key=len, reverse=True)
            if len(path) > 1 and path not in ("/root", "/tmp")
        ]

    @property
    def identity(self) -> str:
        """Equal for scrubbers that remove the same things."""
        return cache.digest(ascii((self._after_names, self._values, self._folders)))

    def without_secrets(self, text: str) -> str:
        """Remove only the values that are known to be secret."""
        for value in (value for value in self._values if value in text):
            if len(value) >= _SHORTEST_IN_A_WORD:
                text = text.replace(value, REDACTED)
            else:
                text = re.sub(rf"(?<![\w<]){re.escape(value)}(?!\w)", REDACTED, text)
        for key in self._keys:
            if key[:_SHORTEST_PIECE] in text or key[-_SHORTEST_PIECE:] in text:
                text = _without_pieces(text, key)
        for _, value, pattern in self._after_names:
            if value in text:
                text = re.sub(pattern, rf"\1{REDACTED}", text)
        return text

    def holds_a_secret(self, text: str) -> bool:
        return _without_credentials(self.without_secrets(text)) != text

    def clean(self, text: str) -> str:
        """Remove known secrets, credentials in addresses and headers, and home and cache paths."""
        text = self.without_secrets(text)
        if len(text) < 5:
            return text
        for path, bounded, name in self._folders:
            if path in text:
                text = bounded.sub(name, text)
        return _substitute(_without_credentials(text), ("/home/", "/users/", "/root", "\\users\\"), _HOME, "~")

    def __call__(self, text: str) -> str:
        """``clean``, for a text that has not been searched for secrets yet."""
        found = secrets.found_in(text) | self._found
        return (self if found == self._found else Scrubber(self._names, found)).clean(text)

    def command(self, words: Sequence[str]) -> list[str]:
        """Scrub a command, in which a secret may be the word after its flag."""
        named = {(name, value) for name, value, _ in self._after_names}
        return [
            REDACTED if (previous.lstrip("-"), word) in named else self(word)
            for previous, word in zip(["", *words], words, strict=False)
        ]


def scrub(text: str) -> str:
    """Remove tokens, the values of secret variables, credentials in URLs, and home and cache paths."""
    return Scrubber()(text)


def _is_common(name: str, value: str) -> bool:
    """Too common to remove everywhere. In a text, a plain word after a flag may be prose: "use --token instead"."""
    short = len(value) <= 3 or (value.isdigit() and len(value) < _SHORTEST_IN_A_WORD)
    return short or (name.startswith("--") and value.isalpha() and not looks_random(value))


def _protects(name: str, value: str) -> bool:
    """A script names its own marks, as in ``allocated@step``, and could put a real secret there."""
    return "@" not in name or not looks_random(value)


def _without_pieces(text: str, key: str) -> str:
    def replace(word: re.Match[str]) -> str:
        is_piece = key.startswith(word[0]) or key.endswith(word[0])
        return REDACTED if is_piece and looks_random(word[0]) else word[0]

    return re.sub(rf"[\w-]{{{_SHORTEST_PIECE},}}", replace, text)


def _without_credentials(text: str) -> str:
    def replace(match: re.Match[str]) -> str:
        credential = match[0].removeprefix(match[1]).rpartition(":")[2]
        is_code = credential[:1] in ("{", "$", "%") and is_placeholder(credential)  # as in f"?token={token}"
        return match[0] if is_code else match[1] + REDACTED

    for word, pattern in _CREDENTIALS:
        text = _substitute(text, [word], pattern, replace)
    return text


def _substitute(text: str, words: Sequence[str], pattern: str, new: str | Callable[[re.Match[str]], str]) -> str:
    """``re.sub``, tried only on the lines that hold one of the words."""
    lowered = text.lower()
    if not (words := [word for word in words if word in lowered]):
        return text
    trigger = re.compile("|".join(map(re.escape, words)))
    return "\n".join(re.sub(pattern, new, line) if trigger.search(line.lower()) else line for line in text.split("\n"))
