"""Rebuild reports from saved results, or merge the shards of a matrix. Nothing is measured.

bisect-vram report bisect-vram-report
bisect-vram report result.json --out public --redact-source
bisect-vram report shard-1 shard-2 --out merged
"""

from __future__ import annotations

import argparse
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from ..support.errors import Exit, InputError
from .common import DEFAULT_OUT, deliver

if TYPE_CHECKING:
    from ..report.publish.github import Tracker
    from ..results.result import Result


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("results", nargs="+", type=Path, metavar="RESULT", help="a result.json, or the folder that holds it")
    add("--out", type=Path, metavar="DIR", help=f"default: the result's own folder, or {DEFAULT_OUT} for a merge")
    add("--json", action="store_true", help="print the result as JSON")
    add("--redact-source", action="store_true", help="leave packages' source lines and all local paths out of --out")
    add("--open-issues", metavar="OWNER/NAME", help="open a GitHub issue, once, for each regression of a matrix")
    add("--report-url", metavar="URL", help="where the HTML report is, for those issues to link")


def main(args: argparse.Namespace) -> int:
    from ..report.publish import ownership
    from ..results.saved import RESULT, load, locate

    files = [locate(path) for path in args.results]
    results = [load(file) for file in files]
    tracker = _tracker(args, results)
    if any(result.matrix and result.matrix.shards for result in results) and (args.out or len(results) > 1):
        from ..commands.matrix.merge import merge

        merged, out = merge(results), args.out or Path(DEFAULT_OUT)
        ownership.check(out, matrix=True)
        return _report(merged, [file.parent for file in files], out, args, tracker)
    # A result that was saved under another name must not replace a result.json beside it.
    outs = [args.out or (file.parent if file.name == RESULT else Path(DEFAULT_OUT)) for file in files]
    if len({out.resolve() for out in outs}) < len(outs):
        raise InputError(
            "These results would be written to one folder, and only the shards of a matrix can be merged.",
            "Report each with an --out of its own.",
        )
    for result, out in zip(results, outs, strict=True):
        ownership.check(out, matrix=result.matrix is not None)
    for result, file, out in zip(results, files, outs, strict=True):
        _report(result, [file.parent], out, args, tracker)
    return Exit.ANSWERED


def _tracker(args: argparse.Namespace, results: list[Result]) -> Tracker | None:
    if args.open_issues is None:
        if args.report_url:
            raise InputError("--report-url goes with --open-issues.")
        return None
    if not all(result.matrix for result in results):
        raise InputError("--open-issues takes the result of a matrix.", "For any other, report.md is the issue's body.")
    from ..report.publish.github import Tracker

    return Tracker(args.open_issues, args.report_url)


def _report(result: Result, homes: list[Path], out: Path, args: argparse.Namespace, tracker: Tracker | None) -> int:
    from ..report.matrix.view import MatrixView
    from ..report.publish.rebuild import rebuild
    from ..report.render.words import one_line

    result = rebuild(result, homes, out, args.redact_source)
    code = deliver(result, argparse.Namespace(json=args.json, out=out))
    for line in tracker.open_issues(MatrixView(result, result.matrix), out) if tracker and result.matrix else ():
        print(one_line(line), file=sys.stderr)
    return code
