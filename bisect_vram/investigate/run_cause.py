"""Why one run uses the memory that it does, from its recording."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec.structs import replace

from ..experiment.experiment import Experiment
from ..experiment.trial import Trial
from ..explain import causes, held, mistakes, saved
from ..explain.side import Side
from ..explain.suspects import Suspects
from ..results.cause import Cause
from ..results.metrics import LEFT_BEHIND
from ..results.result import Point
from .operator_runs import attention_of
from .recorded_runs import RecordedRun, cleanup_advice, explain, least_leak


def explain_point(experiment: Experiment, trial: Trial, point: Point) -> Cause | None:
    """What a run's peak is made of, and what holds its memory if it ran out, leaked or has it at a judged mark."""
    if not point.ran:
        return None
    metrics = _worth_explaining(point, trial.workload.metrics, experiment.threshold.bytes)
    main = max(metrics, key=metrics.__getitem__)
    leaks = point.metrics.get("per_step", 0) >= least_leak(experiment)

    def compute(runs: list[RecordedRun]) -> Cause:
        side = runs[0].side(main)
        cause = causes.of_point(side, metrics)
        cause.advice = cleanup_advice(
            experiment, trial, side, "uncollected" if "uncollected" in metrics else main, cause
        )
        if leaks:
            cause = causes.with_leak(cause, runs[0].side("per_step"))
        cause = _with_holders(cause, runs[0].side("per_step" if leaks else main), leaks, experiment.threshold.bytes)
        if trial.workload.defined_in.lower().endswith(".ipynb"):
            _name_cells(cause, side)
        cause.split = causes.peak_split(runs[0].side("peak"), point.metrics.get("peak", 0))
        cause.details += attention_of(experiment, trial, runs[0].side("peak"))
        return cause

    return explain(experiment, [trial], list(metrics), (metrics, leaks), compute)


def _with_holders(cause: Cause, side: Side, leaks: bool, least: int) -> Cause:
    """A mistake leads the summary, unless memory ran out or leaks by the step, which is then told first."""
    side.per_step *= leaks
    cause.held = held.at_moments(side)
    cause.saved = saved.compare(side, None, side.record.figure("peak"), Suspects.nobody())
    found = mistakes.find(side, max(least, 1))
    if not found:
        return cause
    first = found[0]
    told = [holder.name for holder in (cause.growing or cause.holders)[:1] if not cause.oom]
    if cause.healthy or not cause.found or (first.holder.name in told and not cause.growing):
        cause.summary = first.summary
    elif cause.oom or cause.growing:
        cause.summary += f" {first.summary}" * (first.holder.name not in told)
    else:
        cause.summary = f"{first.summary} {cause.summary}"
    cause.advice = [*(mistake.advice for mistake in found if mistake.advice), *cause.advice]
    return replace(cause, culprit=first.holder, found=True, healthy=False)


def _name_cells(cause: Cause, side: Side) -> None:
    cause.summary = held.in_cells(side, cause.summary)
    for advice in cause.advice:
        advice.text = held.in_cells(side, advice.text)
    for moment in cause.held:
        moment.moment = held.in_cells(side, moment.moment)


def _worth_explaining(point: Point, judged: Sequence[str], least: int) -> dict[str, int]:
    if point.status == "oom":
        return {"oom": 0}
    large = {metric: size for metric, size in point.metrics.items() if size >= max(least, 1)}
    at_marks = [metric for metric in judged if "@" in metric and metric in large]
    left = {metric: large[metric] for metric in LEFT_BEHIND if metric in large}
    if at_marks and not any(metric in judged for metric in left):
        return {at_marks[0]: large[at_marks[0]]}
    return left or {"peak": point.metrics.get("peak", 0)}
