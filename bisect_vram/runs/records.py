"""From what the probes wrote to one measurement."""

from __future__ import annotations

import zlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal

import msgspec

from ..guest.protocol import NOTES_FILE, PROBE_FILE, STOPPED_FILE, UNFINISHED_FILE, WORKER_FILE, NoteLine
from ..results.metrics import AT_END
from ..results.result import Mark, Measurement, Note, Status
from ..results.work import Function, Phase, Statement, Survived, Swallowed, Work
from ..support.sizes import MIB
from . import each_test, fates, incidents

_NOT_CACHED = Note("transient", "This may not happen again, so it is not cached.")
_SEEDED = Note("seeded", "Python's, numpy's and torch's generators start from the same seeds in every run.")
_CAUGHT = {
    "script": "The script caught {}",
    "library": "A library or the script caught {}",
    "thread": "A thread ended with {}",
    "future": "A task of a pool ended with {}",
    "process": "A child process ended with {}",
}
_MOST_ERROR_NOTES = 3
_IMPORT_ERRORS = ("ImportError", "ModuleNotFoundError")
_OF_LAUNCHERS = ("ChildFailedError", "CalledProcessError", "ProcessExitedException")
_END_METRICS = ("residual", "uncollected", "growth")


class _Record(msgspec.Struct):
    script: bool
    rank: int
    metrics: dict[str, int]
    timeline: list[tuple[float, int, int]]
    marks: list[tuple[str, float, int, int]]
    by_step: list[tuple[int, Phase, int, int]]
    steps: int
    functions: dict[str, dict[str, tuple[int, int, str]]]  # see ``guest.probe.lines.report``
    gradients: int
    optimizer_state: int
    unseeded: list[str]
    seeds: list[int]
    not_imported: list[str]
    status: Status | None = None
    reason: str | None = None
    early: str | None = None
    transient: bool = True  # of a failure: it is not known to come from the code
    failed_in: Literal["import", "library", "script"] | None = None
    error: str = ""
    raised_at: str = ""
    missing_module: str | None = None
    pid: int = 0
    workspace: int = 0
    paged: int = 0
    tests: list[str] = []
    timing: list[str] = []
    steady: list[str] = []
    swallowed: list[Swallowed] = []
    allocated: int = 0
    stopped: bool = False
    began: float = 0.0
    ended: float = 0.0
    refusal: str | None = None  # of a Python that is not the environment's: why its failure is no result
    refused: bool = False  # it went on to import torch


def transient(status: Status, reason: str, disturbed: bool = False) -> Measurement:
    """An outcome that says more about the machine or the network than about the script."""
    return Measurement(status=status, reason=reason, cacheable=False, disturbed=disturbed, notes=[_NOT_CACHED])


