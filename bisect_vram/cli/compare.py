"""Did this change make memory use worse? Exits 1 if so, with the cause.

  bisect-vram compare                                  the working tree, against where it left the default branch
  bisect-vram compare HEAD --repro train.py            just the uncommitted edits
  bisect-vram compare v1.0 my-branch --repo ../clone   any two revisions

The checkout is only read.
"""

from __future__ import annotations

import argparse

from . import common


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "base",
        nargs="?",
        metavar="BASE",
        help="a revision, or BRANCH... for the merge base with it (default: the merge base with the default branch)",
    )
    add("head", nargs="?", metavar="HEAD", help="a revision (default: the working tree, with new files)")
    add(
        "--repro",
        action="append",
        default=[],
        metavar="R",
        help="a script, notebook, test, repro folder or NAME[:VARIANT] "
        "(repeatable; default: [tool.bisect-vram] in pyproject.toml, else those for the package)",
    )
    add("-m", dest="repro", action="append", type="-m {}".format, metavar="MODULE", help="run a module as the repro")
    common.add_command_option(add, "repro", action="append")
    common.add_metric_option(parser)
    common.add_proof_options(parser)
    common.add_measuring_options(parser)


def main(args: argparse.Namespace) -> int:
    from ..commands.compare import compare

    return common.deliver(compare(args.base, args.head, args.repro, **common.shared_arguments(args)), args)
