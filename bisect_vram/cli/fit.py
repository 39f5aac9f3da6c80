"""Find out whether a whole run fits the GPU and, if not, the least change that makes it. Or find the largest batch.

  bisect-vram fit train.py --device virtual:rtx3060 -- --config sft.yaml
  bisect-vram fit train.py --keep per_device_train_batch_size --capacity 16GiB
  bisect-vram fit train.py --vary batch=1..512 --device virtual:rtx4090 -- --batch-size {batch}
  bisect-vram fit train.py --vary batch=1..64 --package transformers 4.45.2..4.46.3 -- --batch-size {batch}
  bisect-vram fit --command "LENGTH={n} bash train.sh" --vary n=256..8192 --env .venv

With --vary, each value takes the place of {NAME} in the words after `--` and in --command, or else of the key NAME in a
config file that they name. Without it, the status is 0 if the run fits as it is, and 1 if it does not.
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
    add("--keep", action="append", default=[], metavar="NAME", help="a setting that no remedy may change (repeatable)")
    add("--vary", action="append", default=[], metavar="NAME=A..B", help="the whole numbers to try for {NAME} or a key")
    add(
        "--package",
        nargs=2,
        metavar=("NAME", "RANGE"),
        help="with --vary, find the answer for each version of this package: A..B, A.. or A,B,C",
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
        vary=next(iter(args.vary), None),
        keep=args.keep,
        package=package,
        versions_range=versions_range,
        env=args.env,
        args=args.script_args,
        options=common.options_from(args),
        progress=common.console_progress(args),
    )
    return common.deliver(result, args)
