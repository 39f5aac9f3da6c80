"""Check whether your changes use more memory. If they do, show the cause and exit 1.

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
        help="a revision, or BRANCH... for where you left that branch (default: where you left the default branch)",
    )
    add("head", nargs="?", metavar="HEAD", help="the revision after the change (default: the working tree)")
    add(
        "--repro",
        action="append",
        default=[],
        metavar="REPRO",
        help="a script, notebook, test, repro folder or built-in repro "
        "(repeatable; default: those in pyproject.toml, or else the built-in ones)",
    )
    add(
        "-m",
        dest="repro",
        action="append",
        type="-m {}".format,
        metavar="MODULE",
        help="run a module, as python -m does",
    )
    common.add_command_option(add, "repro", action="append")
    common.add_metric_option(parser)
    common.add_proof_options(parser)
    common.add_measuring_options(parser)


def main(args: argparse.Namespace) -> int:
    from ..commands.compare import compare

    return common.deliver(compare(args.base, args.head, args.repro, **common.shared_arguments(args)), args)
