"""Make the findings that `bisect-vram check` answers from, by running the survey over past releases.

python benchmarks/findings.py --list         # the stretches, and which of them the findings already hold
python benchmarks/findings.py                # run the others, in order; stop it whenever you like
python benchmarks/findings.py peft trl       # only those of these packages
python benchmarks/findings.py --quick        # skip the releases within a stretch for a scenario whose ends agree
python benchmarks/findings.py --explain      # then find the causes that the stretches left open
python benchmarks/findings.py --prove peft   # and prove the rises, which can take five minutes each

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
from msgspec.structs import replace
from packaging.version import Version

import bisect_vram
from bisect_vram.report.content import culprit
from bisect_vram.report.content.repeat import command_to_paste
from bisect_vram.report.history import steps
from bisect_vram.report.history.joining import join
from bisect_vram.report.history.night import warnings_of
from bisect_vram.results.cause import Cause
from bisect_vram.results.history import Finding, History
from bisect_vram.support.shipped import FINDINGS
from bisect_vram.versions import index
from bisect_vram.versions.candidate import Candidate

LEAST_FREE_DISK = 12 * 2**30
LEAST_FALL = 256 * 2**20  # that gets a cause
#: transformers 5 loads these in threads, so that single runs differ by up to this share.
UNSTEADY, NOISE = ("survey:load16-mixtral", "survey:load16-qwen3_moe"), 0.05
QUICK = "-quick"  # ends the name of a stretch that was run with --quick

#: A package, the torch that is held, and the minor releases at which its stretches meet, in the order of running.
#: An empty end is the latest release. In a longer stretch, the first release might not run beside the held packages.
PLAN = [
    ("peft", "2.4.0", ["0.11", "0.14", "0.18"]),
    ("peft", "2.8.0", ["0.18", "0.20", ""]),
    ("transformers", "2.16.0", ["5.15", "5.19", "5.22", "5.25", ""]),
    ("transformers", "2.16.0", ["5.15", "5.10", "5.5", "5.0", "4.57"]),
    ("diffusers", "2.8.0", ["", "0.41", "0.38", "0.35"]),
    ("trl", "2.8.0", ["", "1.14", "1.9", "1.4", "0.29", "0.26", "0.23", "0.20"]),
    ("transformers", "2.4.0", ["4.57", "4.52", "4.48", "4.44"]),
    ("trl", "2.4.0", ["0.20", "0.16", "0.12"]),
    ("diffusers", "2.4.0", ["0.35", "0.32", "0.30"]),
]


class Stretch(NamedTuple):
    package: str
    torch: str
    releases: list[Candidate]
    day: str  # the other packages are those of this day

    @property
    def name(self) -> str:
        return f"{self.package}-{self.releases[0].label}-to-{self.releases[-1].label}"

    def has(self, found: Finding) -> bool:
        first, last = (Version(self.releases[end].label) for end in (0, -1))
        return found.package == self.package and first < Version(found.introduced) <= last


def stretches() -> list[Stretch]:
    found = []
    for package, torch, ends in PLAN:
        releases = [one for one in index.releases(package, refresh=True) if not Version(one.label).is_prerelease]
        releases = [one for one in releases if not one.yanked]
        firsts = {"{}.{}".format(*Version(one.label).release): one for one in reversed(releases)}
        chosen = [one for one in releases if one in firsts.values() or one is releases[-1]]
        places = [chosen.index(firsts[end]) if end else len(chosen) - 1 for end in ends]
        for pair in zip(places, places[1:], strict=False):
            # transformers runs beside much later packages, so its stretches share a day, and the runs where they meet.
            day = chosen[max(places if package == "transformers" else pair)].date
            found.append(Stretch(package, torch, chosen[min(pair) : max(pair) + 1], f"{day:%Y-%m-%d}"))
    return found


def bisect_vram_in(folder: Path, *words: str) -> Path:
    """Returns the folder of the result."""
    command = [sys.executable, "-m", "bisect_vram", *words, "--out", "result", "--redact-source"]
    folder.mkdir(parents=True, exist_ok=True)
    status = subprocess.run(command, cwd=folder).returncode
    if status not in (0, 1, 125):  # 125: some scenario does not run on some release, which the findings record.
        sys.exit(f"{folder} did not finish: exit {status}")
    return folder / "result"


def run_matrix(
    stretch: Stretch, name: str, folder: Path, grids: list[tuple[list[str], list[str]]], *flags: str
) -> Path:
    """Each of ``grids`` is some repros and some releases."""
    lines = ['cards = ["a100"]', f'with = ["torch=={stretch.torch}"]', f'as_of = "{stretch.day}"', "proofs = 0"]
    for repros, releases in grids:
        lines += ["[[include]]", f"repros = {json.dumps(repros)}"]
        lines += [f"versions.{stretch.package} = {json.dumps(releases)}"]
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    (folder / f"{name}.toml").write_text("\n".join(lines) + "\n")
    return bisect_vram_in(folder, "matrix", f"{name}.toml", *flags)


def measure(stretch: Stretch, name: str, folder: Path) -> list[Path]:
    """A matrix bisects only rises, so another measures the last patch release within each fall."""
    labels = [release.label for release in stretch.releases]
    scenarios, results = ["survey"], []
    if name.endswith(QUICK) and len(labels) > 2:
        ends = [labels[0], labels[-1]]
        results.append(run_matrix(stretch, name, folder / "ends", [(scenarios, ends)]))
        seen = bisect_vram.history(results)
        run_at_one = {line.scenario for line in seen.lines if len(steps.with_figures(line, ends)) == 1}
        if not (scenarios := sorted(run_at_one | {found.scenario for found in seen.findings})):
            return results
    results.append(minors := run_matrix(stretch, name, folder / "minors", [(scenarios, labels)], "--bisect"))
    falls: dict[tuple[str, ...], list[str]] = {}
    for found in bisect_vram.history(minors).findings:
        if found.direction == "fall" and found.change.untested:
            falls.setdefault((found.before, found.change.untested[-1], found.introduced), []).append(found.scenario)
    grids = [(sorted(set(fallen)), list(releases)) for releases, fallen in falls.items()]
    return [*results, run_matrix(stretch, name, folder / "patches", grids)] if grids else results


def unexplained(whole: History, prove: bool) -> list[Finding]:
    """Rises, then falls, the largest first. Of the falls of one release, only the largest is worth its runs."""
    falls: dict[tuple[str, str], Finding] = {}
    for found in whole.findings:
        if found.direction == "fall" and -found.bytes >= LEAST_FALL:
            falls.setdefault((found.package, found.introduced), found)
    rises = [found for found in whole.findings if found.direction == "rise"]

    def is_done(cause: Cause | None) -> bool:
        if cause is None or prove:
            return cause is not None and bool(cause.proof or cause.not_proved)
        return bool(cause.hunks or cause.proof or cause.notes) and cause.found

    wanted = [found for found in rises + [*falls.values()] * (not prove) if not is_done(found.change.cause)]
    return sorted(wanted, key=lambda found: (found.direction == "fall", -abs(found.bytes)))


def explain(found: Finding, stretch: Stretch, folder: Path, prove: bool) -> list[Finding]:
    """What ``run`` makes of it: nothing if a second run does not show it, and the same if there is no answer."""
    words = ["run", "--package", found.package, f"{found.before}..{found.introduced}", "--repro", found.scenario]
    words += ["--metric", found.metric, "--with", f"torch=={stretch.torch}", "--as-of", stretch.day]
    result = bisect_vram.load(bisect_vram_in(folder, *words, "--device", "virtual:a100", *["--prove"] * prove))
    changes = [change for change in result.changes if change.direction == found.change.direction]
    if not changes:
        return [] if result.scans[0].outcome == "unchanged" else [found]
    kept = {"script": found.script, "also_in": found.also_in, "first_seen": found.first_seen}
    told = {"bisected": True, "command": command_to_paste(result), "warnings": warnings_of(result, changes[0])}
    return [replace(steps.finding_from(change, found.device, result.created), **kept, **told) for change in changes]


def is_noise(found: Finding) -> bool:
    small = abs(found.bytes) < NOISE * found.change.before_bytes
    return found.scenario in UNSTEADY and found.certainty == "seen once" and small


def compact(whole: History) -> bytes:
    """Of a cause, the sentences and the first names stay. The rest is large."""
    for found in whole.findings:
        if cause := found.change.cause:
            kept = {key: getattr(cause, key) for key in ("found", "details", "advice", "notes", "proof", "not_proved")}
            if "proofs = 0" in (cause.not_proved or ""):
                kept["not_proved"] = None
            sites = [replace(site, stack=[]) for site in cause.sites[:4]]
            first = {"hunks": culprit.borne_out(cause)[:2], "holders": cause.holders[:1], "growing": cause.growing[:1]}
            if cause.hunks and not first["hunks"]:
                kept["notes"] = [*cause.notes, "No suspect is in a file that allocates this memory, so none is named."]
            found.change.cause = Cause(summary=cause.summary, moment=cause.moment, sites=sites, **first, **kept)
            found.cause = culprit.in_words(found.change)
    whole.findings = [found for found in whole.findings if not is_noise(found)]
    return msgspec.json.encode(join([whole])) + b"\n"


def save(whole: History, file: Path) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    draft = file.with_suffix(".part")
    draft.write_bytes(compact(whole))
    draft.replace(file)
    if shutil.disk_usage(Path.home()).free < LEAST_FREE_DISK:
        sys.exit("Less than 12 GiB of disk is free.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("only", nargs="*", metavar="NAME", help="a package, or the start of a stretch's name")
    for flag in ("--list", "--quick", "--explain", "--prove"):
        parser.add_argument(flag, action="store_true")
    parser.add_argument("--findings", type=Path, default=FINDINGS, help="the file to add to")
    parser.add_argument("--out", type=Path, default=Path("bisect-vram-report/findings"), help="for the whole results")
    args = parser.parse_args()
    chosen = [each for each in stretches() if each.name.startswith(tuple(args.only) or "")]
    if args.explain or args.prove:
        for found in unexplained(bisect_vram.history(args.findings), args.prove):
            for stretch in (each for each in chosen if each.has(found)):
                explained = explain(found, stretch, args.out / "causes" / found.id, args.prove)
                whole = bisect_vram.history(args.findings)  # Another process may have added a stretch meanwhile.
                whole.findings = [other for other in whole.findings if other.id != found.id] + explained
                save(whole, args.findings)
        return
    for stretch in chosen:
        earlier = [args.findings] if args.findings.exists() else []
        names, name = bisect_vram.history(earlier).names if earlier else [], stretch.name + QUICK * args.quick
        state = "done " if stretch.name in names else "quick" if stretch.name + QUICK in names else "to do"
        print(f"{state}  {stretch.name}, torch {stretch.torch}", flush=True)
        if not (args.list or state == "done " or name in names):
            save(bisect_vram.history([*earlier, *measure(stretch, name, args.out / stretch.name)]), args.findings)


if __name__ == "__main__":
    main()
