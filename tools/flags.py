"""Writes the tables of flags in docs/reference/commands.md from the real parsers.

python tools/flags.py
"""

from __future__ import annotations

import argparse
import importlib
import re
from pathlib import Path

from bisect_vram import cli
from bisect_vram.cli import common

PAGE = Path(__file__).parents[1] / "docs/reference/commands.md"
GENERATED = re.compile(r"(?<=<!-- flags -->\n).*(?=<!-- end of flags -->)", re.DOTALL)
#: In help text: a flag, or a word with a character that Markdown could take for its own.
CODE = re.compile(r"(?<![\w`-])(--?[a-z][\w-]*(?:=\S*[^\s,;.)])?|[\w.\[{]*(?:[@\[{_]|\.\.)[^\s,;)]*)(?![\w`])")

Row = tuple[str, str]


def row(action: argparse.Action) -> Row:
    value = action.metavar or ("{" + ",".join(action.choices) + "}" if action.choices else action.dest.upper())
    value = " ".join(value) if isinstance(value, tuple) else value
    name = " ".join(filter(None, [", ".join(action.option_strings), "" if action.nargs == 0 else value]))
    return f"`{name}`", CODE.sub(r"`\1`", (action.help or "").replace("%%", "%"))


def table(rows: list[Row]) -> str:
    return "\n".join(["| Argument | Meaning |", "|---|---|", *(f"| {name} | {text} |" for name, text in rows)])


def sections() -> str:
    shared = argparse.ArgumentParser(add_help=False)
    common.add_measuring_options(shared)
    shared_rows = [row(action) for action in shared._actions]
    parts: list[str] = []
    shown: list[Row] = []
    for name, summary in cli._COMMANDS.items():
        parser = argparse.ArgumentParser(add_help=False)
        importlib.import_module(f"bisect_vram.cli.{name}").add_arguments(parser)
        rows = [row(action) for action in parser._actions]
        measures = set(shared_rows) <= set(rows)
        own = [one for one in rows if not (measures and one in shared_rows)]
        again = [one for one in own if measures and one in shown]
        parts += [f"## {name}", f"{summary[0].upper()}{summary[1:]}.", table([one for one in own if one not in again])]
        if measures:
            also = ", ".join(flag for flag, _ in again) + " as above, and " if again else ""
            parts.append(f"It also takes {also}the [shared flags](#shared-flags).")
        shown += own
    parts += ["## Shared flags", "Every command that measures takes these."]
    for group in shared._action_groups:
        if group._group_actions:
            parts += [f"### {str(group.title).capitalize()}", table([row(action) for action in group._group_actions])]
    return "\n" + "\n\n".join(parts) + "\n\n"


def page() -> str:
    """The page as it should be."""
    return GENERATED.sub(lambda _: sections(), PAGE.read_text())


if __name__ == "__main__":
    PAGE.write_text(page())
