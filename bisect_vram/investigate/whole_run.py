"""Measuring a whole run, with the steps that repeat left out where that is safe."""

from __future__ import annotations

from msgspec.structs import replace

from ..experiment.experiment import Experiment
from ..experiment.trial import Trial
from ..guest.protocol import WholeRunSettings
from ..results.result import Point


def measure_whole(experiment: Experiment, trial: Trial, mend: bool = False) -> tuple[Trial, Point]:
    """A script may miss what was left out, such as a checkpoint, so no failure counts unless every step was run."""
    trial, point = experiment.measure_mending(trial) if mend else (trial, experiment.measure([trial])[0])
    if not (trial.whole_run and point.status == "failed" and point.work and point.work.steps_left_out):
        return trial, point
    why = point.work.every_step_because or "the script failed when steps were left out"
    experiment.say(f"{trial.title}: starting again with every step, since {why}.")
    trial = replace(trial, whole_run=WholeRunSettings(leave_out=False, settings=trial.whole_run["settings"]))
    [point] = experiment.measure([trial])
    return trial, replace(point, work=point.work and replace(point.work, every_step_because=why))


def runs_out(point: Point) -> bool:
    """A script that catches the error, to skip the batch or to halve it, did not run as it was asked to."""
    if any(test.outcome == "oom" for test in point.tests):
        return True
    return point.status == "oom" or bool(point.work and any(error.out_of_memory for error in point.work.errors))


def spare(point: Point, capacity: int) -> int:
    """The card's memory that neither the allocator nor the context took."""
    return max(0, capacity - max(point.metrics.get(metric, 0) for metric in ("process", "reserved")))


def why_unjudged(point: Point) -> str | None:
    """For a run that did not run out of memory: why that does not show that it fits."""
    if point.status != "ok":
        return point.reason or point.status
    if not point.used_device:
        return "it never used the GPU"
    if point.work and point.work.crashes:
        return f"a {point.work.crashes[0].within} of it failed: {point.work.crashes[0].error}"
    if broken := next((test for test in point.tests if test.is_broken), None):
        return f"{broken.id} failed: {broken.reason}"
    own = next((error for error in point.work.swallowed if error.own_catch_all), None) if point.work else None
    return f"it swallowed an error at {own.file}:{own.line}: {own.error}" if own else None
