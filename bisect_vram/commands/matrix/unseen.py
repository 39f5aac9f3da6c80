"""Why a night could not judge a cell. Such a night does not pass, unless an ``[[accept]]`` names the cell."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from ...results.matrix import Cell, Reference
from ...results.result import Note
from ...search import Reading
from ...search.work import lost_to_errors
from ...support.errors import Unsuited
from ...support.uv import Conflict
from .baseline import reading_of
from .file import Accept
from .measuring import Run
from .plan import GridPlan
from .regressions import Tracked, covers, names
from .rises import earlier_trial


def cannot_exist(run: Run) -> bool:
    """Its requirements conflict, or the card cannot run them. That is a fact about the versions, and no accident."""
    return isinstance(run.error, Conflict | Unsuited) and not run.point.disturbed


def failure(grid_plan: GridPlan, cell: Cell, run: Run, earlier: Reference | None) -> str | None:
    """For a cell without figures. One that never ran, and of which nothing was asked, is only listed as failed."""
    point = run.point
    what = "cannot be installed" if point.status == "unresolved" else "fails"
    if earlier:
        return f"it {what}, and ran {_when(earlier, cell)}: {point.reason}"
    if point.status == "absent" or cannot_exist(run):
        return None
    if point.status == "unresolved" or point.disturbed or grid_plan.budgets or grid_plan.since_for(cell):
        return f"it {what}: {point.reason}"
    return None


def unchecked_budget(grid_plan: GridPlan, run: Run) -> str | None:
    missing = [metric for metric in grid_plan.budgets if metric not in run.point.metrics]
    return f"it gave no {missing[0]}, which has a budget" if missing and run.point.status == "ok" else None


def less_work(grid_plan: GridPlan, cell: Cell, run: Run, earlier: Reference) -> str | None:
    """The earlier environment is run again before a release is held to account, since the repro may have changed."""
    experiment, point = grid_plan.experiment, run.point
    if point.status != "ok" or not run.trial or not (undone := _undone(grid_plan, run, reading_of(earlier))):
        return None
    [again] = experiment.measure([earlier_trial(grid_plan, earlier, run.trial)])
    swallowed = point.work and earlier.work and lost_to_errors(point.work, earlier.work)
    if again.ran and not swallowed and not _undone(grid_plan, run, Reading.of([again])):
        what = f"{grid_plan.grid.repro} does less work than in the baseline ({undone})"
        experiment.note(Note("less-work", f"{what}, with the earlier packages too: the repro or its settings changed."))
        return None
    return f"it did less work than {_when(earlier, cell)}: {undone}"


def _undone(grid_plan: GridPlan, run: Run, earlier: Reading) -> str | None:
    lost = [
        f"it gave no {metric}" for metric in grid_plan.judged(earlier.samples[0]) if metric not in run.point.metrics
    ]
    return Reading.of([run.point]).short_of(earlier) or next(iter(lost), None)


def _when(earlier: Reference, cell: Cell) -> str:
    return "in the baseline" if earlier.is_of(cell) else f"with {earlier.versions}"


def waiver(
    accepts: Iterable[Accept], cell: Cell, run: Run, earlier: Reference | None, known: Sequence[Tracked]
) -> str | None:
    """The reason of the ``[[accept]]`` that lets this cell go unjudged.

    One that was written for a ``known`` regression does not excuse all that later goes wrong beside that version.
    A disturbed run says nothing about the version, so nothing excuses it.
    """
    for accept in () if run.point.disturbed else accepts:
        pick = cell.picks.get(accept.package)
        versions = [pick.label, pick.name] if pick else [run.point.packages.get(accept.package, "")]
        only_for_a_rise = accept.metric is not None or accept.up_to is not None
        if only_for_a_rise or not names(accept, run.point.repro, versions):
            continue
        moved = earlier is not None and earlier.packages.get(accept.package) != versions[0]
        if moved or not any(covers(accept, entry.change) for entry in known):
            return accept.reason
    return None
