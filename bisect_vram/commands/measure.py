"""``measure``: repros in one environment each, held against limits and against each other."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from ..envs.lock import Environment
from ..experiment.experiment import Experiment
from ..experiment.repros import load_repro
from ..experiment.trial import Trial, own_cause_settings
from ..investigate.cause import find_causes_of
from ..investigate.confirm import Runs, confirm, note_widened, other_metrics
from ..results.cause import Cause
from ..results.options import Options
from ..results.result import Change, Gate, Note, Point
from ..results.tests import KINDS, Test, real, test_of
from ..support.errors import InputError, TransientError, Unresolvable
from ..support.progress import Progress
from ..support.sizes import format_size
from ..workloads.workload import COMMAND, Workload
from .finish import Answer, flags, measuring_command
from .limits import gates_of_tests
from .start import Repro, names_of, own_environment, package_of_repo, with_repo_for


@measuring_command
def measure(
    repro: Repro | Sequence[Repro] = (),
    *,
    command: str | None = None,
    env: str | os.PathLike[str] | None = None,
    limits: Mapping[str, int] | None = None,
    metrics: Sequence[str] = (),
    args: Sequence[str] = (),
    options: Options | None = None,
    progress: Progress | None = None,
) -> Answer:
    """Measure a repro once. Given several, such as two variants, compare the others with the first on ``metrics``."""
    options, names, limits = options or Options(), names_of(repro, command), limits or {}
    if not names:
        raise InputError("There is nothing to measure.", "Name a script, or a repro from `bisect-vram repros`.")
    loaded = [load_repro(name, options, args, metrics, list(limits)) for name in names]
    with Experiment(with_repo_for(options, package_of_repo(options, loaded)), progress) as experiment:
        environment = own_environment(experiment, env, loaded)

        # One at a time, so that their output does not mix.
        explained = options.explain and len(loaded) == 1
        first, *others = [_run(experiment, each, environment, bool(limits), explained) for each in loaded]
        changes = [change for other in others for change in _compare(experiment, first, other)]
        points = [runs.point for runs in (first, *others)]
        cause = None
        if explained and first.trial and points[0].used_device:
            cause = _cause(experiment, first.trial, points[0])
        gates = [_gate(point, metric, limit) for point in points for metric, limit in limits.items()]
        gates += [gate for point in points for gate in gates_of_tests(point)]
        as_of = next((runs.trial.lock.as_of for runs in (first, *others) if runs.trial and not env), None)
        result = experiment.result(
            "measure", loaded, points=points, changes=changes, gates=gates, cause=cause, as_of=as_of
        )

        words = [
            "measure",
            *(word for name in names for word in (name.split(" ", 1) if name.startswith(("-m ", COMMAND)) else [name])),
        ]
        words += flags("--env", [os.fspath(env)] if env else []) + flags("--metric", metrics)
        words += flags("--max", [f"{metric}={limit}" for metric, limit in limits.items()])
        return Answer(experiment, result, words, options, args)


def _run(
    experiment: Experiment, workload: Workload, environment: Environment | None, gated: bool, explained: bool
) -> Runs:
    """A gate that cannot run says why in its report."""
    # The recorder empties the cache when the script ends, which would change a repeat in that process.
    recorded = own_cause_settings(workload) if explained and workload.repeat == 1 and not workload.is_suite else None
    try:
        trial = Trial(
            workload, environment or experiment.resolve(workload), workload.name, alone=True, recorded=recorded
        )
        trial, point = experiment.measure_mending(trial, echo=True)
    except (Unresolvable, TransientError) as error:
        if not (gated or isinstance(error, Unresolvable)):
            raise
        return Runs(None, [experiment.unresolved(workload, workload.name, error)])
    return Runs(trial, [point])


def _cause(experiment: Experiment, trial: Trial, point: Point) -> Cause | None:
    """Of a suite, the test that leaves most behind is explained, or else the largest."""
    from ..investigate.run_cause import explain_point
    from ..investigate.suites import only

    trial = replace(trial, recorded=own_cause_settings(trial.workload))
    if point.status != "ok" or len(real(point.tests)) < 2:
        return explain_point(experiment, trial, point)

    def weight(test: Test) -> tuple[int, int]:
        peak, left = (point.metrics.get(f"{kind}@{test.id}", 0) for kind in KINDS)
        return left * (left >= experiment.threshold.bytes), peak

    name = max(point.tests, key=weight).id
    trial = replace(trial, workload=only(trial.workload, point, [name]), label=name)
    if cause := explain_point(experiment, trial, experiment.measure([trial])[0]):
        cause.summary = f"{cause.summary} That is in {name}."
    return cause


def _gate(point: Point, metric: str, limit: int) -> Gate:
    """A run that did not fit the card passes no limit, nor does one of which a thread, a process or a test failed."""
    value = point.figures.get(metric) if point.used_device else None
    undone = (point.work and point.work.crashes) or (not test_of(metric) and any(t.is_broken for t in point.tests))
    if point.status == "ok" and undone and value is not None and value <= limit:
        value = None
    return Gate(
        metric=metric, limit=limit, bytes=value, passed=point.status == "ok" and value is not None and value <= limit
    )


def _unchanged(first: Runs, other: Runs, metrics: Sequence[str]) -> str:
    gaps = {metric: abs(other.reading.value(metric) - first.reading.value(metric)) for metric in metrics}
    small = " and ".join(f"{format_size(gap)} in {metric}" for metric, gap in gaps.items() if gap)
    return f"A difference of {small}, under the threshold," if small else f"No change in {' or '.join(metrics)}"


def _compare(experiment: Experiment, first: Runs, other: Runs) -> list[Change]:
    before, after = first.trial, other.trial
    if before is None or after is None:
        return []
    metrics = before.workload.metrics
    verdict = confirm(experiment, first, other, metrics, for_a_cause=True)
    if verdict.outcome == "unchanged":
        others = other_metrics(experiment, before.workload, {0: first.reading, 1: other.reading})
        if others and (wider := confirm(experiment, first, other, others)).steps:
            verdict = wider
            note_widened(experiment, before.workload, [step.metric for step in wider.steps])
    if not verdict.steps:
        said = _unchanged(first, other, metrics) if verdict.outcome == "unchanged" else "No verdict"
        why = f": {verdict.reason}" if verdict.reason else ""
        experiment.note(Note(verdict.outcome, f"{said} between {before.label} and {after.label}{why}."))
    changes = [step.change(after.workload.name, "", [before.label, after.label]) for step in verdict.steps]
    for change in changes:
        change.kind = "variant"
    find_causes_of(experiment, [(change, before, after) for change in changes])
    return changes
