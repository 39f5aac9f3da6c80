"""From what the probes wrote to one measurement."""

from __future__ import annotations

import zlib
from contextlib import suppress
from pathlib import Path
from typing import Literal

import msgspec

from ..guest.protocol import NOTES_FILE, PROBE_FILE, WORKER_FILE, NoteLine
from ..results.result import Mark, Measurement, Note, Status
from ..results.work import Function, Statement, Survived, Work
from ..support.sizes import MIB
from . import journal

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
_END_METRICS = ("residual", "uncollected", "growth")


class _Record(msgspec.Struct):
    script: bool
    rank: int
    metrics: dict[str, int]
    timeline: list[tuple[float, int, int]]
    marks: list[tuple[str, float, int, int]]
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
    transient: bool = False
    failed_in: Literal["import", "library", "script"] | None = None
    missing_module: str | None = None
    workspace: int = 0


def transient(status: Status, reason: str) -> Measurement:
    """An outcome that says more about the machine or the network than about the script."""
    return Measurement(status=status, reason=reason, cacheable=False, notes=[_NOT_CACHED])


def read(folder: Path, processes: int, exit_code: int) -> Measurement:
    records = []
    paths = [path for name in (PROBE_FILE, WORKER_FILE) for path in folder.glob(name.format("*"))]
    for path in sorted(paths, key=lambda path: path.stat().st_mtime_ns):
        with suppress(msgspec.DecodeError):
            records.append(msgspec.json.decode(path.read_bytes(), type=_Record))
    scripts = [record for record in records if record.script]
    users = sorted((record for record in records if record.metrics["peak"]), key=lambda record: record.rank)
    measurement = _outcome(scripts, processes, exit_code)
    entries = journal.read(folder)
    errors = journal.survived(entries)
    if errors and errors[0].out_of_memory and measurement.status != "oom" and records:
        measurement = Measurement(status="oom", lower_bound=True, reason=_told(errors[0]))
    if measurement.ran:
        _add_figures(measurement, users or scripts or records)
        measurement.not_imported = sorted(set.intersection(*(set(record.not_imported) for record in records)))
        measurement.needed = max((entry.needed for entry in entries), default=0)
        measurement.work = _work(records, errors)
        # Trying an import is how a script asks what is installed.
        notable = [error for error in errors if error.within != "script" or not error.kind.endswith(_IMPORT_ERRORS)]
        for error in notable[:_MOST_ERROR_NOTES]:
            kind = "caught-oom" if error.out_of_memory else "survived"
            measurement.notes.append(Note(kind, f"The run went on after an error. {_told(error)}."))
        measurement.notes.append(_SEEDED)
    measurement.used_device = bool(users) or measurement.status == "oom"
    return measurement


def _told(error: Survived) -> str:
    sentence = _CAUGHT[error.within] if error.kind.isidentifier() else "{}"
    text = sentence.format(error.error.rstrip(".")) + (f" (at {error.place})" if error.place else "")
    return text[0].upper() + text[1:]


def _work(records: list[_Record], errors: list[Survived]) -> Work:
    seeds = sorted({seed for record in records if record.script for seed in record.seeds})
    return Work(
        steps=max(record.steps for record in records),
        errors=errors,
        functions=_functions(records),
        gradients=max(record.gradients for record in records),
        optimizer_state=max(record.optimizer_state for record in records),
        unseeded=sorted({place for record in records for place in record.unseeded}),
        seeds=f"{zlib.crc32(repr(seeds).encode()):08x}" if seeds else "",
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
                    missing_module=record.missing_module,
                    lower_bound=status == "oom",
                    cacheable=not record.transient,
                    notes=[_NOT_CACHED] if record.transient else [],
                )
    if len(scripts) >= processes:
        return Measurement(status="ok")
    how = journal.how_it_ended(128 - exit_code if 128 < exit_code < 160 else exit_code)
    return transient("failed", f"the process {how} before it could be measured")


def _add_figures(measurement: Measurement, records: list[_Record]) -> None:
    for record in records:
        for metric, value in record.metrics.items():
            measurement.metrics[metric] = max(value, measurement.metrics.get(metric, 0))
    early = "it ran out of memory" if measurement.lower_bound else next((r.early for r in records if r.early), None)
    if early:
        for metric in _END_METRICS:
            measurement.metrics.pop(metric, None)
        measurement.absent |= {"residual": early, "uncollected": early}
    worst = max(records, key=lambda record: record.metrics["peak"])
    measurement.timeline = worst.timeline
    measurement.marks = [Mark(*mark) for mark in worst.marks]
    measurement.workspace = max(record.workspace for record in records)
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
