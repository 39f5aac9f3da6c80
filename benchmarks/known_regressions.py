"""Does bisect-vram find real changes, and name the line that did it? Runs each case, and prints the score.

python benchmarks/known_regressions.py [--mode pinned|bare] [--explain] [--prove] [CASE ...]   search each range
python benchmarks/known_regressions.py --pairs [--prove] [CASE or FILE ...]                    explain each pair
"""

from __future__ import annotations

import argparse
import sys
from collections import Counter
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import msgspec

import bisect_vram
from bisect_vram.results.cause import Hunk

CASES = Path(__file__).parent / "regressions"
FILES = ("cases", "reports", "history")


def is_true(hunk: Hunk, case: dict[str, Any]) -> bool:
    """Judged by the lines that the terminal shows."""
    shown = "\n".join(hunk.lines[place] for place in hunk.key_lines)
    return any(fnmatchcase(hunk.function, function) and text in shown for function, text in case["true_hunks"].items())


def judge(name: str, case: dict[str, Any], mode: str, args: argparse.Namespace) -> Counter[str]:
    explain = args.explain or args.prove or args.pairs
    given = {"device": "virtual", **case.get("options", {}), "with_": [] if mode == "bare" else case["pins"]}
    options = bisect_vram.Options(**given, explain=explain, prove=args.prove, repo=args.repo.get(case["package"]))
    versions = f"{case['before']},{case['after']}" if args.pairs else case["range"]
    result = bisect_vram.run(case["package"], versions, CASES / f"{name}.py", options=options)
    hits = [
        change
        for change in result.changes
        if (change.metric, change.direction) == (case["metric"], case["direction"])
        and all(_is(getattr(change, end), case[end]) for end in ("before", "after"))
    ]
    causes, counts = [change.cause for change in hits if change.cause], result.counts
    score = Counter(cases=1, measurements=counts.measurements)
    score["found"] = any(change.confirmed and change.attribution != "others" for change in hits)
    score["first"] = any(cause.hunks and is_true(cause.hunks[0], case) for cause in causes)
    score["proved"] = any(cause.proof for cause in causes)
    torch = sorted({point.packages.get("torch", "") for point in result.points} - {""})
    print(f"{'found ' if score['found'] else 'MISSED'} {name} ({mode}): {counts.measurements} measurements of", end=" ")
    print(
        f"{len(result.scans[0].candidates)} releases, {counts.controls} controls, {counts.recordings} recordings,",
        end=" ",
    )
    print(f"torch {', '.join(torch)}")
    for change in result.changes:
        pair = f"{change.before} -> {change.after}: {change.before_bytes:,} -> {change.after_bytes:,}"
        print(f"    {change.metric} {change.direction} {pair} ({change.attribution})")
        if cause := change.cause:
            print(f"        {cause.summary}")
            for hunk in cause.hunks[:1]:
                print(f"        first suspect: {hunk.function} ({'true' if is_true(hunk, case) else 'WRONG'})")
            if proof := cause.proof:
                print(
                    f"        proved: {len(proof.hunks)} hunks move {proof.moved_bytes:,} bytes, in {proof.runs} runs"
                )
            elif args.prove:
                print(f"        not proved: {cause.not_proved}")
    for point in result.points:
        if point.status != "ok":
            print(f"    {point.label} {point.status}: {(point.reason or '')[:160]}")
    sys.stdout.flush()
    return Counter({key: int(count) for key, count in score.items()})


def _is(label: str, wanted: str) -> bool:
    """A commit is listed by the start of its hash."""
    return label == wanted or ("." not in wanted and label.startswith(wanted))


def main() -> int:
    files = {file: msgspec.toml.decode((CASES / f"{file}.toml").read_bytes()) for file in FILES}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="CASE", help=f"a case, or all those of {', '.join(FILES)}")
    parser.add_argument("--pairs", action="store_true", help="run only the two versions between which the change lies")
    parser.add_argument("--mode", choices=["pinned", "bare"], action="append")
    parser.add_argument("--explain", action="store_true", help="print each change's cause too")
    parser.add_argument("--prove", action="store_true", help="and prove it")
    parser.add_argument("--repo", action="append", default=[], metavar="PACKAGE=PATH", help="a clone to use")
    args = parser.parse_args()
    args.repo = dict(each.split("=", 1) for each in args.repo)
    if unknown := set(args.names).difference(FILES, *files.values()):
        parser.error(f"no such case: {', '.join(sorted(unknown))}")
    scores = {file: Counter[str]() for file in FILES}
    for file, cases in files.items():
        for name, case in cases.items():
            if (args.pairs or "range" in case) and (not args.names or {name, file} & set(args.names)):
                for mode in args.mode or (["pinned"] if args.pairs else ["pinned", "bare"]):
                    scores[file].update(judge(name, case, mode, args))
    for file, score in scores.items():
        if score:
            told = [f"{score['found']} of {score['cases']} found, in {score['measurements']} measurements"]
            told += [f"the first suspect is true in {score['first']}"] * (args.explain or args.prove or args.pairs)
            print(f"{file}: " + "; ".join(told + [f"{score['proved']} proved"] * args.prove))
    total = sum(scores.values(), Counter[str]())
    return 0 if total["found"] == total["cases"] > 0 else 1


if __name__ == "__main__":
    sys.exit(main())
