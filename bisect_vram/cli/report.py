"""Rebuild reports from saved results, or merge the parts of a matrix. Nothing is measured.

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
    from collections.abc import Callable, Iterable

    from ..results.result import Result

    #: Takes a result and its folder to GitHub, and gives a line for each thing done.
    Poster = Callable[[Result, Path], Iterable[str]]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("results", nargs="+", type=Path, metavar="RESULT", help="a result.json, or the folder that holds it")
    add(
        "--out",
        type=Path,
        metavar="DIR",
        help=f"where the reports go (default: beside the result, or {DEFAULT_OUT} for a merge)",
    )
    add("--json", action="store_true", help="print the result as JSON")
    add("--redact-source", action="store_true", help="leave packages' source lines and local paths out of the reports")
    add("--open-issues", metavar="OWNER/NAME", help="open a GitHub issue, once, for each regression of a matrix")
    add(
        "--comment",
        metavar="OWNER/NAME#N",
        help="post the result of `compare` on that pull request, or update the earlier comment",
    )
    add("--comment-name", default="", metavar="NAME", help="a name for that comment, if several jobs post one")
    add("--report-url", metavar="URL", help="a link to the HTML report, for those issues or that comment")


def main(args: argparse.Namespace) -> int:
    from ..report.publish import ownership
    from ..results.saved import RESULT, load, locate

    files = [locate(path) for path in args.results]
    results = [load(file) for file in files]
    post = _poster(args, results)
    if any(result.matrix and result.matrix.shards for result in results) and (args.out or len(results) > 1):
        from ..commands.matrix.merge import merge

        merged, out = merge(results), args.out or Path(DEFAULT_OUT)
        ownership.check(out, matrix=True)
        return _report(merged, [file.parent for file in files], out, args, post)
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
        _report(result, [file.parent], out, args, post)
    return Exit.ANSWERED


def _poster(args: argparse.Namespace, results: list[Result]) -> Poster:
    """Made first, so that a mistake in these flags is found before anything is written."""
    if args.open_issues is None and args.comment is None:
        if args.report_url:
            raise InputError("--report-url goes with --open-issues or --comment.")
        return lambda result, out: ()
    if args.open_issues is not None and not all(result.matrix for result in results):
        raise InputError("--open-issues takes the result of a matrix.", "For any other, report.md is the issue's body.")
    from ..report.matrix.view import MatrixView
    from ..report.publish.github import Comment, Tracker

    if args.comment is not None:
        if len(results) > 1 or not results[0].comparison:
            raise InputError("--comment takes one result of `compare`.")
        comment = Comment(args.comment, args.comment_name, args.report_url)
        return lambda result, out: [comment.post(result)]
    tracker = Tracker(args.open_issues, args.report_url)
    return lambda result, out: tracker.open_issues(MatrixView(result, result.matrix), out) if result.matrix else ()


def _report(result: Result, homes: list[Path], out: Path, args: argparse.Namespace, post: Poster) -> int:
    from ..report.publish.rebuild import rebuild
    from ..report.render.words import one_line

    result = rebuild(result, homes, out, args.redact_source)
    code = deliver(result, argparse.Namespace(json=args.json, out=out))
    for line in post(result, out):
        print(one_line(line), file=sys.stderr)
    return code
