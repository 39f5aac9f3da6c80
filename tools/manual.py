"""Runs the commands that the README, the tutorial and the guides show, and compares their output with the page's.

  python tools/manual.py [PAGE ...]            exits 1 if a page differs
  python tools/manual.py --write [PAGE ...]    puts the real output in the pages, and remakes the pictures

BISECT_VRAM names the program (default: the one beside this Python). Each page starts in a fresh copy of
docs/examples, on the virtual GPU. These parts of a page are checked:

- A `console` block. Lines that begin with `$ ` are commands, and what follows each is its standard output. If that
  ends in a line of `...`, only as many paragraphs as are shown count. A command that fails must be followed by
  `echo $?`.
- A block after `<!-- output of: COMMAND -->`, which is the same with the command out of sight.
- A block after `<!-- file: NAME -->`, which is that file of docs/examples.
"""

from __future__ import annotations

import argparse
import difflib
import os
import re
import shutil
import subprocess
import sys
import tempfile
import textwrap
import time
from pathlib import Path

ROOT = Path(__file__).parents[1]
EXAMPLES = ROOT / "docs/examples"
PAGES = [ROOT / "README.md", ROOT / "docs/tutorial.md", *sorted((ROOT / "docs/guides").glob("*.md"))]
BLOCK = re.compile(
    r"^(?P<head>(?:<!-- (?:output of: (?P<command>.+?)|file: (?P<file>\S+)) -->\n)?(?P<fence>```+)(?P<kind>\w*)\n)"
    r"(?P<body>(?s:.*?))^(?P=fence)$",
    re.MULTILINE,
)
CHANGED_LINES = re.compile(r"(?:^  [+-].*\n)+", re.MULTILINE)
SHOW_STATUS = "echo $?"
WIDTH = 86  # what a page shows without scrolling


class Terminal:
    """A folder in which one page's commands run, one after another."""

    def __init__(self, top: Path) -> None:
        self.folder, self.status = top / "examples", 0
        shutil.rmtree(self.folder, ignore_errors=True)
        shutil.copytree(EXAMPLES, self.folder)
        self.variables = os.environ | {
            "PROGRAM": os.path.abspath(shutil.which(program := installed_program()) or program),
            "COLUMNS": "100",
            "NO_COLOR": "1",
            "CUDA_VISIBLE_DEVICES": "",
            "GIT_CONFIG_GLOBAL": os.devnull,
        }
        # A commit then has the same hash every time.
        for who in ("AUTHOR", "COMMITTER"):
            self.variables[f"GIT_{who}_NAME"], self.variables[f"GIT_{who}_EMAIL"] = "Ada", "ada@example.org"
            self.variables[f"GIT_{who}_DATE"] = "2024-11-20T12:00:00Z"

    def run(self, command: str, shown: str, may_fail: bool = False) -> str:
        """The command's output, cut where the page cuts it."""
        if command == SHOW_STATUS:
            return f"{self.status}\n"
        script = f'set -o pipefail; bisect-vram() {{ "$PROGRAM" "$@"; }}\n{command}'
        done = subprocess.run(
            ["bash", "-c", script], cwd=self.folder, env=self.variables, input="", capture_output=True, text=True
        )
        self.status = done.returncode
        if done.returncode and not may_fail:
            sys.exit(f"$ {command}\n{done.stdout}{done.stderr}It exited with {done.returncode}.")
        output = CHANGED_LINES.sub(self.if_ours, done.stdout)
        output = "\n".join(map(wrapped, output.splitlines())).strip("\n")
        if shown.splitlines()[-1:] == ["..."]:
            output = "\n\n".join(output.split("\n\n")[: shown.count("\n\n") + 1]) + "\n..."
        return f"{output}\n" if output else ""

    def if_ours(self, lines: re.Match[str]) -> str:
        """The manual shows changed lines of its own examples, and holds no other project's code."""
        ours = "".join(path.read_text() for path in self.folder.glob("*.py"))
        if all(line[3:].strip() in ours for line in lines[0].splitlines()):
            return lines[0]
        return "  [the changed lines]\n"

    def replay(self, block: re.Match[str]) -> str:
        """The block as it should be."""
        body = block["body"]
        if block["file"]:
            body = (EXAMPLES / block["file"]).read_text()
        elif block["command"]:
            body = self.run(block["command"], body)
        elif block["kind"] == "console":
            _, *parts = re.split(r"^\$ ((?:.*\\\n)*.*)\n", body, flags=re.MULTILINE)
            commands, outputs = parts[::2], parts[1::2]
            body = "".join(
                f"$ {command}\n{self.run(command, shown, may_fail=following == SHOW_STATUS)}"
                for command, shown, following in zip(commands, outputs, [*commands[1:], ""], strict=True)
            )
        return f"{block['head']}{body}{block['fence']}"


def wrapped(line: str) -> str:
    """A terminal wraps a long sentence, and a code block does not. The rows of a table stay whole."""
    line, text = line.rstrip(), line.strip()
    if "  " in text:
        return line
    indent = line.removesuffix(text) + "  "
    return textwrap.fill(line, WIDTH, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False)


def installed_program() -> str:
    return os.environ.get("BISECT_VRAM") or str(Path(sys.executable).with_name("bisect-vram"))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("pages", nargs="*", type=Path, default=PAGES, metavar="PAGE")
    parser.add_argument("--write", action="store_true", help="put the real output in the pages")
    args = parser.parse_args()
    differs = False
    with tempfile.TemporaryDirectory() as top:
        for page in map(Path.resolve, args.pages):
            started, terminal, shown = time.monotonic(), Terminal(Path(top)), page.read_text()
            real = BLOCK.sub(terminal.replay, shown)
            if args.write:
                import pictures

                page.write_text(real)
                pictures.remake(page.name, terminal.folder / "bisect-vram-report/report.html")
            else:
                differs |= real != shown
                lines = shown.splitlines(keepends=True), real.splitlines(keepends=True)
                sys.stdout.writelines(difflib.unified_diff(*lines, "shown", "real", n=1))
            state = "as shown" if real == shown else "rewritten" if args.write else "DIFFERS"
            print(f"{page.name}: {state} ({time.monotonic() - started:.0f} s)", flush=True)
    return int(differs)


if __name__ == "__main__":
    sys.exit(main())
