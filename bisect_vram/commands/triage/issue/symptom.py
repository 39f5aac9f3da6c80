"""What trouble an issue describes, and how large it says that trouble is."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from ....results.triage import Symptom
from ....support.sizes import GIB, KIB, MIB
from .cues import NOT
from .parts import Part

_EACH_STEP = r"(?:per|every|each|a|/) ?(?:\w+ )?(?:step|iter\w*|batch|call|forward|request)\b"
_OUT_OF_MEMORY = r"oom(?:s|ed|ing|'?d)?\b|out.of.(?:\w+ )?(?:memory|vram)|outofmemory|(?:no longer|doesn't|not) fits?\b"
_GROWS = r"(?:grow|increas|ris|climb|go(?:es|ing) up|accumulat)"
_LEAK = (
    r"leak\w*|(?:not|never|n't) (?:\w+ ){0,2}(?:free|releas)e?d?\b"
    rf"|(?:keeps?(?: on)?|steadily|gradually|continuously|slowly) {_GROWS}\w*"
    rf"|{_GROWS}[^.,;]{{0,40}}?(?:\b{_EACH_STEP}|over time|steadily|(?:every|each) epoch)"
)
_MEMORY = re.compile(r"memory|vram|peak|allocated|reserved|\bus(?:es|ed|age|ing)\b|\btakes?\b|\bneeds?\b")
_NOT_MEMORY = re.compile(r"\b(?:slow\w*|nan|wrong|incorrect|hangs?|accuracy|segfault|[a-z]+error)\b")
_OTHER_MEMORY = re.compile(r"\b(?:(?:cpu|host|system|shared|illegal) (?:mem\w*|ram)|rss|disk)\b")
_ON_THE_CARD = re.compile(r"\b(?:gpus?|vram|cuda out|nvidia-smi)\b")
_VRAM = r"\b(?:mem(?:ory)?|vram|peaks?|footprint)\b"
_WORSE = (
    rf"\b(?:more|extra|high(?:er)?|larger|bigger|additional|too much|excessive|worse|regress|{_GROWS}|grew|rose"
    r"|went up|jump|spik|blow|blew|explod|doubl|tripl|twice|times the|\d+ ?[x×] )"
)
_MORE_MEMORY = rf"{_WORSE}[^.,;]{{0,40}}?{_VRAM}|{_VRAM}(?:(?!{NOT})[^.,;]){{0,60}}?{_WORSE}"
_VERSION = r"v?(\d+(?:\.\d+)+)(?![\d.]* ?(?:[kmg]i?b?\b|[x×%]))"
_SINCE = r"since|start(?:ing|ed|s) (?:with|from|in|at)|as of|(?:introduced|new|regression) in"
_FIRST_BAD = re.compile(rf"\b(?:{_SINCE}) (?:[\w-]+[ =]+){{0,2}}?{_VERSION}")

_NUMBER = r"(?<![\w.])(\d{1,3}(?:,\d{3})+|\d{1,9}(?:\.\d+)?)"
_SIZE = rf"{_NUMBER} ?([kmg])(?:i?b|(?<=g))\b"
_UNITS = {"k": KIB, "m": MIB, "g": GIB}
#: The size of a card, of the host's memory or of a file.
_OTHER_SIZE = re.compile(
    rf"\b(?:[a-z]{{1,2}}\d{{1,3}}[gs]?|[1-6]0[5-9]0(?: ?ti)?|ram|disk)\b(?:\W|sxm\d?|pcie|with|gpu){{1,12}}?{_SIZE}"
    rf"|{_SIZE} (?:of )?(?:gpus?\b(?! mem)|cards?|ram|disk|checkpoint|model|dataset|file|rtx|[a-z]\d{{1,3}}\b)"
)
_MORE = r"(?:more|extra|higher|larger|additional)"
_TIMES = {"twice": 2, "doubl": 2, "tripl": 3, "quadrupl": 4}
_MUCH = re.compile(rf"\b(?:much|far|way|a lot|significantly|considerably) {_MORE}|\b(?:huge|massive|drastic|dramatic)")


def read_symptom(parts: Sequence[Part], script: str) -> Symptom:
    lines = list(_lines(parts, script))
    text = "\n".join(lines)
    lines = [line for line in lines if _ON_THE_CARD.search(line) or not _OTHER_MEMORY.search(line)]
    out_of_memory, leak, more = (_says(pattern, lines) for pattern in (_OUT_OF_MEMORY, _LEAK, _MORE_MEMORY))
    # PyTorch's own message is full of sizes that say nothing of the rise.
    lines = [_OTHER_SIZE.sub(" ", line) for line in lines if not re.search("tried to allocate|total capaci", line)]
    about = "\n".join(line for line in lines if _MEMORY.search(line) or re.search(rf"{_VERSION}|{_LEAK}", line))
    per_step = _size(rf"{_SIZE}(?: more| of \w+)? ?(?:on |with |at )?{_EACH_STEP}", about) if leak else None
    rise = None if per_step else _rise(about)
    return Symptom(
        out_of_memory=out_of_memory,
        leak=leak,
        more_memory=more,
        not_memory=bool(_NOT_MEMORY.search(text)) and not (out_of_memory or leak or rise or more),
        bytes=rise,
        per_step=per_step,
        times=_times("\n".join(line for line in lines if _MEMORY.search(line))),
        large=bool(_MUCH.search(about)),
        since=_FIRST_BAD.findall(text),
    )


def _lines(parts: Sequence[Part], script: str) -> Iterator[str]:
    """The reporter's words and the output that they pasted, in lower case. The script describes nothing."""
    code = {line.strip() for line in script.split("\n")}
    for part in parts:
        yield from (line[:2000].lower() for line in part.text.split("\n") if line.strip() not in code)
        for row in part.rows[1:]:  # A column's title may hold the unit.
            units = [re.search(r"(?i)\b[kmg]i?b\b|$", title) for title in part.rows[0]]
            yield ", ".join(f"{cell} {unit[0]}" for cell, unit in zip(row, units, strict=False) if unit).lower()


