"""Whether a sentence, or a title above a listing, calls a version good or bad."""

from __future__ import annotations

import re
from typing import Literal

Side = Literal["good", "bad"]

_FINE = r"work(?:s|ed|ing)?|fine|ok(?:ay)?|good|fits?|fitted|normal(?:ly)?|stable|pass(?:es|ed)|succe\w+"
_CURE = r"fix(?:es|ed)?|(?:re)?solve[sd]?|helps?|helped|(?:goes|went) away|disappear\w*|gone"
_TROUBLE = (
    r"oom\w*|out.of.(?:\w+ )?memory|outofmemory\w*|leak\w*|fail\w*|crash\w*|br(?:oke|eak)\w*|bad|regress\w+|errors?"
    r"|problems?|issues?|happen\w*|occur\w*|appear\w*|persist\w*|reproduc(?:es?|ed|ible)|affected|introduced"
    r"|increas\w+|grow\w*|doubl\w+|spik\w+|jump\w*|higher|more|worse|twice|too much"
)
NOT = r"(?:\b(?:no|not|never|without|cannot|stop(?:s|ped)?)\b|n't)(?: (?!and\b|but\b)[a-z]+){0,3}? "
_CUE = re.compile(
    rf"(?P<not>{NOT})?\b(?:(?P<good>{_FINE}|(?:{_CURE})(?: (?:the|this|my|that)(?: \w+)? (?:{_TROUBLE}))?"
    rf"|(?:{_TROUBLE})(?: \w+)? (?:{_CURE})|less|lower)"
    rf"|(?P<bad>(?:{_TROUBLE})(?: (?:{_TROUBLE}))*))\b|(?P<tick>[✅✔✓])|(?P<cross>[❌✗✘])"
)
_CONTRAST = re.compile(
    r"\b(?:but|while|whereas|however|although|though|yet|than|compared (?:to|with)|unlike|vs)\b|;|(?:,| and) not\b"
)
_PAUSE = re.compile(r"[,()]|\band\b")
_FIRST_BAD = re.compile(
    r"\b(?:since|before|prior to|starting (?:with|from|in|at)|as of)\s+(?:(?!from |to )[\w-]+[ =]+){0,2}$|< ?$"
)
_GOING_BACK = re.compile(r"\b(?:downgrad|revert|roll\w* back|(?:go|went|switch)\w* back|pinn)")
_FROM = re.compile(r"\bfrom\s+(?:[\w-]+[ =]+){0,2}$")
_TO = re.compile(r"(?:\bto\b|->|=>|→)\s*(?:[\w-]+[ =]+){0,2}$")
_ARROW_NEXT = re.compile(r"\S+?\s*(?:->|=>|→)")
_EARLIER, _LATER = r"\b(?:before|old(?:er)?|previous)\b", r"\b(?:after|new(?:er)?|current|now)\b"
_LONGEST_LABEL = 8  # words


def _other(side: Side) -> Side:
    return "bad" if side == "good" else "good"


def _cues(text: str) -> list[tuple[int, Side]]:
    found: list[tuple[int, Side]] = []
    for cue in _CUE.finditer(text):
        side: Side = "good" if cue["good"] or cue["tick"] else "bad"
        found.append((cue.start(), _other(side) if cue["not"] else side))
    return found


def _only(text: str) -> Side | None:
    sides = {side for _, side in _cues(text)}
    return sides.pop() if len(sides) == 1 else None


def _around(separator: re.Pattern[str], text: str, place: int) -> tuple[int, int]:
    """The piece of ``text`` that holds ``place``."""
    cuts = [0, *(cut.start() for cut in separator.finditer(text)), len(text)]
    return max(cut for cut in cuts if cut <= place), min(cut for cut in cuts if cut > place)


def side_of_label(label: str) -> Side | None:
    """For a few words above a listing or a column, such as "Working environment:" or "After"."""
    label = label.lower()
    if len(label.split()) > _LONGEST_LABEL or re.search(r"\d\.\d|reproduc", label):
        return None
    earlier, later = re.search(_EARLIER, label), re.search(_LATER, label)
    return _only(label) or (None if bool(earlier) == bool(later) else "good" if earlier else "bad")


def side_of(sentence: str, place: int, first: int) -> Side | None:
    """Of the version at ``place`` in a lower-case sentence, whose first version is at ``first``."""
    start, end = _around(_CONTRAST, sentence, place)
    clause, before = sentence[start:end], sentence[start:place]
    if _FIRST_BAD.search(before):
        return "good" if re.search(rf"\b(?:{_CURE}|{_FINE}) (?:again )?since", before) else "bad"
    leaving = _FROM.search(before) and not re.match(r"\S+ on(wards?)?\b", sentence[place:])
    if leaving or _TO.search(before) or _ARROW_NEXT.match(sentence, place):
        # A move is told for its result: a cure if the sentence names one or goes back, and otherwise the trouble.
        cured = _only(before) == "good" and re.search(r"\b(?:by|after|once|when)\b", before)
        arrival: Side = _only(sentence[place:end]) or _only(sentence[end:]) or ("good" if cured else "bad")
        if _GOING_BACK.search(before):
            arrival = "bad" if re.search(rf"{NOT}(?:{_CURE}|{_FINE})|\bstill\b", sentence[place:]) else "good"
        if not clause.startswith("compared") and not re.search(r"\bup to\b", before):
            return arrival if _TO.search(before) else _other(arrival)
    near_start, near_end = _around(_PAUSE, clause, place - start)
    if side := _only(clause) or _only(clause[near_start:near_end]):
        return side
    if cues := _cues(clause):  # "works on A, fails on B" puts each cue first, and "with A, it works" puts it last.
        earlier = [side for at, side in cues if at < place - start]
        later = [side for at, side in cues if at > place - start]
        cue_first = start + cues[0][0] < max(first, start + 1) or not later
        return earlier[-1] if earlier and cue_first else later[0]
    contrasted = _only(sentence[:start]) or _only(sentence[end:])
    if contrasted and re.search(r"\d\.\d|\bnot\b", sentence[:start] + sentence[end:] + before):
        return _other(contrasted)
    return "good" if _GOING_BACK.search(before) else None
