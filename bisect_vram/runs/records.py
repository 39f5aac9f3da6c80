"""From what the probes wrote to one measurement."""

from __future__ import annotations

import signal
from contextlib import suppress
from pathlib import Path
from typing import Literal

import msgspec

from ..guest.protocol import NOTES_FILE, PROBE_FILE, NoteLine
from ..results.result import Mark, Measurement, Note, Status

_NOT_CACHED = Note("transient", "This may not happen again, so it is not cached.")
_END_METRICS = ("residual", "uncollected", "growth")


class _Record(msgspec.Struct):
    script: bool
    rank: int
    metrics: dict[str, int]
    timeline: list[tuple[float, int, int]]
    marks: list[tuple[str, float, int, int]]
    failed_allocations: int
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
    for path in sorted(folder.glob(PROBE_FILE.format("*")), key=lambda path: path.stat().st_mtime_ns):
        with suppress(msgspec.DecodeError):
            records.append(msgspec.json.decode(path.read_bytes(), type=_Record))
    scripts = [record for record in records if record.script]
    users = sorted((record for record in records if record.metrics["peak"]), key=lambda record: record.rank)
    measurement = _outcome(scripts, processes, exit_code)
    if measurement.ran:
        _add_figures(measurement, users or scripts)
        measurement.not_imported = sorted(set.intersection(*(set(record.not_imported) for record in records)))
    measurement.used_device = bool(users) or measurement.status == "oom"
    if measurement.status == "ok" and (caught := sum(record.failed_allocations for record in records)):
        message = f"The device ran out of memory {caught} time(s) and the script carried on, perhaps with less work."
        measurement.notes.append(Note("caught-oom", message))
    return measurement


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
    how = f"ended with status {exit_code}"
    with suppress(ValueError):
        how = f"was killed by {signal.Signals(exit_code - 128).name}"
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
