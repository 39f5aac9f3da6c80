"""A line of candidates, each in the same environment as far as it can be, and the runs made of them."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from msgspec.structs import replace

from ..envs.lock import Lock
from ..results.result import Note, Point
from ..search import Reading
from ..session.session import Lab, Trial
from ..support.errors import Unresolvable
from ..support.processes import in_parallel
from ..versions.candidate import Candidate
from ..workloads.workload import Workload

_MOST_ANCHORS = 8
_UNUSED = Note("no-device", "The script put nothing on the device here, so this run is left out of the comparison.")


class Line:
    def __init__(
        self,
        lab: Lab,
        workload: Workload,
        candidates: Sequence[Candidate],
        hold: Lock | None = None,
        pins: Sequence[Candidate] = (),
    ) -> None:
        self.lab, self.workload, self.candidates, self.pins = lab, workload, list(candidates), list(pins)
        self.hold = hold
        self.trials: dict[int, Trial] = {}
        self.runs: dict[int, list[Point]] = {}

    def run(self, indices: Sequence[int]) -> None:
        """Run each once more."""
        indices = list(dict.fromkeys(indices))
        if self.hold is None and not self.runs:
            self._anchor(indices)
            indices = [index for index in indices if index not in self.runs]
        in_parallel(self._run_one, indices, self.lab.workers_for([self.workload]))

    def _anchor(self, coming: list[int]) -> None:
        """The newest candidate that resolves sets the environment that the rest hold, once it is seen to work."""
        date = max((candidate.date for candidate in (*self.candidates, *self.pins) if candidate.date), default=None)
        for index in list(reversed(range(len(self.candidates))))[:_MOST_ANCHORS]:
            candidate = self.candidates[index]
            try:
                self.hold = self.lab.resolve(self.workload, [candidate, *self.pins], as_of=date)
            except Unresolvable as error:
                self.runs[index] = [self.lab.unresolved(self.workload, candidate.label, error, candidate)]
                continue
            self.trials[index] = Trial(self.workload, self.hold, candidate.label, candidate)
            others = [other for other in reversed(coming) if other != index and other not in self.runs]
            in_parallel(lambda work: work(), [partial(self._run_one, index), partial(self._prepare, others, index)], 2)
            lock = self.trials[index].lock
            assert isinstance(lock, Lock)
            if lock.key != self.hold.key:  # It was mended, and the rest hold the mended one.
                self.hold = replace(lock, moved={})
                self.trials = {index: replace(self.trials[index], lock=self.hold)}
                self.runs[index][0].moved = {}
            return

    def _prepare(self, indices: list[int], running: int) -> None:
        """Build environments for as long as another candidate runs."""
        for index in indices:
            if running in self.runs:
                return
            with suppress(Unresolvable):
                self.lab.prepare(self._trial(index))

    def _trial(self, index: int) -> Trial:
        if index not in self.trials:
            candidate = self.candidates[index]
            lock = self.lab.resolve(self.workload, [candidate, *self.pins], hold=self.hold)
            self.trials[index] = Trial(self.workload, lock, candidate.label, candidate)
        return self.trials[index]

    def _run_one(self, index: int) -> None:
        candidate, earlier = self.candidates[index], self.runs.get(index, [])
        try:
            trial = self._trial(index)
        except Unresolvable as error:
            point = self.lab.unresolved(self.workload, candidate.label, error, candidate)
        else:
            if earlier:
                [point] = self.lab.measure([replace(trial, sample=len(earlier))])
            else:
                self.trials[index], point = self.lab.measure_mending(trial, [candidate, *self.pins])
        self.runs[index] = [*earlier, point]

    def readings(self) -> dict[int, Reading]:
        return {index: reading_of(runs) for index, runs in sorted(self.runs.items())}

    def points(self) -> list[Point]:
        """One for each candidate that was run, with its repeats folded in."""
        return [folded(runs) for _, runs in sorted(self.runs.items())]

    def lock(self, index: int) -> Lock:
        lock = self.trials[index].lock
        assert isinstance(lock, Lock)
        return lock


def short(label: str) -> str:
    """A commit's hash as people quote it; a version as it is."""
    return label[:10] if len(label) >= 40 else label


def reading_of(runs: Sequence[Point]) -> Reading:
    """A version that fell back on the CPU uses no VRAM, and that is neither a fix nor a baseline."""
    return Reading.of([replace(run, status="failed") if _idle(run) else run for run in runs])


def _idle(point: Point) -> bool:
    return point.status == "ok" and not point.used_device


def folded(runs: Sequence[Point]) -> Point:
    first = runs[0]
    notes = [*first.notes, *([_UNUSED] if _idle(first) else [])]
    notes += [Note("unsteady", f"A repeat ended {run.status}.") for run in runs if run.status != first.status]
    repeats = [run.metrics for run in runs[1:] if run.status == first.status]
    return replace(first, repeats=repeats, notes=list(dict.fromkeys(notes)))
