"""Measure scripts on many versions and cards. Given an earlier result, find the cause of each new regression.

bisect-vram matrix smoke
bisect-vram matrix nightly --baseline last-night/result.json --out tonight
bisect-vram matrix my-matrix.toml --dry-run
"""

from __future__ import annotations

import argparse
import re
from typing import TYPE_CHECKING

from ..support.errors import Exit, InputError
from . import common
from .console import print_public

if TYPE_CHECKING:
    from ..commands.matrix.preview import Preview

_ACTIONS = {"run": "to run", "cached": "cached", "baseline": "as in the baseline", "unresolved": "cannot resolve"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("matrix", metavar="FILE_OR_NAME", help="a matrix file, or smoke, known-bugs, nightly or nightly-main")
    add("--baseline", metavar="RESULT", help="an earlier result.json to compare with, or its folder")
    add("--shard", type=_shard, metavar="I/N", help="measure part I of N, from 1; `report` merges the parts")
    add(
        "--executor",
        choices=["local", "ray"],
        default="local",
        help="run on this machine or on a Ray cluster (default: local)",
    )
    add("--dry-run", action="store_true", help="only list what would be measured and downloaded")
    add(
        "--bisect",
        action="store_true",
        help="also explain rises between the matrix's own versions; they do not fail it",
    )
    common.add_measuring_options(parser)


def main(args: argparse.Namespace) -> int:

    from ..commands.matrix import flow

    if args.script_args:
        raise InputError("A matrix takes no script arguments.", "Give them in a repro folder, or in a variant of one.")
    options, progress = common.options_from(args), common.console_progress(args)
    if options.repo:
        raise InputError(f"--repo {options.repo!r} names no package.", "In a matrix, write --repo PACKAGE=URL_OR_PATH.")
    if args.dry_run:
        _show(flow.dry_run(args.matrix, args.baseline, args.shard, options, progress), args.json)
        return Exit.ANSWERED
    result = flow.run_matrix(
        args.matrix,
        baseline=args.baseline,
        shard=args.shard,
        executor=args.executor,
        bisect=args.bisect,
        options=options,
        progress=progress,
    )
    return common.deliver(result, args)


def _shard(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"\s*(\d{1,9})\s*/\s*(\d{1,9})\s*", text)):
        raise InputError(f"--shard {text!r} is not of the form I/N.", "The second of four is 2/4.")
    return int(match[1]), int(match[2])


def _show(preview: Preview, as_json: bool) -> None:
    import msgspec

    from ..support.scrub import scrub

    if as_json:
        print(scrub(msgspec.json.encode(preview).decode()))
        return
    rows = [
        (cell.repro, cell.card, ", ".join(f"{package} {name}" for package, name in cell.versions.items()))
        for cell in preview.cells
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = []
    for row, cell in zip(rows, preview.cells, strict=True):
        action = _ACTIONS[cell.action] + (f": {' '.join(cell.reason.split())[:200]}" if cell.reason else "")
        lines.append("  ".join([*map(str.ljust, row, widths), action]))
    to_run = sum(cell.action == "run" for cell in preview.cells)
    lines += ["", f"Combinations: {len(rows)}, of which {to_run} to run.", *(note.message for note in preview.notes)]
    lines += ["To download:" if preview.downloads else "Nothing to download."]
    lines += [f"  {one.package} {one.version}" for one in preview.downloads]
    print_public("\n".join(lines))
