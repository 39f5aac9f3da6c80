"""The repros of a comparison, which may themselves lie in the checkout and be changed by it."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from ... import workloads
from ...investigate.evidence import Evidence
from ...results.labels import short
from ...results.options import Options
from ...results.result import Note
from ...runs.checkouts import within
from ...session.repros import load_repro, load_repros
from ...session.session import Session
from ...support.errors import InputError, placed
from ...support.text import some
from ...versions.git import Repository, trees
from ...workloads import survey
from ...workloads.workload import COMMAND, InCheckout, Workload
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
            stated = survey.expand(settings.repros, [sides.package])
            loaded = [_from_top(name, sides.top, options, args, metrics) for name in stated]
    else:
        loaded = load_repros(names or canonical_for(sides.package), sides.package, options, args, metrics)
    if not loaded:
        hint = 'Pass --repro script.py, or put repro = "script.py" under [tool.bisect-vram] in pyproject.toml.'
        raise InputError(f"No canonical repro is meant for {sides.package}.", hint)
    return [_placed(workload, sides, [each.name for each in loaded]) for workload in loaded]


def _from_top(name: str, top: Path, options: Options, args: Sequence[str], metrics: Sequence[str]) -> Workload:
    """A repro of pyproject.toml is found, and starts, beside that file."""
    if name.startswith("-m "):
        name = f"{COMMAND}python {name}"
    path = name.partition(":")[0]
    if not (name.startswith(COMMAND) or survey.is_named_by(name)) and path not in (
        each.name for each in workloads.catalog()
    ):
        name = str(top / name) if "/" in path or "." in path or (top / path).exists() else name
    workload = load_repro(name, options, args, metrics, cwd=top)
    return replace(workload, data_folders=workload.data_folders and list(dict.fromkeys([str(top), workload.folder])))


def _placed(workload: Workload, sides: Sides, names: list[str]) -> Workload:
    """A repro folder is a yardstick, which both sides share, unless it is the whole checkout."""
    if names.count(workload.name) > 1 and workload.script:  # Points are told apart by their repro's name.
        workload = replace(workload, name=os.path.relpath(Path(workload.folder, workload.script), sides.top))
    inside = any(Path(folder).is_relative_to(sides.top) for folder in workload.data_folders)
    if workload.upstream or not (inside or Path(workload.folder) == sides.top):
        return workload
    return replace(workload, checkout=InCheckout(package=sides.package, folder=str(sides.top)))


def check_what_ran(session: Session, workload: Workload, sides: Sides, found: Evidence) -> None:
    """Say where the repro is not the same on both sides. Withdraw a pass if one side ran the other's files."""
    if workload.project:  # A scenario is ours, and reads nothing of the checkout.
        return
    repository, both = Repository.open(sides.package, sides.head.repo), (sides.base, sides.head)
    old, new = (repository.files(side.label) for side in both)
    folder = os.path.relpath(workload.folder, sides.top)
    if workload.checkout:
        scripts = within(sides.top, workload.scripts)
        if changed := [name for name in scripts if name in old and name in new and old[name] != new[name]]:
            message = f"The repro itself, {some(changed)}, differs between the sides, and each ran its own."
            session.note(Note("repro-changed", message))
    for side, own, other in zip(both, (old, new), (new, old), strict=True):
        trial, name = found.trials.get(side.title), short(side.title)
        read = within(sides.top, session.files_read(trial)) if trial else []
        differing = [file for file in read if file in own and own[file] != other.get(file)]
        unlike = [file for file in differing if not trees.holds(sides.top / file, own[file].blob)]
        contents = dict(trees.contents(repository.store, (own[file].blob for file in unlike)))
        shared = [file for file in unlike if contents.get(own[file].blob, b"").startswith(trees.LFS_POINTER)]
        shared += [file for file in unlike if not workload.data_folders and file.startswith(f"{folder}/")]
        lacking = [file for file in read if file in other and file not in own and (sides.top / file).is_file()]
        if borrowed := sorted({*shared, *lacking}):
            session.note(Note("working-tree", f"{name} ran with the working tree's {some(borrowed)}."))
        if mixed := sorted(set(unlike) - set(shared)):
            reason = f"{name} read the working tree's {some(mixed)} in place of its own, through a fixed path"
            if any(change.direction == "regression" for change in found.changes):
                session.note(Note("working-tree", f"{reason}."))
            else:
                found.changes.clear()
                found.scans[0].outcome, found.scans[0].reason = "no-answer", reason
