"""Running a repro with one value after another, until the largest that fits the card is known."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

from msgspec.structs import replace

from ..envs.lock import Environment, Lock
from ..experiment.experiment import Experiment
from ..experiment.trial import Trial
from ..guest.protocol import WholeRunSettings
from ..results.fit import Fit, Vary
from ..results.labels import short
from ..results.result import Point
from ..search.largest import Attempt, Largest
from ..search.work import lost_to_errors
from ..support.errors import Unresolvable
from ..versions.candidate import Candidate
from ..workloads.workload import Workload
from .confirm import Runs, untested
from .range_runs import RangeRuns
from .whole_run import measure_whole, runs_out, spare

_CLEARLY_MORE = 1.02
_WHOLE = WholeRunSettings(leave_out=True, settings=[])


@dataclass
class Version:
    """One environment, with a run for each value that was tried in it."""

    label: str
    trial: Trial | None = None
    points: dict[int, Point] = field(default_factory=dict)


class Fitting:
    """``load`` gives the repro with a value filled in."""

    def __init__(self, experiment: Experiment, vary: Vary, load: Callable[[int], Workload]) -> None:
        self._experiment, self._vary, self._load = experiment, vary, load
        self._versions: list[Version] = []  # oldest first
        self._hold: Lock | None = None

    def search_environment(self, environment: Environment | None) -> None:
        """In the user's own environment, or else in one that is resolved for the repro."""

        def start(workload: Workload, label: str) -> Runs:
            try:
                trial = Trial(workload, environment or self._experiment.resolve(workload), label, whole_run=_WHOLE)
            except Unresolvable as error:
                return Runs(None, [self._experiment.unresolved(workload, label, error)])
            trial, point = measure_whole(self._experiment, trial, mend=True)
            return Runs(trial, [point])

        self._search(Version(self._load(self._vary.low).name), start)

    def search_versions(self, candidates: Sequence[Candidate]) -> None:
        """The newest goes first: it sets the environment that the others hold."""

        def start(candidate: Candidate, workload: Workload, label: str) -> Runs:
            range_ = RangeRuns(self._experiment, workload, [candidate], self._hold)
            range_.run([0])
            self._hold = range_.hold
            return range_.runs[0]

        for candidate in reversed(candidates):
            self._search(Version(candidate.label), partial(start, candidate))

    def fits(self) -> list[Fit]:
        return [self._fit(version) for version in self._versions]

    def points(self) -> list[Point]:
        """By version, and then by value."""
        return [point for version in self._versions for point in self._judged(version).values()]

    def as_of(self) -> str | None:
        environments = [version.trial.environment for version in self._versions if version.trial]
        return max((each.as_of for each in environments if isinstance(each, Lock) and each.as_of), default=None)

    def _search(self, version: Version, start: Callable[[Workload, str], Runs]) -> None:
        """``start`` makes the first run, which settles the environment."""
        neighbour = next((search for search in map(self._state, self._versions) if search.settled), None)
        self._versions.insert(0, version)
        cell = {self._vary.package: version.label} if self._vary.package else {}
        for value in self._values(version, neighbour):
            workload, name = self._load(value), self._vary.name
            label = f"{short(version.label)} with {name} {value}" if self._vary.package else f"{name} {value}"
            if version.trial:
                trial = replace(version.trial, workload=workload, label=label, whole_run=_WHOLE)
                _, point = measure_whole(self._experiment, trial)
            else:
                runs = start(workload, label)
                version.trial, point = runs.trial, runs.points[0]
            version.points[value] = replace(point, label=label, cell=cell | {name: str(value)})
            if point.status == "unresolved":
                return

    def _values(self, version: Version, neighbour: Largest | None) -> Iterator[int]:
        """Each is run before the next is asked for. The first version with an answer has its curve checked."""

        def search() -> Iterator[int]:
            while (value := self._state(version, neighbour).next_value()) is not None:
                yield value

        yield from search()
        if neighbour is None and (found := self._state(version)).settled:
            yield from found.checks()
            yield from search()

    def _state(self, version: Version, neighbour: Largest | None = None) -> Largest:
        points = self._judged(version)
        # What a process takes beside the allocator's memory is its context.
        contexts = [point.metrics.get("process", 0) - point.metrics.get("reserved", 0) for point in points.values()]
        room = self._experiment.device.capacity - max([0, *contexts])
        tried = {value: _attempt(point) for value, point in points.items()}
        return Largest(self._vary.values, room, tried, neighbour).above_gaps()

    def _judged(self, version: Version) -> dict[int, Point]:
        """A run that fits only because it left its work undone counts as one that failed."""
        others = [point for each in self._versions for point in each.points.values() if point.status == "ok"]
        return {value: untested(point, _undone(point, others)) for value, point in sorted(version.points.items())}

    def _fit(self, version: Version) -> Fit:
        search, points, name = self._state(version), self._judged(version), self._vary.name
        fit = Fit(label=version.label, outcome="no-answer", runs=len(points))
        best = points.get(search.floor)
        if not search.settled:
            first = min(search.failures or (value for value, run in search.tried.items() if run.outcome == "failed"))
            known = [f"{name} {search.floor} fits"] if best else []
            known += [f"{search.ceiling} runs out of memory"] if search.ceiling in points else []
            failed = f"{name} {first} could not be measured: {points[first].reason or points[first].status}"
            fit.reason = f"{' and '.join(known)}, but {failed}" if known else failed
            return fit
        if search.ceiling in points:
            fit.needed = search.tried[search.ceiling].peak or None
        fit.outcome = "none" if best is None else "limit" if search.ceiling in points else "all"
        if best:
            fit.largest, fit.peak = search.floor, best.metrics.get("peak", 0)
            fit.spare = spare(best, self._experiment.device.capacity)
            fit.reason = _doubt(fit, {value: run for value, run in points.items() if value < search.floor}, name)
        return fit


def _doubt(fit: Fit, smaller: Mapping[int, Point], name: str) -> str | None:
    """What the runs of smaller values say against the thought that all of those fit too."""
    attempts, peak = {value: _attempt(point) for value, point in smaller.items()}, fit.peak or 0
    if too_large := [value for value, attempt in attempts.items() if attempt.outcome == "too-large"]:
        return f"not every smaller {name} fits: {too_large[-1]} runs out of memory"
    peaks = {value: attempt.peak for value, attempt in attempts.items() if attempt.outcome == "fits"}
    if higher := [value for value in peaks if peaks[value] > peak * _CLEARLY_MORE]:
        return f"a smaller {name} that was not run may not fit, since {higher[-1]} takes more than {fit.largest}"
    level = [value for value in peaks if peaks[value] >= peak]
    if level and fit.outcome == "all":
        return f"the peak is no higher than at {level[0]}, so the script may ignore or cap {name}"
    return None


def _attempt(point: Point) -> Attempt:
    if runs_out(point):
        return Attempt("too-large", point.figures.get("peak", 0))
    if point.status != "ok":
        return Attempt("failed")
    return Attempt("fits", point.metrics.get("peak", 0), point.metrics.get("reserved", 0))


def _undone(point: Point, others: Sequence[Point]) -> str | None:
    """To follow "it". A larger batch takes fewer steps, so only taking none is held against a run."""
    if point.idle:
        return "put nothing on the device"
    if point.status != "ok" or point.work is None:
        return None
    for other in others:
        if other.work and other.work.steps and not point.work.steps:
            return f"took no optimizer step, and {other.label} took {other.work.steps}"
        if other.work and (lost := lost_to_errors(point.work, other.work)):
            return f"did less work than {other.label}: {lost}"
    return None
