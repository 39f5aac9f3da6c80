"""``--dry-run``: the cells, what would become of each, and what must be downloaded."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Literal

from msgspec import Struct

from ...envs.build import to_download
from ...envs.lock import Lock
from ...results.result import Note, Result
from ...support.errors import Unresolvable
from .measuring import reusable
from .plan import Plan


class Planned(Struct, kw_only=True):
    repro: str
    card: str
    versions: dict[str, str]
    action: Literal["run", "cached", "baseline", "unresolved"]
    reason: str | None = None


class Download(Struct, frozen=True):
    package: str
    version: str
    bytes: None = None  # Sizes are not looked up; programs that read ``--json`` may still expect the key.


class Preview(Struct):
    cells: list[Planned]
    downloads: list[Download]
    notes: list[Note]


def preview(plan: Plan, indices: Iterable[int], baseline: Result | None) -> Preview:
    """Resolves every cell, which reads metadata and repositories but builds and runs nothing."""
    known = reusable(baseline)
    wanted: dict[str, Lock] = {}

    def look(number: int) -> Planned:
        cell = plan.cells[number]
        grid_plan = plan.grid_plans[cell.grid]
        versions = {package: pick.name for package, pick in cell.picks.items()}
        planned = Planned(repro=grid_plan.grid.repro, card=grid_plan.grid.card, versions=versions, action="run")
        try:
            trial = grid_plan.trial(cell)
            if known and not grid_plan.experiment.options.fresh and grid_plan.key(trial) in known:
                planned.action = "baseline"
            elif grid_plan.experiment.is_cached(trial):
                planned.action = "cached"
            else:
                wanted[trial.lock.key] = trial.lock
        except Unresolvable as error:
            planned.action, planned.reason = "unresolved", str(error)
        return planned

    cells = plan.experiments[0].each(look, indices)
    missing = {item for lock in wanted.values() for item in to_download(lock.packages, lock.python).items()}
    return Preview(cells, [Download(*one) for one in sorted(missing) if "://" not in one[1]], plan.notes)
