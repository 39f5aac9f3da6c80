"""One run of a matrix: measure its cells, hold them against the baseline, and look into what rose."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from msgspec.structs import replace

from ...experiment.trial import Trial
from ...investigate.confirm import Runs
from ...investigate.evidence import Evidence, result_parts
from ...results.matrix import Budget, Cell, Reference, Regression
from ...results.result import Change, Direction, Point, Result
from ...search import Reading
from ...support.errors import TransientError
from . import unseen
from .baseline import Ancestors, as_reference, closeness, precedes, reading_of, references
from .file import Accept
from .look_back import Stretch, look_back
from .measuring import CellRuns
from .plan import GridPlan, Plan
from .regressions import Tracked, carried, key_of, title_of
from .rises import Rise, investigate_rises, with_the_fall
from .summary import directions


class Bisection(NamedTuple):
    grid_plan: GridPlan
    result: Result
    trials: dict[str, Trial]  # by label


class MatrixRun:
    """Fills in the plan's cells. ``runs``, ``regressions``, ``bisections`` and ``kept`` hold what else it learns.

    ``in_place`` says that tonight's result replaces the baseline. What failed the gate there then fails it again,
    since the command may be a repeat.
    """

    def __init__(
        self, plan: Plan, baseline: Result | None, accepts: Sequence[Accept], today: str, *, in_place: bool
    ) -> None:
        self.plan, self.today, self._accepts = plan, today, accepts
        known, grids = references(baseline, in_place) if baseline else [], plan.grids
        self._ancestors = [Ancestors(known, grid, grids) for grid in grids]
        self._members: list[list[int]] = [[] for _ in grids]
        for index, cell in enumerate(plan.cells):
            self._members[cell.grid].append(index)
        self._carried = carried(baseline, in_place) if baseline else []
        self._follows: dict[int, Reference | None] = {}
        self._risen: set[int] = set()  # ``id`` of each cell in which a regression was found tonight
        self.runs = CellRuns(plan, baseline)
        self.regressions = {entry.regression.key: entry for entry in self._carried}
        self.bisections: dict[str, Bisection] = {}

    def judge(self, indices: Sequence[int], neighbours: bool) -> None:
        """With ``neighbours``, a cell is also held against the one before it on each axis."""
        for index in indices:
            self._compare(index)
        ran = [index for index in indices if self.plan.cells[index].ran]
        self._blame_rises(ran, neighbours)
        self._look_back([index for index in ran if self._is_judged(index)])
        for index in ran:
            self._follow_drift(index)

    def kept(self) -> list[Reference]:
        """The last figures of each cell that has none to hand on tonight."""
        cells = [cell for cell in self.plan.cells if not cell.ran or cell.blocks_the_gate]
        found = (self._ancestors[cell.grid].ran(cell.picks) for cell in cells)
        return list({id(old): old for old in found if old}.values())

    # Each cell by itself

    def _compare(self, index: int) -> None:
        """Hold a cell against its budgets and the baseline."""
        cell, run, grid_plan = self.plan.cells[index], self.runs[index], self.plan.grid_plan_of(index)
        ancestors = self._ancestors[cell.grid]
        tried = ancestors.tried(cell.picks)
        cell.newly_broken = cell.state in ("failed", "timeout") and tried is not None and tried.state in ("ok", "oom")
        if not cell.ran:
            earlier = self._last_that_ran(index)
            cell.unseen = unseen.failure(grid_plan, cell, run, earlier)
            cell.accepted = unseen.waiver(self._accepts, cell, run, earlier, self._carried)
            return
        cell.over = list(_over(grid_plan, run.point, ancestors.ran(cell.picks)))
        if earlier := self._earlier(index):
            cell.compared_with = earlier.versions
            cell.baseline = {} if cell.unseen else grid_plan.judged(earlier.metrics)

    def _earlier(self, index: int) -> Reference | None:
        """What a cell that ran follows. The first call also checks that it did as much work."""
        if index not in self._follows:
            cell, run, grid_plan = self.plan.cells[index], self.runs[index], self.plan.grid_plan_of(index)
            earlier = self._follows[index] = self._predecessor(index)
            cell.accepted = unseen.waiver(self._accepts, cell, run, earlier, self._carried)
            cell.unseen = unseen.unchecked_budget(grid_plan, run)
            if earlier and not cell.unseen and not self._moved(index, earlier, "regression"):
                with _noting_faults([cell]):
                    cell.unseen = unseen.less_work(grid_plan, cell, run, earlier)
        return self._follows[index]

    def _is_judged(self, index: int) -> bool:
        if self.runs[index].point.ran:
            self._earlier(index)
        return self.runs[index].point.ran and not self.plan.cells[index].blocks_the_gate

    def _moved(self, index: int, earlier: Reference, direction: Direction) -> list[str]:
        """The metrics that have."""
        before = replace(reading_of(earlier), work=None)
        moves = directions(self.plan.grid_plan_of(index).grid, before, Reading.of([self.runs[index].point]))
        return [metric for metric in moves if moves[metric] == direction]

    # Which cell it is compared with

    def _predecessor(self, index: int) -> Reference | None:
        """The baseline's closest cell or, when several are new tonight, the closest of those that lie between."""
        cells, cell = self.plan.cells, self.plan.cells[index]
        old = self._ancestors[cell.grid].ran(cell.picks)
        if old is None or old.is_of(cell):
            return old
        between = [
            other
            for other in self._older(index)
            if precedes(old.picks, cells[other].picks)
            if closeness(cells[other].picks, cell.picks) > closeness(old.picks, cell.picks)
        ]
        return self._first_judged(between) or old

    def _last_that_ran(self, index: int) -> Reference | None:
        """What shows that a cell without figures should have some."""
        cell, run = self.plan.cells[index], self.runs[index]
        old = self._ancestors[cell.grid].ran(cell.picks)
        if cell.state == "absent":  # Only a new version, on an axis or of its own project, can have dropped it.
            project = self.plan.grid_plan_of(index).workload.project or ""
            same = old and old.is_of(cell) and old.packages.get(project) == run.point.packages.get(project)
            return old if same else None
        if not unseen.cannot_exist(run):
            return old or self._first_judged(self._older(index))
        # A new combination may well conflict. That is a loss only where it leaves the repro with no cell at all.
        others = (self.runs[other] for other in self._members[cell.grid])
        return old if old and (old.is_of(cell) or all(map(unseen.cannot_exist, others))) else None

    def _older(self, index: int) -> list[int]:
        """Tonight's cells of the same grid that are no newer on any axis, the closest first."""
        cells, picks = self.plan.cells, self.plan.cells[index].picks
        older = [other for other in self._members[cells[index].grid] if precedes(cells[other].picks, picks)]
        return sorted(set(older) - {index}, key=lambda other: closeness(cells[other].picks, picks), reverse=True)

    def _neighbour(self, index: int, package: str) -> Reference | None:
        cells = self.plan.cells
        rest = {name: pick for name, pick in cells[index].picks.items() if name != package}
        older = [other for other in self._members[cells[index].grid] if other < index]
        return self._first_judged([other for other in reversed(older) if rest.items() <= cells[other].picks.items()])

    def _first_judged(self, indices: Sequence[int]) -> Reference | None:
        for index in filter(self._is_judged, indices):
            return as_reference(self.plan.grid_plan_of(index).grid, self.plan.cells[index], self.runs[index].point)
        return None

    # Finding regressions

    def _blame_rises(self, indices: Sequence[int], neighbours: bool) -> None:
        """A project's scenarios with the same versions are looked into together, and any other repro by itself."""
        groups: dict[tuple[bool, Hashable], list[Rise]] = {}
        for index in indices:
            cell, grid_plan, earlier = self.plan.cells[index], self.plan.grid_plan_of(index), self._earlier(index)
            others = [self._neighbour(index, package) for package in cell.picks if neighbours]
            others = [other for other in others if other and not (earlier and earlier.picks == other.picks)]
            with _noting_faults([cell]):
                drifted = earlier and not self._moved(index, earlier, "regression")
                past = [earlier, earlier.drift_from if earlier and drifted else None, *self._with_the_fall(index)]
                for new, other in [*((True, each) for each in past), *((False, each) for each in others)]:
                    if other and (rise := self._rise(index, other)):
                        company = grid_plan.environment_of(cell), *other.packages.items()
                        groups.setdefault((new, company), []).append(rise)
        for (new, _), group in groups.items():
            with _noting_faults([rise.cell for rise in group]):
                for rise, change, evidence in investigate_rises(group):
                    self._track(rise.grid_plan, rise.cell, rise.bad.point, change, evidence, new=new)
            for rise in group if new else ():
                rise.cell.unseen = rise.cell.unseen or rise.doubt

    def _with_the_fall(self, index: int) -> list[Reference | None]:
        """Where some packages save memory, another may have taken some of that."""
        cell, run, earlier = self.plan.cells[index], self.runs[index], self._earlier(index)
        if not (run.trial and earlier) or cell.unseen:
            return []
        tonight, fallen = Runs(run.trial, [run.point]), self._moved(index, earlier, "fix")
        return [with_the_fall(self.plan.grid_plan_of(index), cell, earlier, tonight, metric) for metric in fallen]

    def _follow_drift(self, index: int) -> None:
        """Steps that are each under the threshold add up, so the night before the first of them is handed on."""
        cell, earlier = self.plan.cells[index], self._earlier(index)
        if earlier and id(cell) not in self._risen:
            start, figures = earlier.drift_from or earlier, self.runs[index].point.metrics
            judged = self.plan.grid_plan_of(index).judged(start.metrics)
            risen = any(figures.get(metric, 0) > size for metric, size in judged.items())
            if risen and start.packages != self.runs[index].point.packages:
                cell.drift_from = replace(start, work=None)

    def _rise(self, index: int, earlier: Reference) -> Rise | None:
        cell, run, grid_plan = self.plan.cells[index], self.runs[index], self.plan.grid_plan_of(index)
        risen = self._moved(index, earlier, "regression")
        if not risen or run.trial is None:
            return None
        trial, point = run.trial, run.point
        if run.reused:  # Its environment may have needed mending when it was measured.
            trial, point = grid_plan.experiment.measure_mending(trial, grid_plan.pins(cell.picks))
        return Rise(grid_plan, cell, earlier, Runs(trial, [point]), risen)

    def _look_back(self, indices: Sequence[int]) -> None:
        """Search the versions that no night has seen: since the baseline's, or else from the file's ``since``."""
        stretches = []
        for index in indices:
            cell, run, grid_plan = self.plan.cells[index], self.runs[index], self.plan.grid_plan_of(index)
            if run.trial is None or id(cell) in self._risen:  # Blaming a rise has searched them.
                continue
            if earlier := self._earlier(index):
                starts = {name: pick for name, pick in earlier.picks.items() if pick.label != cell.picks[name].label}
                level = len(starts) == 1 and not self._moved(index, earlier, "fix")
            else:
                starts, level = grid_plan.since_for(cell), False
            stretches += [
                Stretch(grid_plan, cell, run.trial, run.point, package, start, first_night=not earlier, level=level)
                for package, start in starts.items()
            ]
        with _noting_faults([stretch.cell for stretch in stretches]):
            for stretch, evidence in look_back(stretches, self.plan.notes):
                for change in (change for change in evidence.changes if change.direction == "regression"):
                    alone = replace(evidence, changes=[change])
                    self._track(stretch.grid_plan, stretch.cell, stretch.point, change, alone, new=True)

    def _track(
        self, grid_plan: GridPlan, cell: Cell, point: Point, change: Change, evidence: Evidence, *, new: bool
    ) -> None:
        key = key_of(change)
        if new:
            self._risen.add(id(cell))
        if key in self.regressions and (self.regressions[key].regression.folder or key in self.bisections):
            return
        regression = Regression(
            key=key,
            change=0,
            state="new" if new else "open",
            card=grid_plan.grid.card,
            picks=cell.picks,
            bytes=point.metrics.get(change.metric, 0),
            work=point.work,
            first_seen=self.today,
            title=title_of(change),
        )
        self.regressions.setdefault(key, Tracked(regression, change))
        result = grid_plan.experiment.result("run", [grid_plan.workload], **result_parts(evidence))
        self.bisections[key] = Bisection(grid_plan, result, evidence.trials)


@contextmanager
def _noting_faults(cells: Sequence[Cell]) -> Iterator[None]:
    """If the network or the disk fails, the night goes on, and leaves these cells for the next."""
    try:
        yield
    except TransientError as error:
        for cell in cells:
            cell.unseen, cell.accepted = f"it could not be compared with earlier versions: {error}", None


def _over(grid_plan: GridPlan, point: Point, earlier: Reference | None) -> Iterator[Budget]:
    for metric, limit in grid_plan.budgets.items():
        size = point.metrics.get(metric, 0)
        if size > limit or point.status == "oom":
            yield Budget(metric=metric, limit=limit, bytes=size, new=earlier is None or metric not in earlier.over)
