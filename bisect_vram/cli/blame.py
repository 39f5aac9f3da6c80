"""Find which package did it, from a good and a bad environment, and then which release of it.

  bisect-vram blame good.txt bad.txt --repro train.py
  bisect-vram blame old/uv.lock .venv --repro kbit-lora --metric residual

An environment is a requirements or lock file, a virtual environment's folder, or text as people paste it:
`pip freeze`, `pip list`, `conda list`, a bug report's system info, a sentence.
"""

from __future__ import annotations

import argparse
from pathlib import Path

from . import common


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("good", type=Path, metavar="GOOD", help="the environment in which memory use is fine; older or newer than BAD")
    add("bad", type=Path, metavar="BAD", help="the environment in which it is not")
    repro = parser.add_mutually_exclusive_group(required=True).add_argument
    repro("--repro", metavar="R", help="a script, notebook, test, repro folder or NAME[:VARIANT]")
    repro("-m", dest="repro", type="-m {}".format, metavar="MODULE", help="run a module as the repro")
    common.add_command_option(repro, "repro")
    common.add_metric_option(parser)
    common.add_measuring_options(parser)


def main(args: argparse.Namespace) -> int:
    from ..commands.blame import blame

    result = blame(args.good, args.bad, args.repro, **common.shared_arguments(args))
    return common.deliver(result, args)
