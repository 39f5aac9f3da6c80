"""Measure a script, and show what holds its memory. Given several, compare them with the first.

bisect-vram measure train.py --steps 3 -- --batch-size 2
bisect-vram measure train.py --env .venv --max peak=20GiB
bisect-vram measure sdxl-finetune:reported sdxl-finetune:te2-off --device virtual:t4
"""

from __future__ import annotations

import argparse

from ..support.errors import InputError
from ..support.sizes import parse_size
from . import common


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("repros", nargs="*", metavar="REPRO", help="a script, notebook, test, repro folder or built-in repro")
    add(
        "-m",
        dest="modules",
        action="append",
        default=[],
        type="-m {}".format,
        metavar="MODULE",
        help="run a module, as python -m does",
    )
    common.add_command_option(add, "modules", action="append")
    add("--env", metavar="PATH", help="use this existing environment, and install nothing")
    add(
        "--max",
        action="append",
        default=[],
        type=_limit,
        metavar="METRIC=SIZE",
        help="exit 1 if the metric is above this size, or memory runs out (repeatable)",
    )
    common.add_metric_option(parser)
    common.add_measuring_options(parser)


def _limit(text: str) -> tuple[str, int]:
    metric, equals, size = text.rpartition("=")
    if not equals:
        raise InputError(f"--max {text!r} names no metric.", "Write it like --max peak=20GiB.")
    return metric, parse_size(size)


def main(args: argparse.Namespace) -> int:
    from ..commands.measure import measure

    result = measure(
        [*args.repros, *args.modules], env=args.env, limits=dict(args.max), **common.shared_arguments(args)
    )
    return common.deliver(result, args)