def read(
    folder: Path, processes: int, exit_code: int, last_line: str | None = None, native: Sequence[incidents.Entry] = ()
) -> Measurement:
    """``last_line`` is given for a command, and is the last that it wrote to standard error.

    ``native`` is what the preloaded library saw of the processes.
    """
    records = []
    paths = [path for name in (PROBE_FILE, WORKER_FILE) for path in folder.glob(name.format("*"))]
    for path in sorted(paths, key=lambda path: path.stat().st_mtime_ns):
        try:
            records.append(msgspec.json.decode(path.read_bytes(), type=_Record))
        except msgspec.DecodeError:
            return transient("failed", "the figures of one of its processes could not be read", disturbed=True)
        records[-1].pid = int(path.stem.rpartition("-")[2])
    scripts = [record for record in records if record.script]
    users = sorted((record for record in records if record.metrics["peak"]), key=lambda record: record.rank)
    entries = incidents.read(folder)
    errors = incidents.survived(entries)
    if last_line is None:
        measurement = _outcome(scripts, processes, exit_code)
    else:
        measurement = _command_outcome(folder, records, processes, exit_code, last_line)
        errors += [Survived(within="process", error=each.reason or "") for each in scripts if each.status == "failed"]
        scripts = scripts[-1:]  # Launchers are not ranks.
    tests, of_tests = each_test.read(folder)
    if measurement.status == "ok" and any(test.outcome == "oom" for test in tests):
        errors = [error for error in errors if not error.out_of_memory]  # That is told of the test, and voids no other.
        entries = [entry for entry in entries if not entry.shortage]
    if errors and errors[0].out_of_memory and measurement.status != "oom" and records:
        measurement = Measurement(status="oom", lower_bound=True, reason=_told(errors[0]))
    if measurement.ran:
        _add_figures(measurement, users or scripts or records)
        measurement.metrics |= of_tests
        measurement.not_imported = sorted(set.intersection(*(set(record.not_imported) for record in records)))
        if shortages := [entry.shortage for entry in entries if entry.shortage]:
            worst = measurement.out_of_memory = max(shortages, key=lambda each: each.in_use + each.asked)
            measurement.needed = worst.in_use + worst.asked
        measurement.work = _work(records, errors)
        # Trying an import is how a script asks what is installed.
        notable = [error for error in errors if error.within != "script" or not error.kind.endswith(_IMPORT_ERRORS)]
        for error in notable[:_MOST_ERROR_NOTES]:
            kind = "caught-oom" if error.out_of_memory else "survived"
            measurement.notes.append(Note(kind, f"The run went on after an error. {_told(error)}."))
        measurement.notes.append(_SEEDED)
        if incidents.may_go_otherwise(entries):
            measurement.cacheable = False
            measurement.notes.append(_NOT_CACHED)
    measurement.tests = tests
    measurement.used_device = bool(users) or measurement.status == "oom"
    entries += native
    measured = {record.pid for record in records if record.script}
    loss = fates.killed(entries, measured)
    if loss is None and measurement.status == "ok":
        loss = fates.unfinished(entries, measured, stopped=any(folder.glob(STOPPED_FILE.format("*"))))
    return _after_loss(measurement, loss) if loss else measurement


def _after_loss(measurement: Measurement, loss: fates.Loss) -> Measurement:
    """Out of memory stands, since more work would not have fitted either. No other figure does."""
    if measurement.status == "oom":
        measurement.cacheable = False
        return measurement
    failure = transient("failed", loss.reason, loss.disturbed)
    # A rank's error may be the cause of another's crash, or its effect. A launcher's error only repeats them.
    if measurement.failed_in and measurement.error not in _OF_LAUNCHERS:
        failure.reason = f"{loss.reason}; {measurement.reason}"
    failure.work, failure.used_device = measurement.work, measurement.used_device
    failure.notes += [note for note in measurement.notes if note.kind == "survived"]
    return failure


def _told(error: Survived) -> str:
    sentence = _CAUGHT[error.within] if error.kind.isidentifier() else "{}"
    text = sentence.format(error.error.rstrip(".")) + (f" (at {error.place})" if error.place else "")
    return text[0].upper() + text[1:]


def _work(records: list[_Record], errors: list[Survived]) -> Work:
    seeds = sorted({seed for record in records if record.script for seed in record.seeds})
    return Work(
        tests=sorted({test for record in records for test in record.tests}),
        steps=max(record.steps for record in records),
        errors=errors,
        functions=_functions(records),
        gradients=max(record.gradients for record in records),
        optimizer_state=max(record.optimizer_state for record in records),
        unseeded=sorted({place for record in records for place in record.unseeded}),
        seeds=f"{zlib.crc32(repr(seeds).encode()):08x}" if seeds else "",
        timing=sorted({place for record in records for place in record.timing}),
        steady=sorted(set.intersection(*[set(record.steady) for record in records if record.timing] or [set()])),
        swallowed=sorted({error for record in records for error in record.swallowed}, key=repr),
        allocated=sum(record.allocated for record in records),
        stopped=any(record.stopped for record in records),
    )


def _functions(records: list[_Record]) -> list[Function]:
    """Over several processes, a statement did the most that it did in any."""
    merged: dict[str, dict[str, tuple[int, int, str]]] = {}
    for record in records:
        for name, statements in record.functions.items():
            known = merged.setdefault(name, {})
            for label, (runs, size, error) in statements.items():
                before = known.get(label, (0, 0, ""))
                known[label] = (max(runs, before[0]), max(size, before[1]), max(error, before[2]))
    functions = []
    for name, statements in sorted(merged.items()):
        file, text, line = name.rsplit("#", 2)
        words = [
            Statement(runs, "much" if size * max(runs, 1) >= MIB else "little" if size else "", error).written(label)
            for label, (runs, size, error) in statements.items()
        ]
        functions.append(Function(file=file, text=text, line=int(line), statements=" ".join(words)))
    return functions


