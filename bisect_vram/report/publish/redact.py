"""What ``--redact-source`` takes out of text: other people's source lines, and every local absolute path."""

from __future__ import annotations

import re

#: A traceback's frame or a warning, with whatever a launcher puts before each line.
_FRAME = re.compile(r'^(?P<indent>.{0,80}?)File "[^"\n]*", line \d+')
_WARNING = re.compile(r"\S:\d+: \w*Warning: ")
_RICH_SOURCE = re.compile(r"│\s+(?:❱\s+)?\d+\s")
_RANK = re.compile(r"^\[(?:rank|default)\d+\]: ?")
_PATH = re.compile(
    r"(?:file://|<cache>|(?<![\w~])~|(?<![\w.~:/<>})\]*-])|(?<=:)(?!//)|(?<=\[\dm))"
    r"(?P<path>(?!/\d+\b(?!/))(?:/[\w.@+=-]+){1,64})(?![\w.@+=-])"
)
_ROOTS = re.compile(r".*/(?:(?:site|dist)-packages|lib/python\d[\d.]*|v1/(?:sources|scratch)/[^/]+)/")
_SYSTEM = ("/dev/", "/proc/", "/sys/")


def without_source(text: str) -> str:
    """Drop the lines of code that Python prints under frames and warnings."""
    if 'File "' not in text and "Warning: " not in text and "│" not in text:
        return text
    kept = []
    frame_depth: int | None = None
    in_warning = False
    for line in text.split("\n"):
        body = _RANK.sub("", line)
        depth = len(body) - len(body.lstrip(" |"))
        if frame := _FRAME.match(body):
            frame_depth, in_warning = (depth if frame["indent"].strip() else len(frame["indent"])), False
        elif frame_depth is not None and depth > frame_depth or _RICH_SOURCE.match(body):
            continue
        elif _WARNING.search(body):
            frame_depth, in_warning = None, True
        elif in_warning and depth == 2:  # A warning's message may take several lines; its source comes last.
            in_warning = False
            continue
        else:
            frame_depth = None
        kept.append(line)
    return "\n".join(kept)


def without_paths(text: str) -> str:
    """Shorten each absolute path to its place in a package, or to its last part."""
    return _PATH.sub(_shorten, text) if "/" in text else text


def without_path(word: str) -> str:
    """A word of a command, in which a path may hold spaces."""
    if match := re.fullmatch(r"((?:--[\w-]+=)?(?:[\w.-]+=)?)(?:~|<cache>)?/.*?([^/]*)/*", word, re.DOTALL):
        return f"{match[1]}<path>/{match[2]}"
    return without_paths(word)


def _shorten(match: re.Match[str]) -> str:
    path = match["path"]
    if path.startswith(_SYSTEM):
        return match[0]
    if root := _ROOTS.match(path):
        return path[root.end() :]
    return f"<path>/{path.rpartition('/')[2]}"
