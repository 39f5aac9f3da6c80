"""Does bisect-vram find real regressions? Runs each case with its pins and without, and prints the score.

python benchmarks/known_regressions.py [--explain] [--prove] [--mode pinned|bare] [CASE ...]
"""

from __future__ import annotations

import argparse
import sys
from pathlib import Path
from typing import Any

import msgspec

import bisect_vram

CASES = Path(__file__).parent / "regressions"


def judge(name: str, case: dict[str, Any], mode: str, explain: bool, prove: bool) -> tuple[bool, int]:
    pins = case["pins"] if mode == "pinned" else []
    options = bisect_vram.Options(with_=pins, device="virtual", explain=explain or prove, prove=prove)
    result = bisect_vram.run(case["package"], case["range"], CASES / f"{name}.py", options=options)
    keys = ("metric", "direction", "before", "after")
    hits = [change for change in result.changes if all(getattr(change, key) == case[key] for key in keys)]
    found = any(change.confirmed and change.attribution != "others" for change in hits)
    torch = sorted({point.packages.get("torch", "") for point in result.points} - {""})
    counts = result.counts
    print(f"{'found ' if found else 'MISSED'} {name} ({mode}): {counts.measurements} measurements of", end=" ")
    print(f"{len(result.scans[0].candidates)} releases, {counts.controls} controls, torch {', '.join(torch)}")
    for change in result.changes:
        pair = f"{change.before} -> {change.after}: {change.before_bytes:,} -> {change.after_bytes:,}"
        print(f"    {change.metric} {change.direction} {pair} ({change.attribution})")
        if change.cause:
            print(f"        {change.cause.summary}")
        if change.cause and (proof := change.cause.proof):
            print(f"        proved: {len(proof.hunks)} hunks move {proof.moved_bytes:,} bytes, in {proof.runs} runs")
        elif change.cause and prove:
            print(f"        not proved: {change.cause.not_proved}")
    for point in result.points:
        if point.status != "ok":
            print(f"    {point.label} {point.status}: {(point.reason or '')[:160]}")
    sys.stdout.flush()
    return found, counts.measurements


def main() -> int:
    cases = msgspec.toml.decode((CASES / "cases.toml").read_bytes())
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="CASE", help=", ".join(cases))
    parser.add_argument("--mode", choices=["pinned", "bare"], action="append")
    parser.add_argument("--explain", action="store_true", help="print each change's cause too")
    parser.add_argument("--prove", action="store_true", help="and prove it")
    args = parser.parse_args()
    modes = args.mode or ["pinned", "bare"]
    names = args.names or cases
    outcomes = [judge(name, cases[name], mode, args.explain, args.prove) for name in names for mode in modes]
    score = sum(found for found, _ in outcomes)
    print(f"{score} of {len(outcomes)} found, in {sum(count for _, count in outcomes)} measurements")
    return 0 if score == len(outcomes) else 1


if __name__ == "__main__":
    sys.exit(main())
