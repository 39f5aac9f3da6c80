"""Running two trials until their comparison is settled."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from .. import search
from ..results.labels import short
from ..results.result import Note, Point, Status
from ..search import Reading, Verdict
from ..session.session import Session
from ..session.trial import Trial
from ..workloads.workload import Workload

_IDLE = Note("no-device", "The script put nothing on the device here, so this run is left out of the comparison.")


@dataclass
class Runs:
    """Every run made of one trial. Without a ``trial`` it cannot be run again: its environment did not resolve."""

    trial: Trial | None
    points: list[Point] = field(default_factory=list)

    @property
    def reading(self) -> Reading:
        return Reading.of([replace(point, status=_counts_as(point)) for point in self.points])

    @property
    def point(self) -> Point:
        """The runs that the reading's figures come from: the first of them, with the later ones as its repeats."""
        status = self.reading.status
        first, *later = (run for run in self.points if _counts_as(run) == status)
        notes = [*first.notes, *([_IDLE] if first.idle else [])]
        notes += [
            Note("unsteady", f"A repeat ended {run.status}.") for run in self.points if run.status != first.status
        ]
        return replace(first, repeats=[run.figures for run in later], notes=list(dict.fromkeys(notes)))


def _counts_as(run: Point) -> Status:
    """A version that fell back on the CPU uses no VRAM, and that is neither a fix nor a baseline."""
    return "failed" if run.idle else run.status


def run_again(session: Session, sides: Sequence[Runs]) -> None:
    """One more run of each, side by side."""
    trials = [(side, replace(side.trial, sample=len(side.points))) for side in sides if side.trial]
    for (side, _), point in zip(trials, session.measure([trial for _, trial in trials]), strict=True):
        side.points.append(point)


def confirm(session: Session, before: Runs, after: Runs, metrics: Sequence[str]) -> Verdict:
    """A pair is a range of two candidates, so it gets the repeats and the verdict that a range would."""
    sides = (before, after)
    run_again(session, [side for side in sides if not side.points])
    while True:
        readings = {index: side.reading for index, side in enumerate(sides)}
        wanted = [sides[index] for index in search.next_steps(2, readings, metrics, session.threshold)]
        if not any(side.trial for side in wanted):
            labels = [short(side.points[0].label) for side in sides]
            return search.judge(2, readings, metrics, session.threshold, labels=labels)
        run_again(session, wanted)


def untested(point: Point, shortfall: str | None) -> Point:
    """A point that did less work than those it was compared with is shown as one that failed, with the reason."""
    return replace(point, status="failed", reason=f"it {shortfall}") if shortfall else point


def other_metrics(session: Session, workload: Workload, readings: Mapping[int, Reading]) -> list[str]:
    """What to judge next, once the default metrics have shown no change."""
    return search.moved_metrics(readings, session.threshold) if workload.open_ended else []


def note_widened(session: Session, workload: Workload, metrics: Sequence[str]) -> None:
    usual = f"The usual metrics of {workload.name} stayed within the threshold"
    session.note(Note("widened", f"{usual}, but {' and '.join(metrics)} moved, so that was judged."))
