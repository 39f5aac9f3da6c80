"""``measure``: repros in one environment each, held against limits and against each other."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path

from msgspec.structs import replace

from .. import search
from ..envs.lock import Lock
from ..investigate.range_runs import folded, reading_of
from ..results.result import Change, Gate, Note, Point, Result
from ..session.session import Lab, Trial
from ..support.errors import Unresolvable
from ..support.processes import in_parallel
from ..workloads.workload import Workload


def measure(
    lab: Lab, loaded: Sequence[Workload], env: Path | None, limits: Mapping[str, int], metrics: Sequence[str]
) -> Result:
    """The first workload is the one that the others are compared with."""
    environment = None
    if env is not None:
        from ..envs.build import existing

        environment = existing(env)

    def run(workload: Workload) -> tuple[Trial | None, Point]:
        try:
            trial = Trial(workload, environment or lab.resolve(workload), workload.name)
        except Unresolvable as error:
            return None, lab.unresolved(workload, workload.name, error)
        return lab.measure_mending(trial)

    lab.echo = True
    outcomes = in_parallel(run, loaded, 1)  # One at a time, so that their output does not mix.
    lab.echo = False
    runs = [[point] for _, point in outcomes]
    trials = [trial for trial, _ in outcomes]
    changes = [
        change
        for other in range(1, len(loaded))
        for change in _compare(lab, [trials[0], trials[other]], [runs[0], runs[other]], metrics or loaded[0].metrics)
    ]
    points = [folded(each) for each in runs]
    cause = None
    if lab.options.explain and len(loaded) == 1 and trials[0] and points[0].used_device:
        from ..explain import explain_point

        cause = explain_point(lab, trials[0], points[0])
    gates = [_gate(point, metric, limit) for point in points for metric, limit in limits.items()]
    as_of = next((trial.lock.as_of for trial in trials if trial and isinstance(trial.lock, Lock)), None)
    return lab.result("measure", points=points, changes=changes, gates=gates, cause=cause, as_of=as_of)


def _gate(point: Point, metric: str, limit: int) -> Gate:
    """A run that did not fit the card passes no limit."""
    value = point.metrics.get(metric) if point.used_device else None
    return Gate(
        metric=metric, limit=limit, bytes=value, passed=point.status == "ok" and value is not None and value <= limit
    )


def _compare(lab: Lab, trials: list[Trial | None], runs: list[list[Point]], metrics: Sequence[str]) -> list[Change]:
    """Two variants are a range of two candidates, and get the same repetition."""
    before, after = trials
    if before is None or after is None:
        return []
    threshold, pair = lab.options.threshold, (before, after)
    while indices := search.next_steps(2, dict(enumerate(map(reading_of, runs))), metrics, threshold):
        again = lab.measure([replace(pair[index], sample=len(runs[index])) for index in indices])
        for index, point in zip(indices, again, strict=True):
            runs[index].append(point)
    readings = dict(enumerate(map(reading_of, runs)))
    verdict = search.findings(2, readings, metrics, threshold, labels=[before.label, after.label])
    if not verdict.steps:
        said = f"No change in {' or '.join(metrics)}" if verdict.outcome == "unchanged" else "No verdict"
        why = f": {verdict.reason}" if verdict.reason else ""
        lab.note(Note(verdict.outcome, f"{said} between {before.label} and {after.label}{why}."))
    changes = [
        Change(
            repro=after.workload.name,
            package="",
            metric=step.metric,
            direction=step.direction,
            before=before.label,
            after=after.label,
            before_bytes=step.before_bytes,
            after_bytes=step.after_bytes,
            kind="variant",
            lower_bound=step.lower_bound,
            confirmed=step.confirmed,
        )
        for step in verdict.steps
    ]
    for change in changes if lab.options.explain else []:
        from ..explain import explain_change

        change.cause = explain_change(lab, change, before, after)
    return changes
