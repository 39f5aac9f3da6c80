"""Check what will work on this machine. With --compare, check the virtual GPU against your real one.

bisect-vram doctor
bisect-vram doctor --compare --env .venv
"""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.json import encode

from ..support.errors import Exit, InputError
from ..support.sizes import format_size
from . import common
from .console import print_public

if TYPE_CHECKING:
    from ..commands.doctor.compare import Comparison
    from ..envs.lock import Environment

_RUN_SECONDS = 180  # Each workload takes seconds, so one that hangs should not cost a volunteer half an hour.


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--compare",
        nargs="*",
        metavar="WORKLOAD",
        help="compare your card with a virtual copy, on these workloads (default: all)",
    )
    add("--env", type=Path, metavar="PATH", help="use this environment's torch, and install nothing")
    add("--device", default="cuda", metavar="cuda[:N]", help="the card to compare with (default: the first)")
    add(
        "--with",
        dest="with_",
        action="append",
        default=[],
        metavar="REQUIREMENT",
        help="for --compare, a version such as torch==2.8.0",
    )
    add("--out", type=Path, metavar="DIR", help="where --compare saves the card's figures (default: here)")
    add("--json", action="store_true", help="print JSON")


def main(args: argparse.Namespace) -> int:
    from ..envs.build import existing

    if args.device.partition(":")[0] not in ("cuda", "auto"):
        raise InputError(f"--device {args.device!r} is not a physical card.", "Write it like cuda or cuda:1.")
    if args.with_ and (args.env or args.compare is None):
        raise InputError("--with goes with --compare, and not with --env.")
    if args.out and (args.compare is None or not args.out.is_dir()):
        raise InputError("--out goes with --compare, and names a folder that exists.")
    environment = existing(args.env) if args.env else None
    return _examine(args, environment) if args.compare is None else _compare(args, environment)


def _examine(args: argparse.Namespace, environment: Environment | None) -> int:
    from ..commands.doctor.checks import can_measure, examine

    checks = examine(environment, common.console_progress(args))
    if args.json:
        print(encode({"checks": checks}).decode())
    else:
        print_public(
            "\n".join([f"{check.name:<15}{check.status:<13}{' '.join(check.detail.split())}" for check in checks])
        )
    return Exit.ANSWERED if can_measure(checks) else Exit.NO_ANSWER


def _compare(args: argparse.Namespace, environment: Environment | None) -> int:
    from ..commands.doctor import figures
    from ..commands.doctor.compare import compare, measure_card
    from ..results.options import Options

    options = Options(device=args.device.replace("auto", "cuda"), with_=args.with_, fresh=True, timeout=_RUN_SECONDS)
    progress = common.console_progress(args)
    card, used, failures = measure_card(args.compare, environment, options, progress)
    saved = None
    try:  # Before the twin runs, so that the time on the card is not lost with it.
        saved = str(figures.save(card, args.out or Path()))
    except OSError as error:
        failures.append(f"the figures could not be saved: {error}")
    comparison = compare(card, used, options, progress)
    comparison.saved, comparison.failures = saved, failures + comparison.failures
    if args.json:
        print(encode(comparison).decode())
    else:
        print_public("\n".join(_table(comparison)))
    return Exit.NO_ANSWER if comparison.failures else Exit.ANSWERED


def _table(comparison: Comparison) -> list[str]:
    """Markdown, to paste into an issue."""
    card = comparison.physical
    lines = [f"{card} ({format_size(card.capacity)}, driver {card.driver}), torch {comparison.torch}", ""]
    rows = [
        ("Workload", "Metric", "Physical", str(comparison.virtual).capitalize(), "Error"),
        ("---",) * 2 + ("--:",) * 3,
    ]
    rows += [
        (figure.workload, figure.metric, f"{figure.physical:,}", f"{figure.virtual:,}", f"{figure.error:+.2%}")
        for figure in comparison.figures
    ]
    lines += ["| {:<12} | {:<28} | {:>13} | {:>17} | {:>8} |".format(*row) for row in rows if comparison.figures]
    lines += ["", *(f"Passed: {name}" for name, said in comparison.checks.items() if said == "ok")]
    lines += [f"Failed: {failure}" for failure in comparison.failures]
    return lines + [f"The card's figures are in {comparison.saved}."] * bool(comparison.saved)
