"""The steps of a matrix: measure it or merge its shards, keep the baseline, and open issues."""

from __future__ import annotations

import os
import shutil
from pathlib import Path

from ..results.saved import RESULT, load
from ..support.errors import Exit
from . import runner


def _state() -> Path:
    """``action.yml`` restores the baseline and downloads the shards into this folder."""
    return Path(".bisect-vram", os.environ["NAME"])


def clear_state() -> None:
    shutil.rmtree(_state(), ignore_errors=True)
    (_state() / "baseline").mkdir(parents=True)
    (_state() / "baseline/.keep").touch()  # That a night began without a baseline is saved too, for a re-run.


def measure_or_merge() -> None:
    baseline = _state() / "baseline"
    words = _merging() if runner.is_true("MERGE") else _measuring(baseline)
    code = runner.bisect_vram(*words, f"--out={runner.out()}")
    # Only a whole night that gave an answer is compared with by the next.
    answered = runner.has_result() and code in (Exit.ANSWERED, Exit.GATE_FAILED)
    matrix = load(runner.out()).matrix if answered and not os.environ["SHARD"] else None
    whole = matrix is not None and not matrix.shards
    if whole:
        shutil.rmtree(baseline)
        shutil.copytree(runner.out(), baseline)
    runner.set_outputs(code=code, written=runner.has_result(), whole=whole)


def _merging() -> list[str]:
    shards = _state() / "shards"  # A lone shard is downloaded without a folder of its own.
    return ["report", *sorted(map(str, [*shards.glob(RESULT), *shards.glob(f"*/{RESULT}")]))]


def _measuring(baseline: Path) -> list[str]:
    matrix = os.environ["MATRIX"]
    words = ["matrix", f"./{matrix}" if matrix.startswith("-") else matrix, f"--device={os.environ['DEVICE']}"]
    if shard := os.environ["SHARD"]:
        words.append(f"--shard={shard}")
    if (baseline / RESULT).is_file():
        words.append(f"--baseline={baseline}")
    else:
        runner.announce("notice", "There is no baseline yet, so no night before this is compared with. It becomes one.")
    return [*words, *runner.lines("ARGUMENTS")]


def open_issues() -> int:
    return runner.post(f"--open-issues={os.environ['GITHUB_REPOSITORY']}")