def _outcome(scripts: list[_Record], processes: int, exit_code: int) -> Measurement:
    """One rank's failure brings the others down, so running out of memory counts first, and then the earliest."""
    for status in ("oom", "failed"):
        for record in scripts:
            if record.status == status:
                return Measurement(
                    status=record.status,
                    reason=f"rank {record.rank}: {record.reason}" if processes > 1 else record.reason,
                    failed_in=record.failed_in,
                    error=record.error,
                    raised_at=record.raised_at,
                    missing_module=record.missing_module,
                    lower_bound=status == "oom",
                    cacheable=not record.transient,
                    notes=[_NOT_CACHED] if record.transient else [],
                )
    if len(scripts) >= processes:
        return Measurement(status="ok")
    return _ended_with(exit_code, "the process", " before it could be measured")


def _ended_with(exit_code: int, who: str, more: str) -> Measurement:
    """The supervisor, like a shell, gives 128 + N for signal N."""
    if 128 < exit_code < 160:
        loss = fates.of_signal(128 - exit_code, who)
        return transient("failed", loss.reason + more, loss.disturbed)
    return transient("failed", f"{who} {incidents.how_it_ended(exit_code)}{more}")


def _command_outcome(
    folder: Path, records: list[_Record], processes: int, exit_code: int, last_line: str
) -> Measurement:
    """A pipe or ``;`` hides a program's status. So a failure counts whatever the command's own status is, unless it
    is that of a program which left the device to others, as ``python -c 'import x' || true`` does."""
    failed = [record for record in records if record.script and record.status != "ok"]
    if any(folder.glob(STOPPED_FILE.format("*"))):
        exit_code = 0  # What follows the training misses the files that it would have saved.
    if not exit_code and any(record.metrics["peak"] for record in records):
        failed = [each for each in failed if each.metrics["peak"] or each.status == "oom" or each.refused or each.tests]
    # The last to fail is a launcher, if there is one. The cause is the first failure in its lifetime.
    failed = [each for each in failed if each.ended >= failed[-1].began or each.status == "oom" or each.refused]
    if refusal := next((record.refusal for record in failed if record.refusal), None):
        return transient("failed", refusal)
    if failed:
        return _outcome(failed, processes, exit_code)
    if exit_code:
        return _ended_with(exit_code, "the command", f": {last_line[:300]}" if last_line else "")
    owing = (path.name.rpartition("-")[2] for path in folder.glob(UNFINISHED_FILE.format("*")))
    if not all((folder / PROBE_FILE.format(pid)).exists() for pid in owing):
        reason = "a process of the command used the device, and was ended before it was measured"
        return transient("failed", reason, disturbed=True)
    return Measurement(status="ok") if records else transient("failed", "the command ran no Python that was measured")


def _add_figures(measurement: Measurement, records: list[_Record]) -> None:
    for record in records:
        for metric, value in record.metrics.items():
            measurement.metrics[metric] = max(value, measurement.metrics.get(metric, 0))
    early = "it ran out of memory" if measurement.lower_bound else next((r.early for r in records if r.early), None)
    if early:
        for metric in _END_METRICS:
            measurement.metrics.pop(metric, None)
        measurement.absent |= {"residual": early, "uncollected": early}
        if not any(mark[0] == "end" for record in records for mark in record.marks):  # The script may have such a mark.
            measurement.metrics.pop(AT_END, None)
            measurement.absent[AT_END] = early
    worst = max(records, key=lambda record: record.metrics["peak"])
    measurement.timeline, measurement.by_step = worst.timeline, worst.by_step
    measurement.marks = [Mark(*mark) for mark in worst.marks]
    measurement.workspace = max(record.workspace for record in records)
    measurement.paged = max(record.paged for record in records)
    if len(records) > 1:
        measurement.ranks = [record.metrics for record in records]


def read_notes(folder: Path) -> list[NoteLine]:
    """What the guests said, each thing once."""
    notes = []
    with suppress(FileNotFoundError):
        for line in dict.fromkeys((folder / NOTES_FILE).read_bytes().splitlines()):
            with suppress(msgspec.DecodeError):  # A process was killed as it wrote.
                notes.append(msgspec.json.decode(line, type=NoteLine))
    return notes
