"""Compares fit's quick answer with --every-step's, on the trainings of whole_runs/runs.toml.

    python benchmarks/whole_runs.py [WORD ...]

Only the trainings whose names have one of the words are run. The status is 1 if a verdict differs, or if a peak differs
by more than 0.1% or `reserved` by more than 2%.
"""

from __future__ import annotations

import json
import os
import shlex
import sys
from pathlib import Path
from typing import Any
from unittest.mock import patch

import bisect_vram
from bisect_vram.commands.finish import package_of
from bisect_vram.investigate.remedies import levers
from bisect_vram.report.content.room import where
from bisect_vram.results.result import Point
from bisect_vram.support.sizes import parse_size
from bisect_vram.support.toml import parse_toml

FOLDER = Path(__file__).with_suffix("")


def judge(run: dict[str, Any], packages: list[str], every_step: bool) -> Point:
    wanted = {package_of(text): text for text in (*packages, *run.get("with", ()))}
    options = bisect_vram.Options(
        with_=list(wanted.values()),
        device="virtual:rtx3060",
        capacity=parse_size(run["capacity"]),
        every_step=every_step,
        explain=False,
    )
    args, keep = [*shlex.split(run["args"]), "--set", json.dumps(run["set"])], [each.name for each in levers.shipped()]
    with patch.dict(os.environ, run.get("variables", {})), patch("bisect_vram.commands.fit.whole._find_card"):
        return bisect_vram.fit(FOLDER / "train.py", args=args, keep=[*keep, "release"], options=options).points[0]


def verdict(point: Point) -> str:
    failure = point.out_of_memory
    return f"runs out{where(failure.phase, failure.step)}" if failure else "fits" if point.ran else str(point.reason)


def main(words: list[str]) -> int:
    table, agree = parse_toml((FOLDER / "runs.toml").read_text(encoding="utf-8")), True
    print("| Training | Verdict | Steps left out | Peak | `reserved` | Seconds | With every step |")
    print("|---|---|--:|--:|--:|--:|--:|")
    for name, run in table["runs"].items():
        if words and not any(word in name for word in words):
            continue
        quick, full = (judge(run, table["packages"], every_step) for every_step in (False, True))
        if not (quick.work and full.work and verdict(quick) == verdict(full)):
            agree = False
            print(f"| {name} | {verdict(quick)}, but with every step: {verdict(full)} |")
            continue
        peak, reserved = (quick.figures[metric] / full.figures[metric] - 1 for metric in ("peak", "reserved"))
        agree &= abs(peak) <= 0.001 and abs(reserved) <= 0.02
        left_out = f"{quick.work.steps_left_out:,} of {quick.work.steps:,}"
        cells = [name, verdict(quick), left_out, f"{peak:+.3%}", f"{reserved:+.2%}", f"{quick.seconds:.0f}"]
        print(f"| {' | '.join(cells)} | {full.seconds:.0f} |", flush=True)
        if why := quick.work.every_step_because:
            print(f"{name}: {why}", file=sys.stderr)
    return 0 if agree else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
