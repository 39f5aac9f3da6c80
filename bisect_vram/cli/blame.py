"""Find which package changed memory use, given a good and a bad environment. Or find which flag did.

  bisect-vram blame good.txt bad.txt --repro train.py
  bisect-vram blame old/uv.lock .venv --repro kbit-lora --metric residual
  bisect-vram blame --good-args="--lr 1e-4 --bf16" --bad-args="--lr 3e-4 --ema" --repro train.py

An environment is a requirements or lock file, a virtual environment's folder, or text as people paste it:
`pip freeze`, `pip list`, `conda list`, a bug report's system info, a sentence.
"""

from __future__ import annotations

import argparse
from pathlib import Path

from . import common


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    sides = {"good": "in which memory use is fine", "bad": "that has the problem"}
    for side, text in sides.items():
        # With nargs="?", argparse would not take a flag between GOOD and BAD.
        add(side, type=Path, metavar=f"[{side.upper()}]", help=f"the environment {text}").required = False
    add("--good-args", metavar="ARGS", help="instead of GOOD, arguments that are fine; write it with = and quotes")
    add("--bad-args", metavar="ARGS", help="instead of BAD, arguments that cause the problem")
    add("--env", metavar="PATH", help="run both lists of arguments in this existing environment")
    repro = parser.add_mutually_exclusive_group(required=True).add_argument
    repro("--repro", metavar="REPRO", help="a script, notebook, test, repro folder or built-in repro")
    repro("-m", dest="repro", type="-m {}".format, metavar="MODULE", help="run a module, as python -m does")
    common.add_command_option(repro, "repro")
    common.add_metric_option(parser)
    common.add_proof_options(parser)
    common.add_measuring_options(parser)


def main(args: argparse.Namespace) -> int:
    from ..commands.blame import blame

    lists = {"good_args": args.good_args, "bad_args": args.bad_args, "env": args.env}
    result = blame(args.good, args.bad, args.repro, **lists, **common.shared_arguments(args))
    return common.deliver(result, args)
