"""Make the findings that `bisect-vram check` answers from, by running the survey over past releases.

python benchmarks/findings.py --list         # the stretches, and which of them the findings already hold
python benchmarks/findings.py                # run the others, in order; stop it whenever you like
python benchmarks/findings.py peft trl       # only those of these packages

A stretch is a matrix over a few minor releases of one package. torch and every other package are held, so a step is
that package's own. Each stretch begins at the release where another ends, so no step spans a change of torch.
"""

from __future__ import annotations

import argparse
import json
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import msgspec
from packaging.version import Version

import bisect_vram
from bisect_vram.report.history.joining import join
from bisect_vram.results.history import History
from bisect_vram.support.shipped import FINDINGS
from bisect_vram.versions import index
from bisect_vram.versions.candidate import Candidate

LEAST_FREE_DISK = 12 * 2**30

#: A package, the torch that is held, and the minor releases at which its stretches meet, in the order of running.
#: An empty end is the latest release. In a longer stretch, the first release might not run beside the held packages.
PLAN = [
    ("peft", "2.4.0", ["0.11", "0.14", "0.18"]),
    ("peft", "2.8.0", ["0.18", "0.20", ""]),
    ("transformers", "2.16.0", ["5.19", "5.22", "5.25", ""]),
    ("transformers", "2.16.0", ["5.19", "5.15", "5.10", "5.5", "5.0", "4.57"]),
    ("transformers", "2.4.0", ["4.57", "4.52", "4.48", "4.44"]),
    ("trl", "2.8.0", ["", "1.14", "1.9", "1.4", "0.29", "0.26", "0.23", "0.20"]),
    ("trl", "2.4.0", ["0.20", "0.16", "0.12"]),
    ("diffusers", "2.8.0", ["", "0.41", "0.38", "0.35"]),
    ("diffusers", "2.4.0", ["0.35", "0.32", "0.30"]),
]


class Stretch(NamedTuple):
    package: str
    torch: str
    releases: list[Candidate]

    @property
    def name(self) -> str:
        return f"{self.package}-{self.releases[0].label}-to-{self.releases[-1].label}"


def stretches() -> list[Stretch]:
    found = []
    for package, torch, ends in PLAN:
        releases = [one for one in index.releases(package, refresh=True) if not Version(one.label).is_prerelease]
        releases = [one for one in releases if not one.yanked]
        firsts = {"{}.{}".format(*Version(one.label).release): one for one in reversed(releases)}
        chosen = [one for one in releases if one in firsts.values() or one is releases[-1]]
        places = [chosen.index(firsts[end]) if end else len(chosen) - 1 for end in ends]
        for pair in zip(places, places[1:], strict=False):
            found.append(Stretch(package, torch, chosen[min(pair) : max(pair) + 1]))
    return found


def run_matrix(stretch: Stretch, folder: Path, grids: list[tuple[list[str], list[str]]], *flags: str) -> Path:
    """Each of ``grids`` is some repros and some releases. Returns the folder of the result."""
    day = stretch.releases[-1].date
    lines = ['cards = ["a100"]', f'with = ["torch=={stretch.torch}"]', f'as_of = "{day:%Y-%m-%d}"', "proofs = 0"]
    for repros, releases in grids:
        lines += ["[[include]]", f"repros = {json.dumps(repros)}"]
        lines += [f"versions.{stretch.package} = {json.dumps(releases)}"]
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    (folder / f"{stretch.name}.toml").write_text("\n".join(lines) + "\n")
    words = ["matrix", f"{stretch.name}.toml", "--out", "result", "--redact-source", *flags]
    status = subprocess.run([sys.executable, "-m", "bisect_vram", *words], cwd=folder).returncode
    if status not in (0, 1, 125):  # 125: some scenario does not run on some release, which the findings record.
        sys.exit(f"{stretch.name} did not finish: exit {status}")
    return folder / "result"


def measure(stretch: Stretch, folder: Path, flags: list[str]) -> list[Path]:
    """A matrix bisects only rises, so a second one measures the patch releases within each fall."""
    labels = [release.label for release in stretch.releases]
    minors = run_matrix(stretch, folder / "minors", [(["survey"], labels)], "--bisect", *flags)
    falls: dict[tuple[str, ...], list[str]] = {}
    for found in bisect_vram.history(minors).findings:
        if found.direction == "fall" and found.change.untested:
            falls.setdefault((found.before, *found.change.untested, found.introduced), []).append(found.scenario)
    grids = [(sorted(set(scenarios)), list(releases)) for releases, scenarios in falls.items()]
    return [minors, run_matrix(stretch, folder / "patches", grids)] if grids else [minors]


def compact(whole: History) -> bytes:
    """Of a cause, what is said in words stays. The changed lines are other people's, and the rest is large."""
    for found in whole.findings:
        # A night knows best whether its rises still stand. A stretch does not: an earlier one may hold the fix.
        found.last_seen = ""
        if cause := found.change.cause:
            proof = cause.proof and msgspec.structs.replace(cause.proof, hunks=[], patch=None)
            kept = {"found": cause.found, "details": cause.details, "advice": cause.advice, "proof": proof}
            found.change.cause = type(cause)(summary=cause.summary, **kept)
    return msgspec.json.encode(join([whole])) + b"\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("only", nargs="*", metavar="NAME", help="a package, or the start of a stretch's name")
    parser.add_argument("--list", action="store_true", help="run nothing")
    parser.add_argument("--prove", action="store_true", help="prove each rise too, which can take five minutes")
    parser.add_argument("--findings", type=Path, default=FINDINGS, help="the file to add to")
    parser.add_argument("--out", type=Path, default=Path("bisect-vram-report/findings"), help="for the whole results")
    args = parser.parse_args()
    for stretch in (each for each in stretches() if each.name.startswith(tuple(args.only) or "")):
        earlier = [args.findings] if args.findings.exists() else []
        done = bool(earlier) and stretch.name in bisect_vram.history(earlier).names
        print(f"{'done ' if done else 'to do'}  {stretch.name}, torch {stretch.torch}", flush=True)
        if done or args.list:
            continue
        if shutil.disk_usage(Path.home()).free < LEAST_FREE_DISK:
            sys.exit("Less than 12 GiB of disk is free.")
        results = measure(stretch, args.out / stretch.name, ["--prove"] * args.prove)
        args.findings.parent.mkdir(parents=True, exist_ok=True)
        draft = args.findings.with_suffix(".part")
        draft.write_bytes(compact(bisect_vram.history([*earlier, *results])))
        draft.replace(args.findings)


if __name__ == "__main__":
    main()
