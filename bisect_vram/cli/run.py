"""Find the release or commit of a package that changed memory use.

bisect-vram run --package transformers 4.46.1..4.46.3
bisect-vram run --package peft 0.9.0.. --repro train.py -- --batch-size 2
bisect-vram run --package sd-scripts v0.7.0..v0.7.1 --repro sdxl-finetune

The repro is the script to measure. Words after `--` are its arguments.
"""

from __future__ import annotations

import argparse

from . import common


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "range",
        metavar="RANGE",
        help="releases or commits: A..B, A.. (up to the latest), ..B (backwards from B) or A,B,C",
    )
    add("--package", required=True, metavar="NAME", help="the package whose versions to search")
    add(
        "--repro",
        action="append",
        default=[],
        metavar="REPRO",
        help="a script, notebook, test, repro folder or built-in repro (repeatable; default: the built-in ones)",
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
    add("--all", action="store_true", help="measure every version, and do not bisect")
    add("--commits", action="store_true", help="after finding the release, find the commit")
    common.add_proof_options(parser)
    common.add_measuring_options(parser)


def main(args: argparse.Namespace) -> int:
    from ..commands.run import run

    shared = common.shared_arguments(args)
    result = run(args.package, args.range, args.repro, exhaustive=args.all, commits=args.commits, **shared)
    return common.deliver(result, args)
