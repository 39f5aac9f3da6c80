"""One run of a matrix: measure its cells, hold them against the baseline, and look into what rose."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from contextlib import nullcontext
from typing import NamedTuple

from msgspec.structs import replace

from ...investigate.confirm import Runs
from ...investigate.evidence import Evidence, result_parts
from ...results.matrix import Budget, Cell, Reference, Regression
from ...results.result import Change, Note, Point, Result
from ...search import Reading
from ...search.work import shortfall
from ...session.session import Session, overlapping
from ...session.trial import Trial
from ...support.errors import Unresolvable
from ...support.processes import in_parallel
from .baseline import Ancestors, as_reference, closeness, order, place, precedes, references
from .plan import GridPlan, Plan
from .regressions import Tracked, carried, key_of, title_of
from .rises import Rise, investigate_rises
from .since import Newcomer, look_back
from .summary import directions


class Run(NamedTuple):
    point: Point
    trial: Trial | None = None  # none when it did not resolve
    key: str = ""
    reused: bool = False


class Bisection(NamedTuple):
    grid_plan: GridPlan
    result: Result
    trials: dict[str, Trial]  # by label


def reusable(baseline: Result | None) -> dict[str, Point]:
    cells = baseline.matrix.cells if baseline and baseline.matrix else []
    ran = [(cell.key, cell.point) for cell in cells if cell.key and cell.ran]
    return {key: baseline.points[index] for key, index in ran if baseline and index is not None}


class MatrixRun:
    """Fills in the plan's cells. ``runs``, ``regressions``, ``bisections`` and ``kept`` hold what else it learns."""

    def __init__(self, plan: Plan, baseline: Result | None, today: str) -> None:
        self.plan, self.today = plan, today
        known, grids = references(baseline) if baseline else [], plan.grids
        self._ancestors = [Ancestors(known, grid, grids) for grid in grids]
        self._reusable = reusable(baseline)
        self._members: list[list[int]] = [[] for _ in grids]
        for index, cell in enumerate(plan.cells):
            self._members[cell.grid].append(index)
        self.runs: dict[int, Run] = {}
        self.regressions = {entry.regression.key: entry for entry in (carried(baseline) if baseline else [])}
        self.bisections: dict[str, Bisection] = {}

    def measure(self, indices: Sequence[int]) -> None:
        batches: dict[tuple[int, Session | None], list[int]] = {}
        for index in sorted(indices, key=self._turn):
            grid_plan = self._grid_plan(index)
            session, workload = grid_plan.session, grid_plan.workload
            batch = session.workers_for([workload]), session if workload.shared_imports else None
            batches.setdefault(batch, []).append(index)

        def run_batch(batch: tuple[int, Session | None]) -> None:
            workers, sharing = batch
            with sharing.forking() if sharing else nullcontext():
                in_parallel(self._run, batches[batch], workers)

        only_survey = all(self._grid_plan(index).workload.project for index in indices)
        in_parallel(run_batch, batches, overlapping(self.plan.sessions) if only_survey else 1)
        for number, index in enumerate(indices):
            cell, run = self.plan.cells[index], self.runs[index]
            cell.state, cell.point, cell.key, cell.reused = run.point.status, number, run.key, run.reused

    def judge(self, indices: Sequence[int], neighbours: bool) -> None:
        """With ``neighbours``, a cell is also held against the one before it on each axis.

        A project's scenarios with the same versions are looked into together, and any other repro by itself.
        """
        rises: dict[tuple[bool, Hashable], list[Rise]] = {}
        without_past: dict[Hashable, list[Newcomer]] = {}
        for index in indices:
            cell, grid_plan, earlier = self.plan.cells[index], self._grid_plan(index), self._compare(index)
            if not cell.ran:
                continue
            company = grid_plan.session, grid_plan.kind, place(cell.picks)
            if earlier is None and (run := self.runs[index]).trial:
                without_past.setdefault(company, []).append(Newcomer(grid_plan, cell, run.trial, run.point))
            others = [self._neighbour(index, package) for package in cell.picks if neighbours]
            others = [other for other in others if other and not (earlier and earlier.picks == other.picks)]
            for other in filter(None, [earlier, *others]):
                if rise := self._rise(index, other):
                    rises.setdefault((other is earlier, (company, *other.packages.items())), []).append(rise)
        for (new, _), group in rises.items():
            for rise, change, evidence in investigate_rises(group):
                self._track(rise.grid_plan, rise.cell, rise.bad.point, change, evidence, new=new)
        for found in look_back(list(without_past.values()), self.plan.notes):
            for change in (change for change in found.evidence.changes if change.direction == "regression"):
                alone = replace(found.evidence, changes=[change])
                self._track(found.grid_plan, found.cell, found.point, change, alone, new=True)

    def _compare(self, index: int) -> Reference | None:
        """Hold a cell against its budgets and the baseline. Returns the cell that it follows."""
        cell, run, grid_plan = self.plan.cells[index], self.runs[index], self._grid_plan(index)
        tried = self._ancestors[cell.grid].tried(cell.picks)
        cell.newly_broken = cell.state in ("failed", "timeout") and tried is not None and tried.state in ("ok", "oom")
        if not cell.ran:
            return None
        cell.over = list(_over(grid_plan, run.point, self._ancestors[cell.grid].ran(cell.picks)))
        if earlier := self._predecessor(index):
            cell.compared_with = Cell(grid=cell.grid, picks=earlier.picks).versions
            cell.baseline = grid_plan.judged(earlier.metrics)
            if earlier.work and run.point.work and (undone := shortfall(run.point.work, earlier.work)):
                what = f"{grid_plan.grid.repro} with {run.point.label}"
                grid_plan.session.note(Note("less-work", f"{what} did less work than in the baseline: {undone}."))
                cell.baseline = {}
        return earlier

    def kept(self) -> list[Reference]:
        """The last figures of each cell that has none tonight."""
        found = (self._ancestors[cell.grid].ran(cell.picks) for cell in self.plan.cells if not cell.ran)
        return list({id(old): old for old in found if old}.values())

    def _turn(self, index: int) -> tuple[str, ...]:
        """The scenarios of one environment run one after another, so that they share their imports."""
        grid_plan = self._grid_plan(index)
        return (self.plan.cells[index].versions, *grid_plan.kind) if grid_plan.workload.project else ()

    def _grid_plan(self, index: int) -> GridPlan:
        return self.plan.grid_plans[self.plan.cells[index].grid]

    def _run(self, index: int) -> Run:
        if index not in self.runs:
            grid_plan, cell = self._grid_plan(index), self.plan.cells[index]
            run = self._obtain(grid_plan, cell)
            axes = {package: pick.label for package, pick in cell.picks.items()} | {
                "card": grid_plan.session.device.name
            }
            self.runs[index] = run._replace(point=replace(_checked(run.point, grid_plan.grid.metrics), cell=axes))
        return self.runs[index]

    def _obtain(self, grid_plan: GridPlan, cell: Cell) -> Run:
        try:
            trial = grid_plan.trial(cell)
            key = grid_plan.key(trial)
        except Unresolvable as error:
            pins = grid_plan.pins(cell.picks)
            candidate = pins[0] if len(pins) == 1 else None
            return Run(grid_plan.session.unresolved(grid_plan.workload, grid_plan.label(cell), error, candidate))
        if key in self._reusable and not grid_plan.session.options.fresh:
            point = replace(self._reusable[key], repro=grid_plan.workload.name, label=trial.label, log=None)
            return Run(point, trial, key, reused=True)
        trial, point = grid_plan.session.measure_mending(trial, grid_plan.pins(cell.picks))
        return Run(point, trial, key)

    def _predecessor(self, index: int) -> Reference | None:
        """The baseline's closest cell or, when several are new tonight, the closest of those that lie between."""
        cells, picks = self.plan.cells, self.plan.cells[index].picks
        old = self._ancestors[cells[index].grid].ran(picks)
        if old is None or all(order(old.picks[package], pick) == 0 for package, pick in picks.items()):
            return old
        between = [
            other
            for other in self._members[cells[index].grid]
            if other != index and precedes(old.picks, cells[other].picks) and precedes(cells[other].picks, picks)
            if closeness(cells[other].picks, picks) > closeness(old.picks, picks)
        ]
        between.sort(key=lambda other: closeness(cells[other].picks, picks), reverse=True)
        return self._first_that_ran(between) or old

    def _neighbour(self, index: int, package: str) -> Reference | None:
        cells = self.plan.cells
        rest = {name: pick for name, pick in cells[index].picks.items() if name != package}
        older = [other for other in self._members[cells[index].grid] if other < index]
        return self._first_that_ran([other for other in reversed(older) if rest.items() <= cells[other].picks.items()])

    def _first_that_ran(self, indices: Sequence[int]) -> Reference | None:
        """A cell of another shard is measured here too when it is needed."""
        for index in indices:
            if (point := self._run(index).point).ran:
                return as_reference(self._grid_plan(index).grid, self.plan.cells[index], point)
        return None

    def _rise(self, index: int, earlier: Reference) -> Rise | None:
        cell, run, grid_plan = self.plan.cells[index], self.runs[index], self._grid_plan(index)
        before = Reading("oom" if earlier.state == "oom" else "ok", (earlier.metrics,))
        moves = directions(grid_plan.grid, before, Reading.of([run.point]))
        risen = [metric for metric, direction in moves.items() if direction == "regression"]
        if not risen or run.trial is None:
            return None
        trial, point = run.trial, run.point
        if run.reused:  # Its environment may have needed mending when it was measured.
            trial, point = grid_plan.session.measure_mending(trial, grid_plan.pins(cell.picks))
        return Rise(grid_plan, cell, earlier, Runs(trial, [point]), risen)

    def _track(
        self, grid_plan: GridPlan, cell: Cell, point: Point, change: Change, evidence: Evidence, *, new: bool
    ) -> None:
        key = key_of(change)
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
        result = grid_plan.session.result("run", [grid_plan.workload], **result_parts(evidence))
        self.bisections[key] = Bisection(grid_plan, result, evidence.trials)


def _checked(point: Point, metrics: Sequence[str]) -> Point:
    """A run that says nothing about what is judged must not pass for a quiet night."""
    if point.idle:
        return replace(point, status="failed", reason="the script put nothing on the device")
    if point.status == "ok" and not any(metric in point.metrics for metric in metrics):
        reasons = (f"{metric}: {point.absent.get(metric, 'the run gave no such figure')}" for metric in metrics)
        return replace(point, status="failed", reason="; ".join(reasons))
    return point


def _over(grid_plan: GridPlan, point: Point, earlier: Reference | None) -> Iterator[Budget]:
    for metric, limit in grid_plan.budgets.items():
        size = point.metrics.get(metric, 0)
        if point.status == "ok" and metric not in point.metrics:
            grid_plan.session.note(
                Note("budget", f"{grid_plan.grid.repro} gave no {metric}, so that budget was not checked.")
            )
        if size > limit or point.status == "oom":
            yield Budget(metric=metric, limit=limit, bytes=size, new=earlier is None or metric not in earlier.over)
