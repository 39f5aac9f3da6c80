"""The steps of a matrix: measure it or merge its shards, keep the baseline, and open issues."""

from __future__ import annotations

import os
import shutil
from pathlib import Path

from ..results.history import FINDINGS
from ..results.saved import RESULT, load
from ..support.errors import Exit
from . import runner

RUN_ID = "run-id"


def _state() -> Path:
    """``action.yml`` restores the baseline and downloads the shards into this folder."""
    return Path(".bisect-vram", os.environ["NAME"])


def baseline() -> Path:
    """The cache keeps this folder: the last whole night, the id of its run, and the history's findings."""
    return _state() / "baseline"


def replace_baseline(source: Path) -> None:
    """The history stays."""
    for path in (path for path in baseline().glob("*") if path.name != FINDINGS):
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink()
    shutil.copytree(source, baseline(), dirs_exist_ok=True)


def clear_state() -> None:
    shutil.rmtree(_state(), ignore_errors=True)
    baseline().mkdir(parents=True)
    (baseline() / ".keep").touch()  # That a night began without a baseline is saved too, for a re-run.


def measure_or_merge() -> None:
    words = _merging() if runner.is_true("MERGE") else _measuring()
    code = runner.bisect_vram(*words, f"--out={runner.out()}")
    # Only a whole night that gave an answer is compared with by the next.
    answered = runner.has_result() and code in (Exit.ANSWERED, Exit.GATE_FAILED)
    matrix = load(runner.out()).matrix if answered and not os.environ["SHARD"] else None
    whole = matrix is not None and not matrix.shards
    if whole:
        replace_baseline(runner.out())
        (baseline() / RUN_ID).write_text(os.environ["GITHUB_RUN_ID"])
    runner.set_outputs(code=code, written=runner.has_result(), whole=whole)


def _merging() -> list[str]:
    shards = _state() / "shards"  # A lone shard is downloaded without a folder of its own.
    return ["report", *sorted(map(str, [*shards.glob(RESULT), *shards.glob(f"*/{RESULT}")]))]


def _measuring() -> list[str]:
    matrix = os.environ["MATRIX"]
    words = ["matrix", f"./{matrix}" if matrix.startswith("-") else matrix, f"--device={os.environ['DEVICE']}"]
    if shard := os.environ["SHARD"]:
        words.append(f"--shard={shard}")
    if (baseline() / RESULT).is_file():
        words.append(f"--baseline={baseline()}")
    else:
        runner.announce("notice", "There is no baseline yet, so no night before this is compared with. It becomes one.")
    return [*words, *runner.lines("ARGUMENTS")]


def open_issues() -> int:
    return runner.post(f"--open-issues={os.environ['GITHUB_REPOSITORY']}")
