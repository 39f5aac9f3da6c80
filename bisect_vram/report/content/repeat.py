"""The part of a report that says how to get the same answer."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence

from ...results.findings import is_scenario
from ...results.result import ReproInfo, Result
from ..render.document import Block, CodeBlock, Paragraph, Section, Span, code
from ..render.words import series, shell, short
from .why import prose

HIDDEN = "<path>"  # what ``--redact-source`` leaves of a local folder
HOW_TO_GET_IT = Paragraph(
    prose(
        "To get the `bisect-vram` command, run `uv tool install .` or `pip install .` in a clone of its repository, "
        "on Linux. It installs the packages that it measures, and the virtual GPU needs no real one."
    )
)


def repeat_blocks(result: Result, scenarios: Collection[str] | None = None) -> list[Block]:
    """``scenarios`` are those of the survey's scripts to show, where all would be too many."""
    blocks = [*command_blocks(command_to_paste(result)), HOW_TO_GET_IT] if result.command else []
    if any(HIDDEN in word for word, before in _pairs(result.command) if before == "--repo"):
        said = "This run read a local clone. The command reads the project's public repository instead."
        blocks.insert(1, Paragraph(Span(said, "quiet")))
    for info in result.repros:
        if scenarios is None or not is_scenario(info.name) or info.name in scenarios:
            blocks += script_blocks(info)
    return blocks


def command_to_paste(result: Result) -> list[str]:
    """Without a ``--repo`` whose path is hidden, or whose package had no part in the result."""
    involved = {name for point in result.points for name in (point.package, *point.packages, *point.cell)}
    involved |= {scan.package for scan in result.scans}
    end = result.command.index("--") if "--" in result.command else len(result.command)
    words: list[str] = []
    for word, before in _pairs(result.command[:end]):
        named = re.match(r"([\w.-]+)=", word)
        if before == "--repo" and (HIDDEN in word or (named and named[1] not in involved)):
            words.pop()
        else:
            words.append(word)
    return words + result.command[end:]


def _pairs(words: Sequence[str]) -> list[tuple[str, str]]:
    """Each word with the one before it."""
    return list(zip(words, ["", *words], strict=False))


def command_blocks(command: Sequence[str]) -> list[Block]:
    blocks: list[Block] = [CodeBlock(shell(command), "sh")]
    if any(HIDDEN in word for word in command):
        blocks.append(Paragraph(["First put the folder that holds your copy in place of ", code(HIDDEN), "."]))
    return blocks


def script_blocks(info: ReproInfo) -> list[Block]:
    inner: list[Block] = [Paragraph(prose(info.description))] if info.description else []
    if info.command:
        inner += [Paragraph("bisect-vram starts it with:"), CodeBlock(info.command)]
    if names := [f"`{name}`" for name in dict.fromkeys(re.findall(r"\{\w+\}", info.command))]:
        said = f"In place of {series(names, 8)} it puts the path of a model, data or a folder that it provides."
        inner.append(Paragraph(prose(said)))
    if info.source:
        inner.append(CodeBlock(info.source, "python"))
    return [Section(f"The script: {short(info.name)}", inner, folded=True)] if inner else []
