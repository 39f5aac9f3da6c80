"""Every version that an issue names, with its package where the text says, and whether it is called good or bad."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from packaging.version import Version

from ....envfiles.stated import real_name
from ....versions.index import parse_version
from ....versions.packages import ALIASES, WELL_KNOWN
from .cues import Side, side_of, side_of_label
from .parts import Part

_NUMBER = re.compile(
    r"(?<![\w.+/])v?(\d{1,4}(?:\.\d{1,4}){1,3}(?:[.-]?(?:dev|rc|post|a|b)\d{0,10})?)(?:\+[\w.]*\w|\.[x*])?"
    r"(?![\w/]|\.\d| ?(?:[gmkt]i?b|[gmbsx]|ms|it/s|sec\w*|times|gigs?)\b| ?%)"
)
_FILLER = r"(?:\[[\w,]+\]|\.?__version__|\(gpu\?\)|\b(?:version|release|is|was|at|library)\b|[ \t:=@(|'\"<>~-]){0,60}"
#: Any other word before a number is what the number belongs to, as in "CUDA 12.1" or "Llama 3.1".
_BEFORE_A_VERSION = re.compile(
    r"(?:^|[,;(&>→]|\b(?:on|in|with|to|from|since|than|and|or|but|at|of|for|vs\.?|before|after|until|using|use[sd]?"
    r"|while|whereas|under|the|is|was|tried|then|works|fails|good|bad|fine|broken|working|ok))"
    r"[\s:=<(-]*(?:(?:the )?(?:version|release)s?[\s:]*)?$"
)
_NOT_A_CLAIM = re.compile(
    r"warning|deprecat|will be removed|\brequires? \S+ ?[<>=]|used to build|site-packages|nvidia-smi"
)
_MOST_IN_A_SENTENCE = 24
_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!\bvs\.)\s+")


@dataclass
class Mention:
    package: str | None
    version: Version
    side: Side | None
    nearby: tuple[str, ...] = ()  # the packages that its sentence names
    sentence: int = 0  # the same for mentions that share one


def lines_of(parts: Sequence[Part]) -> list[tuple[str, Side | None, bool]]:
    """Each line, the side that a title above it names, and whether it is prose."""
    lines = list(_titled_lines(parts))
    if any(side == "good" and _NUMBER.search(line) for line, side, _ in lines):
        return lines
    # With no good side to set it against, a title such as "The problem" judges none of the versions below it.
    return [(line, None, prose) for line, _, prose in lines]


def _titled_lines(parts: Sequence[Part]) -> Iterator[tuple[str, Side | None, bool]]:
    for part in parts:
        inherited = side_of_label(part.lead) or side_of_label(part.heading)
        if part.kind == "table":
            yield from _table_lines(part.rows)
        for line in part.text.split("\n"):
            if part.kind == "code" and not line.lstrip().startswith("#"):
                yield line[:2000], inherited, False
                continue
            if line.rstrip().endswith(":") or len(line.split()) <= 3:
                inherited = side_of_label(line) or inherited
            own, colon, _ = line.partition(":")
            yield line[:2000], (side_of_label(own) if colon else None) or inherited, True


def _table_lines(rows: list[list[str]]) -> Iterator[tuple[str, Side | None, bool]]:
    """A table has a row for each package, or a row for each attempt."""
    header = rows[0]
    yield ", ".join(header), None, True
    for row in rows[1:]:
        cells = list(zip(header, row, strict=False))
        if real_name(row[0]) in WELL_KNOWN and not any(map(side_of_label, row[1:])):
            yield from ((f"{row[0]} {cell}", side_of_label(title), True) for title, cell in cells[1:])
            continue
        answers = {"yes": "{}", "no": "no {}"}  # under a title such as "OOM?"
        words = [
            f"{title} {cell}" if _NUMBER.match(cell) else answers.get(cell.lower(), "").format(title) or cell
            for title, cell in cells
        ]
        yield " ".join(words).replace("?", ""), side_of_label(row[0]), True


def find_mentions(parts: Sequence[Part], also: Collection[str]) -> list[Mention]:
    """``also`` are packages to recognise beside the well-known ones."""
    spellings = sorted({*WELL_KNOWN, *ALIASES, *also}, key=lambda name: (-len(name), name))
    names = "|".join(re.escape(name).replace(r"\-", "[-_ ]") for name in spellings)
    any_name = re.compile(rf"(?<![\w.-])({names})(?![\w]|-[a-uw-z])")
    mentions = []
    sentences = (
        (sentence, side, prose)
        for line, side, prose in lines_of(parts)
        for sentence in _SENTENCE_END.split(line.lower())
        if not _NOT_A_CLAIM.search(sentence)
    )
    for count, (sentence, inherited, prose) in enumerate(sentences):
        numbers = list(_NUMBER.finditer(sentence))[:_MOST_IN_A_SENTENCE]
        named = list(any_name.finditer(sentence)) if numbers else []
        nearby = tuple(real_name(name[1]) for name in named)
        for number in numbers:
            package = _named(sentence, number, named)
            if package is None and not (prose and _may_be_a_version(sentence, number)):
                continue
            if version := parse_version(number[1]):
                side = side_of(sentence, number.start(), numbers[0].start()) if prose or "#" in sentence else None
                bound = re.search(r"[<>~!]=?\s*$", sentence[: number.start()]) and not prose
                mentions += [] if bound else [Mention(package, version, side or inherited, nearby, count)]
    return mentions


def _named(sentence: str, number: re.Match[str], names: list[re.Match[str]]) -> str | None:
    for name in names:
        if name.end() <= number.start() and re.fullmatch(_FILLER, sentence[name.end() : number.start()]):
            return real_name(name[1])
        if name.start() > number.end() and sentence[number.end() : name.start()] in (" of ", " of the "):
            return real_name(name[1])
    return None


def _may_be_a_version(sentence: str, number: re.Match[str]) -> bool:
    before = sentence[max(0, number.start() - 80) : number.start()]
    if re.search(r"\b(?:python|cuda|cudnn|driver|ubuntu|jax\w*|flax|tensorflow)\W*(?:version\W*)?$", before):
        return False
    anothers = re.search(r"[:=-]\s*$", before) and not side_of_label(before)  # "foo: 1.2.3", but not "leak: 1.2.3"
    sure = number[0].startswith("v") or (number[1].count(".") > 1 and not anothers)
    return sure or bool(_BEFORE_A_VERSION.search(before.lstrip("#").replace("_", " ")))
