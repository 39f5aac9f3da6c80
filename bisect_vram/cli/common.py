"""The flags and the ending that the measuring commands share."""

from __future__ import annotations

import argparse
import math
import os
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..support.errors import InputError
from ..support.sizes import parse_size

if TYPE_CHECKING:
    from ..results.options import Options
    from ..results.result import Result, Threshold
    from ..support.progress import Progress

DEFAULT_OUT = "bisect-vram-report"


def add_measuring_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("environment").add_argument
    add(
        "--with",
        dest="with_",
        action="append",
        default=[],
        metavar="REQUIREMENT",
        help="add or pin a package; also takes a wheel, a folder, or NAME@REVISION from git (repeatable)",
    )
    add(
        "-r",
        "--requirements",
        action="append",
        default=[],
        type=Path,
        metavar="FILE",
        help="take versions from a requirements file, lock file, package listing or venv (repeatable)",
    )
    add("--python", metavar="VERSION", help="such as 3.11, or a path (default: one that suits the packages)")
    add(
        "--as-of",
        metavar="DATE",
        help="install packages as they were on this date (default: that of the newest version tested)",
    )
    add("--pre", action="store_true", help="include pre-releases in a range")
    add(
        "--repo",
        action="append",
        default=[],
        metavar="[PACKAGE=]URL_OR_PATH",
        help="a package's git repository (repeatable; default: its public one)",
    )
    add = parser.add_argument_group("device").add_argument
    add("--device", default="auto", help="auto, cuda[:N] or virtual[:CARD] (default: your GPU, or else a virtual a100)")
    add(
        "--capacity",
        type=parse_size,
        metavar="SIZE",
        help="the memory of each GPU, such as 12GiB (default: the card's own)",
    )
    add("--cards", type=int, default=1, metavar="N", help="how many GPUs one process may use (default: 1)")
    add = parser.add_argument_group("runs").add_argument
    add(
        "--threshold",
        metavar="N%,SIZE",
        help="ignore smaller changes; give either part or both (default: 2%%,4MiB, but 256MiB always counts)",
    )
    add(
        "--timeout",
        type=_seconds,
        metavar="SECONDS",
        help="the time limit for one run, such as 90, 20m or 2h (default: 30m; with fit or --every-step, for a step)",
    )
    add("--jobs", type=int, metavar="N", help="how many runs at once (default: as many as the machine can take)")
    add("--fresh", action="store_true", help="ignore the cache, and measure again")
    add(
        "--writable",
        action="append",
        default=[],
        type=Path,
        metavar="PATH",
        help="keep what the script writes there; all its other writes are discarded (repeatable)",
    )
    add("--cloud-credentials", action="store_true", help="let the script use your cloud credentials and upload files")
    add(
        "--repeat",
        type=int,
        default=1,
        metavar="N",
        help="run the script N times in one process, to see if memory builds up",
    )
    add("--steps", type=int, metavar="N", help="stop after N optimizer steps")
    add("--every-step", action="store_true", help="leave out no step of a long run, even one that repeats others")
    add("--processes", type=int, metavar="N", help="start N processes, each on its own GPU")
    add("--launcher", metavar="NAME", help="torchrun (the default for several processes) or accelerate")
    add(
        "--real-weights",
        action="append",
        default=[],
        nargs="?",
        const="hub",
        metavar="[NAME=]MODEL",
        help="use a real model in place of a repro's fixture; with no value, or `hub`, download Hub weights",
    )
    add(
        "--model",
        action="append",
        default=[],
        metavar="NAME=SOURCE",
        help="replace the model at the Hub id or path NAME with one that has no weights; SOURCE is a config.json, "
        "a folder of configs, a Hub repository, or a name such as llama-3.1-8b or sdxl (repeatable)",
    )
    add(
        "--data",
        action="append",
        default=[],
        metavar="NAME=text:LENGTH",
        help="replace the data set or file NAME with rows of LENGTH tokens (repeatable)",
    )
    add(
        "--hub-commit",
        action="append",
        default=[],
        metavar="REPO=COMMIT",
        help="use this commit in place of a Hub repository's main branch (repeatable)",
    )
    add = parser.add_argument_group("output").add_argument
    add(
        "--out",
        type=Path,
        default=Path(DEFAULT_OUT),
        metavar="DIR",
        help=f"where the reports go (default: {DEFAULT_OUT})",
    )
    add("--json", action="store_true", help="print the result as JSON")
    add("--no-explain", action="store_true", help="do not look for the cause, which saves time")
    add("--redact-source", action="store_true", help="leave packages' source lines and local paths out of the reports")


def add_command_option(add: Callable[..., object], dest: str, **how: str) -> None:
    """``--command`` gives a repro's name, so it shares ``dest`` with the other ways of giving one."""
    text = "run a shell command line as the repro"
    add("--command", dest=dest, type="--command {}".format, metavar="LINE", help=text, **how)


def add_proof_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--prove", action="store_true", help="find the changed lines that cause it, and save them as a patch")
    add("--prove-runs", type=int, metavar="N", help="the most runs for one proof; implies --prove (default: 24)")


