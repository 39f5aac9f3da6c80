"""Make a static site from matrix results: the findings, a chart of each scenario over releases, and a feed.

bisect-vram history monday tuesday --out site
bisect-vram history site wednesday --out site      # add a night to it
"""

from __future__ import annotations

import argparse
import sys
from pathlib import Path

from ..support.errors import Exit

_DEFAULT_OUT = "bisect-vram-history"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "results",
        nargs="+",
        type=Path,
        metavar="RESULT",
        help="the result of a matrix, or an earlier history; a file or its folder",
    )
    add(
        "--out",
        type=Path,
        default=Path(_DEFAULT_OUT),
        metavar="DIR",
        help=f"where the site goes (default: {_DEFAULT_OUT})",
    )
    add("--json", action="store_true", help="print findings.json")


def main(args: argparse.Namespace) -> int:
    import msgspec
    from rich.console import Console

    from ..commands.history import history
    from ..report.publish.terminal import show_history

    made = history(args.results, out=args.out)
    if args.json:
        sys.stdout.flush()
        sys.stdout.buffer.write(msgspec.json.encode(made) + b"\n")
    else:
        show_history(made, Console(), args.out)
    return Exit.ANSWERED
