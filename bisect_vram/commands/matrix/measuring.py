"""Measuring the cells of a matrix, each at most once."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from ...experiment.trial import Trial
from ...results.matrix import Cell
from ...results.result import Point, Result
from ...support.errors import Error, TransientError, Unresolvable
from ...survey.search import a_few_at_a_time
from .plan import GridPlan, Plan


class Run(NamedTuple):
    point: Point
    trial: Trial | None = None  # none when there was an ``error``
    key: str = ""
    reused: bool = False
    error: Error | None = None  # why it has no environment


def reusable(baseline: Result | None) -> dict[str, Point]:
    cells = baseline.matrix.cells if baseline and baseline.matrix else []
    ran = [(cell.key, cell.point) for cell in cells if cell.key and cell.ran]
    return {key: baseline.points[index] for key, index in ran if baseline and index is not None}


class CellRuns:
    """``runs[index]`` is the run of that cell of the plan. One of another shard is made when it is first asked for."""

    def __init__(self, plan: Plan, baseline: Result | None) -> None:
        self._plan, self._reusable = plan, reusable(baseline)
        self._runs: dict[int, Run] = {}
        self._errors: dict[Hashable, Error] = {}  # by environment: a failed download is not tried for each scenario

    def __getitem__(self, index: int) -> Run:
        if index not in self._runs:
            grid_plan, cell = self._plan.grid_plan_of(index), self._plan.cells[index]
            run = self._obtain(grid_plan, cell)
            axes = {package: pick.label for package, pick in cell.picks.items()}
            axes["card"] = grid_plan.experiment.device.name
            self._runs[index] = run._replace(point=replace(_checked(run.point, grid_plan.grid.metrics), cell=axes))
        return self._runs[index]

    def measure(self, indices: Sequence[int]) -> None:
        plan = self._plan
        queues: dict[Hashable, list[int]] = {}
        for index in sorted(indices, key=self._turn):
            queues.setdefault(self._turn(index)[:1], []).append(index)
        plan.experiments[0].each(self.__getitem__, a_few_at_a_time(list(queues.values())))
        for number, index in enumerate(indices):
            cell, run = plan.cells[index], self[index]
            cell.state, cell.point, cell.key, cell.reused = run.point.status, number, run.key, run.reused

    def _turn(self, index: int) -> tuple[str, ...]:
        """The scenarios of one environment run one after another, so that they share their imports."""
        grid_plan = self._plan.grid_plan_of(index)
        return (self._plan.cells[index].versions, *grid_plan.kind) if grid_plan.workload.project else ()

    def _obtain(self, grid_plan: GridPlan, cell: Cell) -> Run:
        experiment, pins, environment = grid_plan.experiment, grid_plan.pins(cell.picks), grid_plan.environment_of(cell)
        if environment not in self._errors:
            try:
                trial = grid_plan.trial(cell)
                key = grid_plan.key(trial)
                if key in self._reusable and not experiment.options.fresh:
                    point = replace(self._reusable[key], repro=grid_plan.workload.name, label=trial.label, log=None)
                    return Run(point, trial, key, reused=True)
                trial, point = experiment.measure_mending(trial, pins)
                return Run(point, trial, key)
            except (Unresolvable, TransientError) as error:
                self._errors[environment] = error
        why, candidate = self._errors[environment], pins[0] if len(pins) == 1 else None
        return Run(experiment.unresolved(grid_plan.workload, grid_plan.label(cell), why, candidate), error=why)


def _checked(point: Point, metrics: Sequence[str]) -> Point:
    """A run that says nothing about what is judged must not pass for a quiet night."""
    if point.idle:
        return replace(point, status="failed", reason="the script put nothing on the device")
    if point.status == "ok" and not any(metric in point.metrics for metric in metrics):
        reasons = (f"{metric}: {point.absent.get(metric, 'the run gave no such figure')}" for metric in metrics)
        return replace(point, status="failed", reason="; ".join(reasons))
    return point
