"""Why two sides of a change differ, from a recording of each."""

from __future__ import annotations

from contextlib import suppress

from msgspec.structs import replace

from ..experiment.experiment import Experiment
from ..experiment.trial import Trial, recorder_settings
from ..explain import advice, attention, causes, clues, defaults, ranking, record
from ..explain.blame import Blame
from ..explain.causes import Leads
from ..explain.pair import Pair
from ..explain.patches.sources import Sources
from ..guest.protocol import RecorderSettings
from ..results.cause import Cause
from ..results.result import Change, Measurement, moves_between
from ..support.errors import Error
from .graphs import add_graphs
from .operator_runs import watch_operators
from .recorded_runs import NoRecording, RecordedRun, cleanup_advice, explain, least_leak, record_all, side_of
from .settings import undoing


def record_cold(experiment: Experiment, trial: Trial) -> Measurement:
    """Make now, from a cold start, the recording that would explain a change in one of the repro's own metrics."""
    return experiment.record(trial, recorder_settings(trial.workload), cold=True).measurement


def explain_change(experiment: Experiment, change: Change, before: Trial, after: Trial, trace: bool = False) -> Cause:
    """Never raises for a recording that fails: the cause then says so.

    With ``trace``, each side runs once more if the recordings leave the first suspect in doubt.
    """
    trials = [before, after]
    larger = int(change.direction == "regression")

    def compute(runs: list[RecordedRun]) -> Cause:
        sides = [run.side(change.metric) for run in runs]
        differing = _differing(change, trials)
        in_torch = "torch" in differing and (change.package == "torch") != (change.attribution == "others")
        size = abs(change.after_bytes - change.before_bytes)
        if in_torch or attention.matters(change.metric, size, sides[larger], sides[1 - larger]):
            watch_operators(experiment, trials, sides)
        leads = Leads(change, sides[0], sides[1], differing, _own(change, trials))
        cause = causes.of_change(change, leads, least_leak(experiment))
        add_graphs(experiment, cause, change, leads, trials)
        blame, doubts = None, list[str]()
        if cause.found and change.kind != "variant":
            blame = Blame(change, Pair(leads, [Sources(side) for side in sides]))
            if trace and not ranking.first_is_sure(blame):
                with suppress(NoRecording, Error, OSError):
                    blame = _traced(experiment, change, leads, trials)
            cause.hunks, doubts = ranking.suspects(blame)
        cause.advice += cleanup_advice(experiment, trials[larger], sides[larger], change.metric, cause)
        if change.direction == "regression":
            changed = defaults.changed(sides[0], sides[1], leads.tested, cause)
            for setting in undoing(experiment, change, trials, sides[1], changed):
                cause.advice.append(setting)
                if blame and setting.measured:
                    blame.follow(clues.of_switch(blame.pair, setting.setting))
                    cause.hunks, doubts = ranking.suspects(blame)
        cause.notes += doubts
        return cause

    about = replace(change, cause=None, confirmed=False, untested=[], control=None, commit=None, within=None)
    cause = explain(experiment, trials, [change.metric], (about, trace), compute)
    better = trials[1 - larger].candidate
    if not (better and better.name):  # Nobody pins a branch of their own checkout.
        cause.advice.insert(0, advice.version(change, better, trials[1 - larger].workload.args))
    cause.advice.sort(key=lambda each: not each.setting)
    return cause


def traced_blame(experiment: Experiment, change: Change, before: Trial, after: Trial) -> Blame:
    """For a proof, which can do without the recordings but not without the traces. Raises ``NoRecording``."""
    trials, sides = [before, after], []
    for trial, recording in zip(trials, record_all(experiment, trials, [change.metric]), strict=True):
        try:
            sides.append(RecordedRun(trial, recording).side(change.metric))
        except NoRecording:
            sides.append(side_of(trial, recording, record.Record({}, [], [])))
    leads = Leads(change, sides[0], sides[1], _differing(change, trials), _own(change, trials))
    causes.of_change(change, leads, least_leak(experiment))
    return _traced(experiment, change, leads, trials)


def _traced(experiment: Experiment, change: Change, leads: Leads, trials: list[Trial]) -> Blame:
    settings = RecorderSettings(lines_of=sorted(leads.blamed))
    runs = list(
        zip(leads.sides, experiment.each(lambda trial: experiment.record(trial, settings), trials), strict=True)
    )
    for side, run in runs:
        if not run.measurement.ran:  # Its later lines would seem never to run.
            raise NoRecording(
                f"the traced run of {side.label} did not finish: {run.measurement.reason or run.measurement.status}"
            )
    return Blame(change, Pair(leads, [Sources(side, run.folder) for side, run in runs]))


def _own(change: Change, trials: list[Trial]) -> set[str]:
    sources = [source for trial in trials if trial.workload.per_commit for source in trial.lock.sources]
    return {change.package, *(source.package for source in sources if source.part_of == change.package)}


def _differing(change: Change, trials: list[Trial]) -> set[str]:
    return {*moves_between(*(each.environment.versions for each in trials)), change.package} - {""}