def _says(pattern: str, lines: list[str]) -> bool:
    """Not where it is denied, though "no leak on 1.2" tells of a leak on another version."""
    return any(
        not re.search(rf"{NOT}$", line[max(0, found.start() - 60) : found.start()])
        or re.match(rf" (?:on|in|with) (?:[\w-]+[ =]+)?{_VERSION}", line[found.end() :])
        for line in lines
        for found in re.finditer(rf"(?:(?<![a-z])|(?=n't))(?:{pattern})", line)
    )


def _bytes(number: str, unit: str) -> int:
    return int(float(number.replace(",", "")) * _UNITS[unit])


def _size(pattern: str, text: str) -> int | None:
    found = re.search(pattern, text)
    return _bytes(found[1], found[2]) if found else None


def _rise(text: str) -> int | None:
    """From "3 GB more", "from 10 to 13 GB", or the gap between the only two sizes that are given."""
    about = r"(?:about |around |roughly |almost |over |~)?"
    for pattern in (rf"{_SIZE} {_MORE}", rf"(?:\bby |\bextra |\badditional |\bleak\w* |\+){about}{_SIZE}"):
        if stated := _size(pattern, text):
            return stated
    if move := re.search(rf"\bfrom {about}{_NUMBER} ?(?:([kmg])i?b?)? to {about}{_SIZE}", text):
        return abs(_bytes(move[3], move[4]) - _bytes(move[1], move[2] or move[4])) or None
    sizes = {_bytes(*size) for size in re.findall(_SIZE, text)}
    return max(sizes) - min(sizes) if len(sizes) == 2 else None


def _times(text: str) -> float | None:
    if word := re.search(rf"\b({'|'.join(_TIMES)})(?!e[ _-]quant|e precision| as (?:long|slow)| the time)", text):
        return _TIMES[word[1]]
    if factor := re.search(rf"{_NUMBER} ?(?:[x×]|times) (?:{_MORE}|as much|the |memory|vram|increase)", text):
        return float(factor[1].replace(",", ""))
    share = re.search(rf"{_NUMBER} ?% (?:{_MORE}|increase|rise)|(?:\bby (?:about |~)?|\+){_NUMBER} ?%", text)
    return 1 + float((share[1] or share[2]).replace(",", "")) / 100 if share else None
