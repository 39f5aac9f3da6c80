"""Which repros a comparison runs."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from ... import workloads
from ...experiment.repros import load_repro, load_repros
from ...results.options import Options
from ...support.errors import InputError, placed
from ...workloads import scenarios
from ...workloads.workload import COMMAND, Workload
from ..start import canonical_for
from .settings import Settings
from .sides import Sides


def load(
    names: Sequence[str],
    settings: Settings,
    sides: Sides,
    options: Options,
    args: Sequence[str],
    metrics: Sequence[str],
) -> list[Workload]:
    """Those named, else those of pyproject.toml, else the canonical ones for the package."""
    if not names:
        args, metrics = args or settings.args, metrics or settings.metrics
    if not names and settings.repros:
        with placed(settings.place):
            stated = scenarios.expand(settings.repros, [sides.package])
            loaded = [_from_top(name, settings.folder, options, args, metrics) for name in stated]
    else:
        loaded = load_repros(names or canonical_for(sides.package), sides.package, options, args, metrics)
    if not loaded:
        hint = 'Pass --repro script.py, or put repro = "script.py" under [tool.bisect-vram] in pyproject.toml.'
        raise InputError(f"No built-in repro is meant for {sides.package}.", hint)
    names = [each.name for each in loaded]
    return [_named_apart(workload, sides.top) if names.count(workload.name) > 1 else workload for workload in loaded]


def _from_top(name: str, top: Path, options: Options, args: Sequence[str], metrics: Sequence[str]) -> Workload:
    """A repro of pyproject.toml is found, and starts, beside that file."""
    if name.startswith("-m "):
        name = f"{COMMAND}python {name}"
    path = name.partition(":")[0]
    if not (name.startswith(COMMAND) or scenarios.is_named_by(name)) and path not in (
        each.name for each in workloads.catalog()
    ):
        name = str(top / name) if "/" in path or "." in path or (top / path).exists() else name
    workload = load_repro(name, options, args, metrics, cwd=top)
    return replace(workload, data_folders=workload.data_folders and list(dict.fromkeys([str(top), workload.folder])))


def _named_apart(workload: Workload, top: Path) -> Workload:
    """Points are told apart by their repro's name."""
    if workload.script is None:
        return workload
    return replace(workload, name=os.path.relpath(Path(workload.folder, workload.script), top))
