"""Asks the experiment for recording runs, and caches the cause found in them beside the recordings."""

from __future__ import annotations

import re
from collections.abc import Callable
from pathlib import Path

from ..experiment.experiment import Experiment
from ..experiment.runs import Recording
from ..experiment.trial import Trial, recorder_settings
from ..explain import advice, causes, record, snapshots
from ..explain.side import Side
from ..results.cause import Advice, Cause
from ..results.labels import short
from ..results.metrics import AT_END
from ..support import cache
from ..support.errors import Error

_VIEWER = "viewer.pickle"


class NoRecording(Exception):
    """The message completes "No cause is given, because"."""


def least_leak(experiment: Experiment) -> int:
    return max(1, experiment.threshold.of("per_step").bytes)


def record_all(experiment: Experiment, trials: list[Trial], metrics: list[str]) -> list[Recording]:
    settings = trials[0].recorded or recorder_settings(trials[0].workload, metrics)
    return experiment.each(lambda trial: experiment.record(trial, settings), trials)


def explain(
    experiment: Experiment,
    trials: list[Trial],
    metrics: list[str],
    about: object,
    compute: Callable[[list[RecordedRun]], Cause],
) -> Cause:
    try:
        recordings = record_all(experiment, trials, metrics)
        made = [(path.name, path.stat().st_mtime_ns) for each in recordings for path in record.files(each.folder)]
        own_code = cache.digest_files(Path(causes.__file__).parent), cache.digest_files(Path(__file__).parent)
        key = cache.digest(own_code, about, made, [_label(trial) for trial in trials], experiment.threshold)
        saved = recordings[-1].folder / f"cause-{key}"
        cause = cache.load(saved, Cause)
        if cause is None:
            runs = [RecordedRun(*pair) for pair in zip(trials, recordings, strict=True)]
            cause = compute(runs)
            problems = dict.fromkeys(text for run in runs for each in run.records.values() for text in each.problems)
            cause.notes += [f"Part of a trace failed ({problem})." for problem in problems]
            cache.store(saved, cause)
        if experiment.options.out is not None and not experiment.options.redact_source:
            copies = (_name_snapshot(experiment, *pair) for pair in zip(trials, recordings, strict=True))
            cause.snapshots = list(filter(None, copies))
    except NoRecording as error:
        reason = str(error)
    except (Error, OSError) as error:
        reason = f"a traced run could not be made ({error})"
    except Exception as error:  # The verdict stands without a cause, and must not be lost to a fault in finding one.
        reason = f"reading the traces failed ({type(error).__name__}: {error})"
    else:
        return cause
    return Cause(summary=f"No cause is given, because {reason}.", found=False)


def _label(trial: Trial) -> str:
    if trial.candidate and trial.candidate.commit:
        return short(trial.candidate.name or trial.candidate.tag or trial.label)
    return trial.label


def side_of(trial: Trial, recording: Recording, found: record.Record) -> Side:
    folders = [folder for folder in (recording.tree, Path(trial.workload.folder)) if folder]
    return Side(_label(trial), found, recording.environment.site_packages, folders)


class RecordedRun:
    """A recording run, with a record for each of its ranks and workers."""

    def __init__(self, trial: Trial, recording: Recording) -> None:
        self._trial, self._recording = trial, recording
        outcome, self.records = recording.measurement, record.read_all(recording.folder)
        if not outcome.ran or not self.records:
            how = f"did not finish: {(outcome.reason or outcome.status)[:300]}"
            raise NoRecording(f"the traced run of {_label(trial)} {'left no trace' if outcome.status == 'ok' else how}")
        if outcome.status != "oom":  # Then the requests that failed were cuDNN's trials.
            for each in self.records.values():
                each.oom = None
                each.moments.pop("oom", None)

    def side(self, metric: str) -> Side:
        """The process that ran out of memory, or else the one with the most of a metric."""
        trial, recording, records = self._trial, self._recording, self.records
        path = max(records, key=lambda path: (records[path].oom is not None, records[path].figure(metric)))
        if not records[path].moments.get("peak", record.Moment()).groups and records[path].problems:
            raise NoRecording(f"the allocator's history could not be recorded ({records[path].problems[0]})")
        side = side_of(trial, recording, records[path])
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


def cleanup_advice(experiment: Experiment, trial: Trial, side: Side, metric: str, cause: Cause) -> list[Advice]:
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
