"""Removing secrets and local paths from text that is to be published."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote, unquote

from . import cache

REDACTED = "<redacted>"
_SHORTEST_SECRET = 6
_SETTINGS = {"enabled", "disabled", "default", "required", "optional"}

_SECRET_VARIABLE = re.compile(
    r"(?:^|_)(?:\w*TOKEN|SECRETS?|\w*PASSWORD|PASSWD|PASS|PASSPHRASE|PAT|\w*APIKEY|KEY|CREDENTIALS?|AUTH|COOKIE)(?:_|$)"
)
_HARMLESS_VARIABLE = re.compile(
    r"_(?:PATH|FILE|DIR|SOCK|URL|TYPE|METHOD|USER|USERNAME|NAME|COUNT|LENGTH|LIMIT)$|^GIT_CONFIG_KEY_"
)
# Training scripts are full of ``pad_token`` and ``--instance_token``, so "token" needs a prefix that says otherwise.
_SECRET_NAME = (
    r"(?:[\w-]{0,40}(?:password|passwd|passphrase|secret|(?:api|access|secret|private|license)[_-]?key)"
    r"|(?:[\w-]{0,40}(?:hf|hub|huggingface|auth|access|api|github|gh|gitlab|session|refresh|secret|bot|job)[_-]?)?token)"
)
_SECRET_FLAG = re.compile(rf"--{_SECRET_NAME}", re.IGNORECASE)
# The second form is a password with an unescaped slash in it; after a colon, digits alone are a port.
_USERINFO = r"(?<=://)(?!git@)(?:[^\s/?#\"<>]{1,4096}|[\w.%-]{1,100}:(?!\d+/)[^\s@\"<>]{1,200})(?=@)"

#: Words, one of which is in any text that the pattern matches; the pattern; what replaces it.
#: Most text holds none of the words, and looking for them is far quicker than compiling and matching.
_RULES: list[tuple[tuple[str, ...], str, str]] = [
    (
        ("private key",),
        r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----(?:[\w+/=\s]|\\n)*(?:-----END [A-Z ]{0,32}-----)?",
        REDACTED,
    ),
    (("://",), _USERINFO, REDACTED),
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
            rf"(?i)(?<![\w-])(--{_SECRET_NAME}(?:=|\ +)[\"']?(?=[^-])"  # --hub_token VALUE
            rf"|{_SECRET_NAME}[\"']?\]?\ ?[:=]\ ?[\"'](?=[^\s\"']{{8}})"  # password = "VALUE"
            rf"|(?-i:(?=[A-Z_0-9]+=)){_SECRET_NAME}=(?=[^\s\"'(]{{6}})"  # HF_TOKEN=VALUE
            rf"|{_SECRET_NAME}(?:=|:\ )(?=[a-z_+/-]{{0,40}}\d)(?=[\w+/=-]{{12,200}}(?![\w.(\[])))"  # api_key: 0a1b2c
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

    def __init__(self) -> None:
        self._secrets = sorted(_secrets(), key=len, reverse=True)
        # The cache first, since it is usually inside the home folder.
        self._folders = [
            (path, re.compile(rf"{re.escape(path)}(?![\w-]|\.\w)"), name)
            for folder, name in ((cache.root(), "<cache>"), (Path(os.path.expanduser("~")), "~"))
            for path in sorted({str(folder), os.path.realpath(folder)}, key=len, reverse=True)
            if len(path) > 1 and path not in ("/root", "/tmp")
        ]

    def __call__(self, text: str) -> str:
        if len(text) < 5:
            return text
        for secret in self._secrets:
            text = text.replace(secret, REDACTED)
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
        return [
            REDACTED if _SECRET_FLAG.fullmatch(previous) and not word.startswith("-") else self(word)
            for previous, word in zip(["", *words], words, strict=False)
        ]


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


def _secrets() -> set[str]:
    found = set()
    for name, value in os.environ.items():
        if _SECRET_VARIABLE.search(name.upper()) and not _HARMLESS_VARIABLE.search(name.upper()):
            found |= {value.strip(), *value.split("\n")}
        for userinfo in re.findall(_USERINFO, value):
            password = userinfo.partition(":")[2]
            found |= {password, unquote(password)}
    found = {value for value in found if len(value) >= _SHORTEST_SECRET and value.lower() not in _SETTINGS}
    return found | {quote(value, safe="", errors="replace") for value in found}
