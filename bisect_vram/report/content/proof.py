"""The part of a report that shows a proved patch, or says why there is none."""

from __future__ import annotations

from textwrap import dedent

from ...results.cause import Cause, Hunk, Link, Proof
from ...results.result import Change
from ...support.sizes import format_size
from ..render.document import Block, CodeBlock, Paragraph, Section, Span, Text, code
from ..render.words import count, one_line, short
from .why import located

_OPEN_HUNKS = 2
_MOST_TERMINAL_LINES = 8


def sentence(change: Change, proof: Proof, device: str) -> list[str | Span]:
    lowers = proof.direction == "fix"
    effect = f"{'lowers' if lowers else 'raises'} {short(change.metric)} by {format_size(proof.moved_bytes)}"
    if change.lower_bound:
        effect = "makes it fit" if lowers else "makes it run out of memory"
    else:
        effect += f", {proof.moved_bytes / max(1, abs(change.after_bytes - change.before_bytes)):.0%} of the change"
    said = f"on {short(proof.applies_to)}, this patch of {count(len(proof.hunks), 'edit')} {effect}"
    source = f" (lines as in {short(proof.taken_from)}; measured on {device})"
    text: list[str | Span] = [Span("Proved: ", "strong"), said, Span(source, "quiet"), "."]
    if not proof.smallest:
        text.append(" The budget of runs ended the search for a smaller patch.")
    if proof.withheld:
        text.append(f" The patch is withheld: {one_line(proof.withheld, 200)}.")
    return [*text, " ", code(proof.patch, proof.patch)] if proof.patch else text


def blocks(change: Change, cause: Cause, device: str) -> list[Block]:
    if cause.proof is None:
        return [Paragraph(line) for line in _not_proved(cause)]
    shown: list[list[Block]] = [
        [Paragraph(_place(hunk)), *([CodeBlock("\n".join(_flush(hunk)), "diff")] if hunk.lines else [])]
        for hunk in cause.proof.hunks
    ]
    parts: list[Block] = [Paragraph(sentence(change, cause.proof, device))]
    parts += [block for hunk in shown[:_OPEN_HUNKS] for block in hunk]
    if rest := shown[_OPEN_HUNKS:]:
        parts.append(Section(count(len(rest), "more edit"), [block for hunk in rest for block in hunk], folded=True))
    return parts


def terminal_lines(change: Change, cause: Cause, device: str) -> list[Text]:
    if cause.proof is None:
        return _not_proved(cause)
    lines: list[Text] = []
    for hunk in cause.proof.hunks:
        changed = [line for line in hunk.lines if line[:1] in ("+", "-") and line[1:].strip()[:1] not in ("", "#")]
        lines += [_place(hunk), *(Span(one_line(line, 110), "good" if line[0] == "+" else "bad") for line in changed)]
    more = [Span("…", "quiet")] * (len(lines) > _MOST_TERMINAL_LINES)
    return [sentence(change, cause.proof, device), *lines[:_MOST_TERMINAL_LINES], *more]


def _not_proved(cause: Cause) -> list[Text]:
    return [[Span("Not proved", "strong"), f", because {cause.not_proved}."]] if cause.not_proved else []


def _place(hunk: Hunk) -> list[str | Span]:
    return located(Link(name=hunk.function, file=hunk.file, line=hunk.line))


def _flush(hunk: Hunk) -> list[str]:
    """Without the indentation that all its lines share, which a narrow screen has no room for."""
    texts = dedent("\n".join(line[1:] for line in hunk.lines)).split("\n")
    return [line[:1] + text for line, text in zip(hunk.lines, texts, strict=False)]
