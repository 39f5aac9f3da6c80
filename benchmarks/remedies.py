"""Has fit find a remedy for each run of whole_runs/remedies.toml, follows it, and measures that with --every-step.

    python benchmarks/remedies.py [NAME ...] [-- FLAG ...]

The flags are added to both commands. The status is 1 unless each run fits then, with the peak that fit gave.
"""

from __future__ import annotations

import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from bisect_vram.support.sizes import format_size
from bisect_vram.support.toml import parse_toml

FOLDER = Path(__file__).with_name("whole_runs")


def answer(words: list[str], folder: str, variables: dict[str, str]) -> Any:
    command = [sys.executable, "-m", "bisect_vram", words[0], "--json", *words[1:]]
    return json.loads(subprocess.run(command, cwd=folder, env=os.environ | variables, stdout=subprocess.PIPE).stdout)


def confirm(name: str, repro: str, flags: list[str], folder: str) -> bool:
    shutil.copy(FOLDER / repro, folder)
    began = time.monotonic()
    found = answer(["fit", repro, *flags], folder, {})
    seconds, fitting = time.monotonic() - began, found["fitting"]
    if not fitting["remedies"]:
        print(f"| {name} | {fitting} |")
        return False
    best = fitting["remedies"][0]
    if best["patch"]:
        subprocess.run(["git", "apply", f"bisect-vram-report/{best['patch']}"], cwd=folder, check=True)
    packages = [f"--with={package}" for package in best["packages"]]
    words = ["measure", repro, *flags, *packages, "--every-step", "--no-explain", "--", *best["flags"]]
    [point] = answer(words, folder, best["variables"])["points"]
    peak = point["metrics"].get("peak", 0)
    cells = [name, "{phase}, step {step}".format(**fitting["fails_at"]), ", ".join(best["settings"])]
    cells += [format_size(best["peak"]), f"{point['status']}, {peak / best['peak'] - 1:+.3%}"]
    print(f"| {' | '.join(cells)} | {len(found['points']) - 1} | {seconds:.0f} |", flush=True)
    return bool(point["status"] == "ok" and abs(peak / best["peak"] - 1) <= 0.001)


def main(words: list[str]) -> int:
    end = words.index("--") if "--" in words else len(words)
    print("| Run | Fails in | Best remedy | Its peak | With every step | Further runs | Seconds |")
    print("|---|---|---|--:|---|--:|--:|")
    confirmed = True
    for name, run in parse_toml((FOLDER / "remedies.toml").read_text(encoding="utf-8")).items():
        if name in words[:end] or not end:
            with tempfile.TemporaryDirectory() as folder:
                confirmed &= confirm(name, run["repro"], [*shlex.split(run["flags"]), *words[end + 1 :]], folder)
    return 0 if confirmed else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
