"""Asks the experiment for recording runs, and caches the cause found in them beside the recordings."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from pathlib import Path

from msgspec.structs import replace

from ..experiment.experiment import Experiment
from ..experiment.runs import Recording
from ..experiment.trial import Trial, recorder_settings
from ..explain import advice, causes, operators, record, snapshots
from ..explain.causes import Leads
from ..explain.side import Side
from ..results.cause import Advice, Cause
from ..results.labels import short
from ..results.metrics import AT_END, LEFT_BEHIND
from ..results.result import Change, Measurement, Point, moves_between
from ..support import cache
from ..support.errors import Error

_VIEWER = "viewer.pickle"


class _NoRecording(Exception):
    """The message completes "No cause is given, because"."""


def explain_change(experiment: Experiment, change: Change, before: Trial, after: Trial) -> Cause:
    """Never raises for a recording that fails: the cause then says so."""
    trials = [before, after]
    larger = int(change.direction == "regression")

    def compute(runs: list[_Run]) -> Cause:
        sides = [run.side(change.metric) for run in runs]
        differing = _differing(change, trials)
        if "torch" in differing and (change.package == "torch") != (change.attribution == "others"):
            for side, trial in zip(sides, trials, strict=True):
                side.returned = operators.read(experiment.record(trial, {"operators": True}).folder)
        leads = Leads(change, sides[0], sides[1], differing, _own(change, trials))
        cause = causes.of_change(change, leads, _least_leak(experiment))
        if cause.found:
            causes.add_suspect_lines(cause, change, leads)
        cause.advice = _cleanup(experiment, trials[larger], sides[larger], change.metric, cause)
        return cause

    about = replace(change, cause=None, confirmed=False, untested=[], control=None, commit=None, within=None)
    cause = _explain(experiment, trials, [change.metric], about, compute)
    better = trials[1 - larger].candidate
    if not (better and better.name):  # Nobody pins a branch of their own checkout.
        cause.advice.insert(0, advice.version(change, better))
    return cause


def leads_of(experiment: Experiment, change: Change, before: Trial, after: Trial) -> Leads:
    """What the recordings of a change point to. If they failed, that is nothing."""
    trials, sides = [before, after], []
    for trial, recording in zip(trials, _record(experiment, trials, [change.metric]), strict=True):
        try:
            sides.append(_Run(trial, recording).side(change.metric))
        except _NoRecording:
            sides.append(_side(trial, recording, record.Record({}, [], [])))
    leads = Leads(change, sides[0], sides[1], _differing(change, trials), _own(change, trials))
    causes.of_change(change, leads, _least_leak(experiment))
    return leads


def _own(change: Change, trials: list[Trial]) -> set[str]:
    sources = [source for trial in trials if trial.workload.per_commit for source in trial.lock.sources]
    return {change.package, *(source.package for source in sources if source.part_of == change.package)}


def _differing(change: Change, trials: list[Trial]) -> set[str]:
    return {*moves_between(*(each.environment.versions for each in trials)), change.package} - {""}


def explain_point(experiment: Experiment, trial: Trial, point: Point) -> Cause | None:
    """What a run's peak is made of, and what holds its memory if it ran out, leaked or has it at a judged mark."""
    if not point.ran:
        return None
    metrics = _worth_explaining(point, trial.workload.metrics, experiment.threshold.bytes)
    main = max(metrics, key=metrics.__getitem__)
    leaks = point.metrics.get("per_step", 0) >= _least_leak(experiment)

    def compute(runs: list[_Run]) -> Cause:
        side = runs[0].side(main)
        cause = causes.of_point(side, metrics)
        cause.advice = _cleanup(experiment, trial, side, "uncollected" if "uncollected" in metrics else main, cause)
        if leaks:
            cause = causes.with_leak(cause, runs[0].side("per_step"))
        cause.split = causes.peak_split(runs[0].side("peak"), point.metrics.get("peak", 0))
        return cause

    return _explain(experiment, [trial], list(metrics), (metrics, leaks), compute)


def _least_leak(experiment: Experiment) -> int:
    return max(1, experiment.threshold.of("per_step").bytes)


def _worth_explaining(point: Point, judged: Sequence[str], least: int) -> dict[str, int]:
    if point.status == "oom":
        return {"oom": 0}
    large = {metric: size for metric, size in point.metrics.items() if size >= max(least, 1)}
    at_marks = [metric for metric in judged if "@" in metric and metric in large]
    left = {metric: large[metric] for metric in LEFT_BEHIND if metric in large}
    if at_marks and not any(metric in judged for metric in left):
        return {at_marks[0]: large[at_marks[0]]}
    return left or {"peak": point.metrics.get("peak", 0)}


def record_cold(experiment: Experiment, trial: Trial) -> Measurement:
    """Make now, from a cold start, the recording that would explain a change in one of the repro's own metrics."""
    return experiment.record(trial, recorder_settings(trial.workload), cold=True).measurement


def _record(experiment: Experiment, trials: list[Trial], metrics: list[str]) -> list[Recording]:
    settings = trials[0].recorded or recorder_settings(trials[0].workload, metrics)
    return experiment.each(lambda trial: experiment.record(trial, settings), trials)


