"""Changed files as a patch that ``git apply`` takes, and as the hunks that a report shows."""

from __future__ import annotations

from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import NamedTuple

from ...results.cause import Hunk
from ..outline import Outline

_CONTEXT = 3


class FileChange(NamedTuple):
    path: str  # in a checkout
    old: bytes | None  # None for a new file
    new: bytes


def patch(heading: str, changes: list[FileChange]) -> tuple[bytes, list[Hunk]]:
    """``git apply`` passes over the heading, as it does a commit's message."""
    text, hunks = [f"{heading}\n\n".encode()], []
    for path, old, new in changes:
        text.append(f"diff --git a/{path} b/{path}\n".encode())
        text.append(b"new file mode 100644\n--- /dev/null\n" if old is None else f"--- a/{path}\n".encode())
        text.append(f"+++ b/{path}\n".encode())
        outlines = [Outline(data.decode(errors="replace")) for data in (old or b"", new)]
        for header, rows in _hunks((old or b"").splitlines(keepends=True), new.splitlines(keepends=True)):
            text.append(header.encode())
            for mark, _, line in rows:
                text.append(
                    mark.encode() + line + (b"" if line.endswith(b"\n") else b"\n\\ No newline at end of file\n")
                )
            mark, number, _ = next((row for row in rows if row[0] != " " and row[2].strip()), rows[0])
            function = outlines[mark == "+"].scope_at(number).name
            lines = [mark + line.decode(errors="replace").rstrip("\r\n") for mark, _, line in rows]
            hunks.append(Hunk(file=path, function=function, lines=lines, line=rows[0][1]))
    return b"".join(text), hunks


def _hunks(old: list[bytes], new: list[bytes]) -> Iterator[tuple[str, list[tuple[str, int, bytes]]]]:
    """Each header with its rows: a mark, the line's number on the side that has it, and the line."""
    # Most of a file is the same, and matching its every blank line with every other would take seconds.
    for group in SequenceMatcher(None, old, new).get_grouped_opcodes(_CONTEXT):
        rows = []
        for tag, start, end, new_start, new_end in group:
            rows += [(" " if tag == "equal" else "-", at + 1, old[at]) for at in range(start, end)]
            rows += [("+", at + 1, new[at]) for at in range(new_start, new_end) if tag != "equal"]
        spans = [(group[0][1], group[-1][2] - group[0][1]), (group[0][3], group[-1][4] - group[0][3])]
        yield "@@ -{} +{} @@\n".format(*(f"{start + bool(size)},{size}" for start, size in spans)), rows
