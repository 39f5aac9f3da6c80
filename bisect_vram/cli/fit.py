"""Find the largest batch size, or other number, that fits the GPU.

  bisect-vram fit train.py --vary batch=1..512 --device virtual:rtx4090 -- --batch-size {batch}
  bisect-vram fit train.py --vary batch=1..64 --package transformers 4.45.2..4.46.3 -- --batch-size {batch}
  bisect-vram fit --command "LENGTH={n} bash train.sh" --vary n=256..8192 --env .venv

Each value takes the place of {NAME}, in the words after `--` and in --command.
"""

from __future__ import annotations

import argparse

from ..support.errors import InputError
from . import common


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    repro = parser.add_mutually_exclusive_group(required=True).add_argument
    repro("named", nargs="?", metavar="REPRO", help="a script, notebook, test, repro folder or built-in repro")
    repro("--repro", metavar="REPRO", help="another way to give REPRO")
    repro("-m", dest="repro", type="-m {}".format, metavar="MODULE", help="run a module, as python -m does")
    common.add_command_option(repro, "repro")
    add("--vary", required=True, action="append", metavar="NAME=A..B", help="the whole numbers to try for {NAME}")
    add(
        "--package",
        nargs=2,
        metavar=("NAME", "RANGE"),
        help="find the answer for each version of this package: A..B, A.. or A,B,C",
    )
    add("--env", metavar="PATH", help="use this existing environment, and install nothing")
    common.add_measuring_options(parser)


def main(args: argparse.Namespace) -> int:
    from ..commands.fit import fit

    if len(args.vary) > 1:
        raise InputError("--vary may be given once.", "Give the other values as plain arguments.")
    package, versions_range = args.package or (None, None)
    result = fit(
        args.named or args.repro,
        vary=args.vary[0],
        package=package,
        versions_range=versions_range,
        env=args.env,
        args=args.script_args,
        options=common.options_from(args),
        progress=common.console_progress(args),
    )
    return common.deliver(result, args)