def _explain(
    experiment: Experiment,
    trials: list[Trial],
    metrics: list[str],
    about: object,
    compute: Callable[[list[_Run]], Cause],
) -> Cause:
    try:
        recordings = _record(experiment, trials, metrics)
        made = [(path.name, path.stat().st_mtime_ns) for each in recordings for path in record.files(each.folder)]
        own_code = cache.digest_files(Path(causes.__file__).parent), Path(__file__).read_bytes()
        key = cache.digest(own_code, about, made, [_label(trial) for trial in trials], experiment.threshold)
        saved = recordings[-1].folder / f"cause-{key}"
        cause = cache.load(saved, Cause)
        if cause is None:
            runs = [_Run(*pair) for pair in zip(trials, recordings, strict=True)]
            cause = compute(runs)
            problems = dict.fromkeys(text for run in runs for each in run.records.values() for text in each.problems)
            cause.notes += [f"Part of a recording failed ({problem})." for problem in problems]
            cache.store(saved, cause)
        if experiment.options.redact_source:
            cause.hunks = []
        elif experiment.options.out is not None:
            copies = (_name_snapshot(experiment, *pair) for pair in zip(trials, recordings, strict=True))
            cause.snapshots = list(filter(None, copies))
    except _NoRecording as error:
        reason = str(error)
    except (Error, OSError) as error:
        reason = f"a recording could not be made ({error})"
    except Exception as error:  # The verdict stands without a cause, and must not be lost to a fault in finding one.
        reason = f"reading the recordings failed ({type(error).__name__}: {error})"
    else:
        return cause
    return Cause(summary=f"No cause is given, because {reason}.", found=False)


def _label(trial: Trial) -> str:
    if trial.candidate and trial.candidate.commit:
        return short(trial.candidate.name or trial.candidate.tag or trial.label)
    return trial.label


def _side(trial: Trial, recording: Recording, found: record.Record) -> Side:
    folders = [folder for folder in (recording.tree, Path(trial.workload.folder)) if folder]
    return Side(_label(trial), found, recording.environment.site_packages, folders)


class _Run:
    """A recording run, with a record for each of its ranks and workers."""

    def __init__(self, trial: Trial, recording: Recording) -> None:
        self._trial, self._recording = trial, recording
        outcome, self.records = recording.measurement, record.read_all(recording.folder)
        if not outcome.ran or not self.records:
            how = f"ended with {(outcome.reason or outcome.status)[:300]}"
            raise _NoRecording(
                f"the recording run of {_label(trial)} {'recorded nothing' if outcome.status == 'ok' else how}"
            )
        if outcome.status != "oom":  # Then the requests that failed were cuDNN's trials.
            for each in self.records.values():
                each.oom = None
                each.moments.pop("oom", None)

    def side(self, metric: str) -> Side:
        """The process that ran out of memory, or else the one with the most of a metric."""
        trial, recording, records = self._trial, self._recording, self.records
        path = max(records, key=lambda path: (records[path].oom is not None, records[path].figure(metric)))
        if not records[path].moments.get("peak", record.Moment()).groups and records[path].problems:
            raise _NoRecording(f"the allocator's history could not be recorded ({records[path].problems[0]})")
        side = _side(trial, recording, records[path])
        side.per_step = recording.measurement.metrics.get("per_step", 0)
        viewer = recording.folder / _VIEWER
        if not viewer.exists() and (data := snapshots.for_viewer(record.snapshot_beside(path), side)):
            cache.write_atomically(viewer, data)
        return side


def _name_snapshot(experiment: Experiment, trial: Trial, recording: Recording) -> str | None:
    """Its name in the output folder. Like a log, it is copied there when the result is saved."""
    if not (recording.folder / _VIEWER).exists():
        return None
    title = "-".join(dict.fromkeys([trial.workload.name[-40:], _label(trial)[-40:]]))
    stem = re.sub(r"[^\w.-]+", "_", title, flags=re.ASCII).lstrip("._-")
    name = f"snapshots/{stem}-{recording.folder.parent.name[:6]}.pickle"
    experiment.logs[name] = recording.folder / _VIEWER
    return name


def _cleanup(experiment: Experiment, trial: Trial, side: Side, metric: str, cause: Cause) -> list[Advice]:
    """Advise ``gc.collect()`` and ``empty_cache()`` where a run has shown them to help."""
    least, mark = max(1, experiment.threshold.bytes), metric.partition("@")[2]
    if metric == "uncollected":
        return advice.cleanup(side.record.remedies.get(""), "", least)
    in_cycles = sum(holder.bytes - holder.other_bytes for holder in cause.holders if holder.cycle)
    returnable = sum(segment.cached for segment in cause.segments if not segment.pinned_by)
    if not mark or metric == AT_END or max(in_cycles, returnable) < least:
        return []
    # Freeing memory at the mark changes every later figure, so trying it takes a run of its own.
    records = record.read_all(experiment.record(trial, {"remedy_at": mark}).folder).values()
    remedies = [each.remedies[mark] for each in records if mark in each.remedies]
    return advice.cleanup(max(remedies, key=lambda remedy: remedy.returned, default=None), mark, least)
