"""Look up known memory rises in your package versions, and savings in newer ones. Nothing is downloaded or run.

bisect-vram check                                  # the current environment
bisect-vram check uv.lock --repro train.py         # what matches the script comes first
"""

from __future__ import annotations

import argparse
import sys

from ..support.errors import Exit


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "environment",
        nargs="?",
        metavar="ENVIRONMENT",
        help="a requirements file, lock file, package listing or venv (default: the active environment)",
    )
    add("--repro", metavar="REPRO", help="list first the rises that match this script's models and methods")
    add("--findings", metavar="FILE", help="a findings.json from `history`, in place of the built-in findings")
    add("--json", action="store_true", help="print the answer as JSON")


def main(args: argparse.Namespace) -> int:
    import msgspec
    from rich.console import Console

    from ..commands.check import check
    from ..report.history.check import paragraphs
    from ..report.render.terminal import draw

    answer = check(args.environment, findings=args.findings, repro=args.repro)
    if args.json:
        sys.stdout.flush()
        sys.stdout.buffer.write(msgspec.json.encode(answer) + b"\n")
    else:
        draw(Console(), paragraphs(answer))
    return Exit.GATE_FAILED if answer.findings else Exit.ANSWERED
