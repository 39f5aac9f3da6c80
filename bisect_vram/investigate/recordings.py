"""Why two sides of a change differ, from a recording of each."""

from __future__ import annotations

from msgspec.structs import replace

from ..experiment.experiment import Experiment
from ..experiment.trial import Trial, recorder_settings
from ..explain import advice, causes, operators, record
from ..explain.causes import Leads
from ..results.cause import Cause
from ..results.result import Change, Measurement, moves_between
from .recorded_runs import NoRecording, RecordedRun, cleanup_advice, explain, least_leak, record_all, side_of
from .run_cause import explain_point as explain_point


def record_cold(experiment: Experiment, trial: Trial) -> Measurement:
    """Make now, from a cold start, the recording that would explain a change in one of the repro's own metrics."""
    return experiment.record(trial, recorder_settings(trial.workload), cold=True).measurement


def explain_change(experiment: Experiment, change: Change, before: Trial, after: Trial) -> Cause:
    """Never raises for a recording that fails: the cause then says so."""
    trials = [before, after]
    larger = int(change.direction == "regression")

    def compute(runs: list[RecordedRun]) -> Cause:
        sides = [run.side(change.metric) for run in runs]
        differing = _differing(change, trials)
        if "torch" in differing and (change.package == "torch") != (change.attribution == "others"):
            for side, trial in zip(sides, trials, strict=True):
                side.returned = operators.read(experiment.record(trial, {"operators": True}).folder)
        leads = Leads(change, sides[0], sides[1], differing, _own(change, trials))
        cause = causes.of_change(change, leads, least_leak(experiment))
        if cause.found:
            causes.add_suspect_lines(cause, change, leads)
        cause.advice = cleanup_advice(experiment, trials[larger], sides[larger], change.metric, cause)
        return cause

    about = replace(change, cause=None, confirmed=False, untested=[], control=None, commit=None, within=None)
    cause = explain(experiment, trials, [change.metric], about, compute)
    better = trials[1 - larger].candidate
    if not (better and better.name):  # Nobody pins a branch of their own checkout.
        cause.advice.insert(0, advice.version(change, better))
    return cause


def leads_of(experiment: Experiment, change: Change, before: Trial, after: Trial) -> Leads:
    """What the recordings of a change point to. If they failed, that is nothing."""
    trials, sides = [before, after], []
    for trial, recording in zip(trials, record_all(experiment, trials, [change.metric]), strict=True):
        try:
            sides.append(RecordedRun(trial, recording).side(change.metric))
        except NoRecording:
            sides.append(side_of(trial, recording, record.Record({}, [], [])))
    leads = Leads(change, sides[0], sides[1], _differing(change, trials), _own(change, trials))
    causes.of_change(change, leads, least_leak(experiment))
    return leads


def _own(change: Change, trials: list[Trial]) -> set[str]:
    sources = [source for trial in trials if trial.workload.per_commit for source in trial.lock.sources]
    return {change.package, *(source.package for source in sources if source.part_of == change.package)}


def _differing(change: Change, trials: list[Trial]) -> set[str]:
    return {*moves_between(*(each.environment.versions for each in trials)), change.package} - {""}
