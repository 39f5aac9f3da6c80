"""Removing secrets and local paths from text that is to be published."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Sequence
from pathlib import Path

from . import cache, secrets
from .secrets import REDACTED, SECRET_NAME, USERINFO

#: A shorter secret is removed only where it is a whole word, and one of up to three characters only after its name.
_SHORTEST_IN_A_WORD = 6

#: Words, one of which is in any text that the pattern matches; the pattern; what replaces it.
#: Most text holds none of the words, and looking for them is far quicker than compiling and matching.
_RULES: list[tuple[tuple[str, ...], str, str]] = [
    (
        ("private key",),
        r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----(?:[\w+/=\s]|\\n)*(?:-----END [A-Z ]{0,32}-----)?",
        REDACTED,
    ),
    (("://",), USERINFO, REDACTED),
    (
        ("hf_", "api_org_", "ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_", "glpat-", "pypi-", "sk-", "xox")
        + ("akia", "asia", "aiza", "eyj", "wandb_v1_"),
        (
            r"(?:(?<![A-Za-z0-9])|(?<=\dm)|(?<=\\[nt])|(?<=%[23][0-9A-F]))"
            r"(?:(?:hf|api_org|gh[pousr])_(?:oauth_)?[A-Za-z0-9]{20,}"
            r"|(?:github_pat_|glpat-|pypi-Ag|xox[abprs]-|AIza|wandb_v1_)[\w-]{20,}|sk-(?=[a-z-]{0,40}[A-Z0-9])[\w-]{20,}"
            r"|A[KS]IA[A-Z0-9]{16}\b|eyJ[\w-]{8,2000}\.[\w-]{8,}\.[\w-]*)"
        ),
        REDACTED,
    ),
    (("/t/",), r"(/t/)[a-z]{2}-[0-9a-f-]{36}", rf"\1{REDACTED}"),  # a conda channel's token
    (
        ("authorization",),
        r"(?i)(authorization[\"']?\s{0,3}[:=]\s{0,3}[\"']?(?:bearer|basic|token) )[\w.~+/=-]{6,}",
        rf"\1{REDACTED}",
    ),
    (("bearer ",), r"(Bearer )[\w.~+/=-]{16,}", rf"\1{REDACTED}"),
    (
        ("token=", "key=", "sig=", "signature=", "credential=", "password=", "secret=", "auth="),
        r"(?i)([?&][\w-]{0,40}(?:token|key|sig|signature|credential|password|secret|auth)=)[^\s&#\"'<>]+",
        rf"\1{REDACTED}",
    ),
    (
        ("token", "passw", "passphrase", "secret", "key"),
        (
            rf"(?i)(?<![\w-])(--{SECRET_NAME}(?:=|\ +)[\"']?(?=[^-])"  # --hub_token VALUE
            rf"|{SECRET_NAME}[\"']?\]?\ ?[:=]\ ?[\"'](?=[^\s\"']{{8}})"  # password = "VALUE"
            rf"|(?-i:(?=[A-Z_0-9]+=)){SECRET_NAME}=(?=[^\s\"'(]{{6}})"  # HF_TOKEN=VALUE
            rf"|{SECRET_NAME}(?:=|:\ )(?=[a-z_+/-]{{0,40}}\d)(?=[\w+/=-]{{12,200}}(?![\w.(\[])))"  # api_key: 0a1b2c
            r"[^\s\"'<$][^\s\"']*"
        ),
        rf"\1{REDACTED}",
    ),
    (("wandb.login",), r"(wandb\.login\((?:key ?= ?)?[\"'])[\w-]{20,}", rf"\1{REDACTED}"),
    (
        ("/home/", "/users/", "/root", "\\users\\"),
        (
            r"(?:(?<![\w.~>/}-])|(?<=file://)|(?<=\\[nt])|(?<=\dm)|(?<= -[IL]))"
            r"(?:(?:/var|/mnt/[a-z]|[A-Z]:)?/(?:home|Users)/[\w.@-]+|/root(?![\w.-])|[A-Z]:\\{1,2}Users\\{1,2}[\w.@-]+)"
        ),
        "~",
    ),
]


class Scrubber:
    """Knows this process's secrets and folders, and removes them from any number of texts."""

    def __init__(self, names: Collection[str] = ()) -> None:
        """``names`` must stay as they are. A value that is part of one is no secret, and goes only after its flag."""
        self._after_names, values = [], set()
        for name, value in sorted(secrets.known(), key=lambda pair: (-len(pair[1]), pair)):
            too_common = len(value) <= 3 or (value.isdigit() and len(value) < _SHORTEST_IN_A_WORD)
            if too_common or any(value in each and _protects(each, value) for each in names):
                before = re.sub(r"[_-]", "[_-]", name) + r"[\"']?(?:[=:,] ?| +)[\"']?"
                self._after_names.append((name, value, rf"(?<![\w])({before}){re.escape(value)}(?!\w)"))
            else:
                values.add(value)
        self._values = sorted(values, key=lambda value: (-len(value), value))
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
        for _, value, pattern in self._after_names:
            if value in text:
                text = re.sub(pattern, rf"\1{REDACTED}", text)
        return text

    def __call__(self, text: str) -> str:
        text = self.without_secrets(text)
        if len(text) < 5:
            return text
        for path, bounded, name in self._folders:
            if path in text:
                text = bounded.sub(name, text)
        lowered = text.lower()
        for words, pattern, replacement in _RULES:
            if any(word in lowered for word in words):
                text = _substitute_in_lines(text, words, pattern, replacement)
        return text

    def command(self, words: Sequence[str]) -> list[str]:
        """Scrub a command, in which a secret may be the word after its flag."""
        named = {(name, value) for name, value, _ in self._after_names}
        return [
            REDACTED if (previous.lstrip("-"), word) in named else self(word)
            for previous, word in zip(["", *words], words, strict=False)
        ]


def _protects(name: str, value: str) -> bool:
    """A script names its own marks, as in ``allocated@step``, and could put a real secret there."""
    return "@" not in name or not secrets.looks_random(value)


def scrub(text: str) -> str:
    """Remove tokens, the values of secret variables, credentials in URLs, and home and cache paths."""
    return Scrubber()(text)


def _substitute_in_lines(text: str, words: Sequence[str], pattern: str, replacement: str) -> str:
    """``re.sub``, tried only on the lines of a long text that hold one of the words."""
    if len(text) < 1000 or "private key" in words:
        return re.sub(pattern, replacement, text)
    trigger = re.compile("|".join(map(re.escape, words)))
    return "\n".join(
        re.sub(pattern, replacement, line) if trigger.search(line.lower()) else line for line in text.split("\n")
    )
