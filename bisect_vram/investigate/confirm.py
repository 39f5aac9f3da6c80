"""Running two trials until their comparison is settled."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from .. import search
from ..experiment.experiment import Experiment
from ..experiment.trial import Trial, point_of
from ..results.labels import short
from ..results.metrics import AT_END
from ..results.result import Note, Point, Status
from ..search import Reading, Verdict
from ..workloads.workload import Workload

_IDLE = Note("no-device", "The script put nothing on the device here, so this run is left out of the comparison.")


@dataclass
class Runs:
    """Every run made of one trial. Without a ``trial`` it cannot be run again: its environment did not resolve."""

    trial: Trial | None
    points: list[Point] = field(default_factory=list)
    doubted: bool = False  # its recording gave clearly other figures, which may be the repro's own noise

    @property
    def reading(self) -> Reading:
        reading = Reading.of([replace(point, status=_counts_as(point)) for point in self.points])
        return replace(reading, random=True) if self.doubted else reading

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


def run_again(experiment: Experiment, sides: Sequence[Runs], *, for_a_cause: bool = False) -> None:
    """One more run of each, side by side.

    ``for_a_cause`` says that a change between them would be explained. That takes a recording, which then serves as
    the first repeat.
    """

    def once_more(side: Runs, trial: Trial) -> None:
        recorded = _recorded_alike(experiment, side, trial) if for_a_cause and len(side.points) == 1 else None
        again = replace(trial, sample=len(side.points), checks_timing=_only_timing_is_open(side, trial.workload))
        side.points += [recorded] if recorded else experiment.measure([again])

    experiment.each(lambda pair: once_more(*pair), [(side, side.trial) for side in sides if side.trial])


def _only_timing_is_open(side: Runs, workload: Workload) -> bool:
    """Two forks of one process share all else, so they count only once a cold start has given the same figures."""
    if len(side.points) < 2 or (reading := side.reading).others or reading.random:
        return False
    return not any(map(reading.spread, reading.samples[0] if workload.open_ended else workload.metrics))


def _recorded_alike(experiment: Experiment, side: Runs, trial: Trial) -> Point | None:
    """A recording from a cold start, if it gave the first run's figures to the byte."""
    [first] = side.points
    if not (experiment.options.explain and first.ran) or side.reading.may_vary(*trial.workload.metrics):
        return None
    from .recordings import record_cold

    recorded = record_cold(experiment, trial)
    if recorded.forked or not recorded.ran:
        return None
    # A real driver's count for a process varies a little from run to run, and what is held at the last line
    # depends on when garbage was last collected.
    metrics = (first.figures.keys() | recorded.figures.keys()) - ({"process", AT_END} - set(trial.workload.metrics))
    pairs = {metric: (first.figures.get(metric, 0), recorded.figures.get(metric, 0)) for metric in metrics}
    if recorded.status == first.status and all(a == b for a, b in pairs.values()):
        return point_of(recorded, trial.workload, trial.label, trial.candidate)
    # Were a run that disagrees simply dropped, a noisy repro would get a second chance to seem steady.
    judged = pairs.keys() & set(trial.workload.metrics)
    apart = any(search.differs(*pairs[metric], experiment.threshold.of(metric)) for metric in judged)
    side.doubted = apart or recorded.status != first.status
    return None


def confirm(
    experiment: Experiment, before: Runs, after: Runs, metrics: Sequence[str], *, for_a_cause: bool = False
) -> Verdict:
    """A pair is a range of two candidates, so it gets the repeats and the verdict that a range would."""
    sides = (before, after)
    run_again(experiment, [side for side in sides if not side.points])
    while True:
        readings = {index: side.reading for index, side in enumerate(sides)}
        wanted = [sides[index] for index in search.next_steps(2, readings, metrics, experiment.threshold)]
        if not any(side.trial for side in wanted):
            labels = [short(side.points[0].label) for side in sides]
            return search.judge(2, readings, metrics, experiment.threshold, labels=labels)
        run_again(experiment, wanted, for_a_cause=for_a_cause)


def untested(point: Point, shortfall: str | None) -> Point:
    """A point that did less work than those it was compared with is shown as one that failed, with the reason."""
    return replace(point, status="failed", reason=f"it {shortfall}") if shortfall else point


def other_metrics(experiment: Experiment, workload: Workload, readings: Mapping[int, Reading]) -> list[str]:
    """What to judge next, once the default metrics have shown no change."""
    return search.moved_metrics(readings, experiment.threshold) if workload.open_ended else []


def note_widened(experiment: Experiment, workload: Workload, metrics: Sequence[str]) -> None:
    usual = f"The usual metrics of {workload.name} stayed within the threshold"
    experiment.note(Note("widened", f"{usual}, but {' and '.join(metrics)} changed, so the verdict is on that."))
