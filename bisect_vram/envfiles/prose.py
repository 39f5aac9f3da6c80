"""Versions in free text and in bug-report blocks such as ``- PyTorch version (GPU?): 2.4.0+cu121 (True)``."""

from __future__ import annotations

import difflib
import re

from packaging.requirements import InvalidRequirement, Requirement

from ..versions.packages import ALIASES, SUSPECTS, WELL_KNOWN
from .stated import Gatherer, real_name

_NAMES = "|".join(
    name.replace("-", "[-_ ]?" if name != "hf-hub" else "[-_ ]")
    for name in sorted({*WELL_KNOWN, *ALIASES, "python"}, key=lambda name: (-len(name), name))
)
_NAME = rf"(?<![\w.-])(?P<name>{_NAMES})"
_NUMBER = r"v?\d[\w.+*!]*"
_MOVING = r"latest|newest|nightly|main|master|dev|git|head|source"
_FILLER = (
    r"(?:\[[\w,]+\]|\.?__version__|\([^()\d]{0,30}\?\)|"
    r"\b(?:version|ver|release|library|package|is|was|at|on|from|the|installed|built|v)\b\.?|[\s:=@('\"–—-]){0,30}?"
)
_VERSION = (
    rf"(?P<range>(?:[<>~!]=|[<>])\s*{_NUMBER}(?:\s*,\s*[<>!]=?\s*{_NUMBER})*)"
    rf"|(?P<number>{_NUMBER}(?:-(?:dev|rc)\d*)?)"
    rf"(?P<more>\s*(?:->|=>|→|/|-|–|\bto\b|\bor\b|\band\b|\bvs\.?|,)\s*v?\d+\.\d+\.\d[\w.+]*"
    rf"|\s+(?:or|and)\s+(?:later|newer|above|up|higher|earlier|older|below|so)\b)?"
    rf"|(?P<moving>(?:{_MOVING})\b)"
)
_NAME_FIRST = re.compile(rf"{_NAME}(?![a-z_]|-[a-uw-z])(?P<filler>{_FILLER})(?:{_VERSION})", re.IGNORECASE)
_NUMBER_FIRST = re.compile(rf"(?<![\w.])(?P<number>v?\d+\.[\w.+]+) of (?:the )?{_NAME}\b", re.IGNORECASE)
_MOVING_FIRST = re.compile(rf"\b(?P<moving>latest|newest|nightly) (?:version of |release of )?{_NAME}\b", re.IGNORECASE)
_ANY_PIN = re.compile(r"(?<![\w.-])([a-z][\w.-]*)\s?==\s?(\d[\w.+!]*\w)", re.IGNORECASE)
_ANY_WORD = re.compile(r"(?<![\w.-])([a-z]{6,})[ :=]+(v?\d+\.\d[\w.+]*\w)", re.IGNORECASE)
_NOT_A_PACKAGE = re.compile(r"used to build|^\s*(OS|Platform|Python platform)\s*:\s*\S+$", re.IGNORECASE)


def read(line: str, into: Gatherer) -> bool:
    """Whether the line named anything. Only well-known names count here, and anything written ``name==1.0``."""
    if _NOT_A_PACKAGE.search(line):
        return False
    seen = set()
    for pattern in (_NAME_FIRST, _NUMBER_FIRST, _MOVING_FIRST):
        for match in pattern.finditer(line):
            name = _spelling(match["name"])
            if _mention(name, match.groupdict(""), into):
                seen.add(name)
    for name, text in _ANY_PIN.findall(line):
        if real_name(name) not in seen:
            into.version(name, text, pinned=True)
            seen.add(real_name(name))
    for word, text in _ANY_WORD.findall(line):
        close = difflib.get_close_matches(word.lower(), [*SUSPECTS, "pytorch"], n=1, cutoff=0.88)
        if close and real_name(word) not in {*seen, *WELL_KNOWN}:
            into.vague(close[0], f"{word} {text}", "which looks misspelt")
            seen.add(word)
    return bool(seen)


def _spelling(name: str) -> str:
    """``HuggingfaceHub`` and ``huggingface hub`` are both ``huggingface-hub``."""
    plain = real_name(name)
    return next((known for known in WELL_KNOWN if known.replace("-", "") == plain.replace("-", "")), plain)


def _mention(name: str, parts: dict[str, str], into: Gatherer) -> bool:
    number = parts.get("number", "").rstrip(".!")
    if parts.get("range"):
        try:
            into.requirement(Requirement(name + parts["range"].rstrip(".")))
        except InvalidRequirement:
            into.vague(name, parts["range"], "which is not one release")
    elif name == "python":
        into.version(name, number)
    elif "." not in number and name not in SUSPECTS:
        return False  # "requests 2 GB", "datasets from the main hub"
    elif parts.get("moving"):
        into.vague(name, parts["moving"], "which depends on the day")
    elif parts.get("more"):
        into.vague(name, parts["number"] + parts["more"], "which is more than one version")
    else:
        into.version(name, number, pinned="==" in parts.get("filler", ""))
    return True