def add_metric_option(parser: argparse.ArgumentParser) -> None:
    text = "what to compare (repeatable; default: the repro's own, or else peak, residual and per_step)"
    parser.add_argument("--metric", action="append", default=[], metavar="METRIC", help=text)


def _seconds(text: str) -> float:
    match = re.fullmatch(r"(\d+(?:\.\d+)?)\s*([smh]?)", text)
    if not match:
        raise InputError(f"--timeout {text!r} is not a time.", "Write it like 90, 20m or 2h.")
    return float(match[1]) * {"": 1, "s": 1, "m": 60, "h": 3600}[match[2]]


def parse_threshold(text: str | None) -> Threshold:
    """A size alone is the whole rule. A percentage alone keeps the usual least size."""
    from ..results.result import Threshold

    if text is None:
        return Threshold()
    if re.search(r"(^|[,\s])\d{1,3},\d", text):
        hint = "Write decimals with a point, as in 2.5% or 1.5GiB; a comma parts the two limits, as in 5%,100MiB."
        raise InputError(f"--threshold {text!r} has a comma within a number.", hint)
    if text.count("%") > 1 or text.count(",") > text.count("%"):
        raise InputError(f"--threshold {text!r} has more than one percentage and one size.", "Write it like 5%,100MiB.")
    fraction = size = None
    for part in text.split(","):
        if part.strip().endswith("%"):
            try:
                fraction = float(part.strip()[:-1]) / 100
            except ValueError:
                fraction = math.nan
        elif re.fullmatch(r"\s*\d*\.\d+\s*", part):
            raise InputError(f"--threshold {text!r} needs a unit.", "Write it like 5%, 100MiB or 5%,100MiB.")
        else:
            size = parse_size(part)
    if fraction is not None and not 0 <= fraction < math.inf:
        raise InputError(f"--threshold {text!r} is not a percentage.", "Write it like 5%, 100MiB or 5%,100MiB.")
    usual = Threshold()
    return Threshold(fraction or 0.0, usual.bytes if size is None else size, stated=fraction == usual.fraction)


def options_from(args: argparse.Namespace) -> Options:
    from ..results.options import Options

    weights = {}
    for text in args.real_weights:
        match = re.fullmatch(r"([A-Za-z_][\w-]*)=(.+)", text)
        name, source = (match[1], match[2]) if match else ("hub" if text == "hub" else "", text)
        weights[name] = source
    repos, prove_runs = dict(map(_repo, args.repo)), getattr(args, "prove_runs", None)
    return Options(
        with_=args.with_,
        requirement_files=args.requirements,
        python=args.python,
        as_of=args.as_of,
        device=args.device,
        capacity=args.capacity,
        cards=args.cards,
        threshold=parse_threshold(args.threshold),
        timeout=Options().timeout if args.timeout is None else args.timeout,
        jobs=args.jobs,
        fresh=args.fresh,
        repo=repos.pop("", None),
        repos=repos,
        repeat=args.repeat,
        pre=args.pre,
        processes=args.processes,
        launcher=args.launcher,
        steps=args.steps,
        every_step=args.every_step,
        real_weights=weights,
        models=dict(map(_stand_in, args.model)),
        data=dict(map(_stand_in, args.data)),
        hub_commits={name: commit for name, _, commit in (text.partition("=") for text in args.hub_commit)},
        writable=args.writable,
        cloud_credentials=args.cloud_credentials,
        explain=not args.no_explain,
        prove=getattr(args, "prove", False) or prove_runs is not None,
        prove_runs=Options().prove_runs if prove_runs is None else prove_runs,
        out=args.out,
        redact_source=args.redact_source,
        explicit=tuple(name for name in ("timeout", "threshold") if getattr(args, name) is not None),
    )


def _stand_in(text: str) -> tuple[str, str]:
    """Checkpoints have names such as ``epoch=3``, so the last ``=`` counts."""
    name, equals, source = text.rpartition("=")
    return (name, source) if equals else (text, "")


def _repo(text: str) -> tuple[str, str]:
    """The package, or "" if none is named, and the repository."""
    from ..versions.packages import normalize

    match = re.fullmatch(r"(\w[\w.-]*)=(.+)", text)
    return (normalize(match[1]), match[2]) if match and not os.path.exists(text) else ("", text)


def console_progress(args: argparse.Namespace) -> Progress:
    from .console import ConsoleProgress

    return ConsoleProgress(stdout_free=not args.json, live=args.command != "measure")


def shared_arguments(args: argparse.Namespace) -> dict[str, Any]:
    """The keywords that ``run``, ``measure`` and ``blame`` all take."""
    options, progress = options_from(args), console_progress(args)
    return {"metrics": args.metric, "args": args.script_args, "options": options, "progress": progress}


def deliver(result: Result, args: argparse.Namespace) -> int:
    """Show a result that has been saved, and return the exit code."""
    from ..commands.finish import exit_code

    if args.json:
        import msgspec

        sys.stdout.flush()
        sys.stdout.buffer.write(msgspec.json.encode(result) + b"\n")
    else:
        from rich.console import Console

        from ..report.publish import terminal

        terminal.show(result, Console(), args.out)
    return exit_code(result)
