"""Follows a function from one version to the other, when it has changed its file, its class or its name."""

from __future__ import annotations

import re
from difflib import SequenceMatcher

from .outline import MODULE
from .side import Function, Side, top_level

_ALIKE = 0.75  # for a function under another name
_ALIKE_NAMESAKE = 0.4


def counterpart(place: Function, source: Side, target: Side) -> Function | None:
    """What ``target`` has in place of a function of ``source``. Only one that ``source`` lacks can be a moved one."""
    if target.has(place):
        return place
    outline = source.outline(place.file)
    if outline is None or place.function not in outline.scopes:
        return None
    bare = place.function.rpartition(".")[2]
    words = _words(outline.code(place.function))
    running = {target.relative(frame[0]) for frame in target.record.frames}
    best, found = 0.0, None
    for file in target.files:
        if top_level(file) != top_level(place.file) and "/" in file + place.file:
            continue
        other = target.outline(file)
        if other is None or not (file == place.file or file in running or f"def {bare}(" in other.text):
            continue
        if (twin := source.outline(file)) and twin.text == other.text:
            continue
        for name in other.scopes:
            if (name == MODULE) != (place.function == MODULE) or source.has(Function(file, name)):
                continue
            needed = _ALIKE_NAMESAKE if name.rpartition(".")[2] == bare else _ALIKE
            matcher = SequenceMatcher(None, words, _words(other.code(name)), autojunk=False)
            if matcher.real_quick_ratio() >= needed and (ratio := matcher.quick_ratio()) >= needed:
                score = ratio + (name == place.function) + (needed == _ALIKE_NAMESAKE)
                if score > best:
                    best, found = score, Function(file, name)
    return found


def _words(lines: list[str]) -> list[tuple[str, str]]:
    """Pairs of neighbouring words, which keep some of the order."""
    words = [word for line in lines for word in re.findall(r"\w+", line.partition("#")[0])]
    return list(zip(words, words[1:], strict=False))
