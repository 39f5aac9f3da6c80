"""Find the release or commit of a package that changed memory use.

bisect-vram run --package transformers 4.46.1..4.46.3
bisect-vram run --package peft 0.9.0.. --repro train.py -- --batch-size 2
bisect-vram run --package sd-scripts v0.7.0..v0.7.1 --repro sdxl-finetune
"""

from __future__ import annotations

import argparse

from . import common


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "range",
        metavar="RANGE",
        help="A..B, A.. (to the latest), ..B (backwards from B) or A,B,C; releases or git revisions",
    )
    add("--package", required=True, metavar="NAME", help="the package under test")
    add(
        "--repro",
        action="append",
        default=[],
        metavar="R",
        help="a script, notebook, test, repro folder or NAME[:VARIANT] (repeatable; default: those for the package)",
    )
    add("-m", dest="repro", action="append", type="-m {}".format, metavar="MODULE", help="run a module as the repro")
    common.add_command_option(add, "repro", action="append")
    common.add_metric_option(parser)
    add("--all", action="store_true", help="measure every candidate")
    add("--commits", action="store_true", help="go on from a release pair to the commit")
    common.add_proof_options(parser)
    common.add_measuring_options(parser)


def main(args: argparse.Namespace) -> int:
    from ..commands.run import run

    shared = common.shared_arguments(args)
    result = run(args.package, args.range, args.repro, exhaustive=args.all, commits=args.commits, **shared)
    return common.deliver(result, args)
