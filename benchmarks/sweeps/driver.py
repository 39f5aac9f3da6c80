"""Runs a sweep's cases on the virtual GPU, many to a process, and carries on after one that kills its process."""

from __future__ import annotations

import json
import os
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from bisect_vram import devices
from bisect_vram.runs import launch, records
from bisect_vram.support.progress import Progress

HERE = Path(__file__).parent


def run_python(
    environment: Path, args: list[str], *, values: bool = True, cards: int = 1, stand_ins: Sequence[str] = ()
) -> tuple[subprocess.CompletedProcess[str], list[str]]:
    """Run the environment's Python on a virtual A100. Returns the process and the value layer's notes."""
    device = devices.choose("virtual:a100", None, Progress())
    folders = list(environment.glob("lib/python*/site-packages"))
    with device.lease(folders, cards, Progress()) as lease, tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "out")
        guests = launch.asking_for(stand_ins, lease.guests) if values else []
        variables = {
            **os.environ,
            **lease.variables,
            **launch.guest_variables([launch.bytecode_guest(), *guests], out),
            "HF_HUB_OFFLINE": "1",
            "USE_HUB_KERNELS": "NO",
            "OMP_NUM_THREADS": "1",
        }
        command = [str(environment / "bin" / "python"), *args]
        process = subprocess.run(command, env=variables, capture_output=True, text=True, errors="replace")
        return process, [f"{note.kind}\t{note.message}" for note in records.read_notes(out)]


def sweep(environment: Path, script: str, settings: dict[str, Any], *, values: bool = True) -> dict[str, Any]:
    """Each case's result, by name. See ``worker.py`` for the other side."""
    with tempfile.TemporaryDirectory() as folder:
        journal, settings_file = Path(folder, "journal"), Path(folder, "settings")
        settings_file.write_text(json.dumps(settings))
        journal.touch()
        while True:
            size = journal.stat().st_size
            process, _ = run_python(environment, [str(HERE / script), str(settings_file), str(journal)], values=values)
            if process.returncode == 0:
                return dict(map(json.loads, journal.read_text().splitlines()))
            if journal.stat().st_size == size:
                raise RuntimeError(f"{script} did not start:\n{process.stderr[-4000:]}")


def compare_allocations(environment: Path, script: str, settings: dict[str, Any], results: dict[str, Any]) -> Any:
    """Run again without the value layer whatever can run without it. Returns how many ran, and those that differ."""
    wanted = {name: result["allocations"] for name, result in results.items() if result.get("allocations")}
    bare = sweep(environment, script, {**settings, "bare": {name: list(x) for name, x in wanted.items()}}, values=False)
    pairs = {
        f"{name}[{key}]": (figures, bare[name].get("allocations", {}).get(key))
        for name, allocations in wanted.items()
        for key, figures in allocations.items()
    }
    return len(pairs), {name: pair for name, pair in pairs.items() if pair[0] != pair[1]}
