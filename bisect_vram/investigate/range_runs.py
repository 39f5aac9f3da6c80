"""The runs made along a range of candidates, each in the same environment as far as it can be."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial

from msgspec.structs import replace

from ..envs.lock import Lock
from ..experiment.experiment import Experiment
from ..experiment.trial import Trial
from ..search import Reading
from ..support.errors import Error, TransientError, Unresolvable
from ..versions.candidate import Candidate
from ..versions.packages import TORCH_COMPANIONS
from ..workloads.workload import Workload
from .confirm import Runs, run_again

_MOST_ANCHORS = 8
_BUILT_FOR_CUDA = {"torch", "bitsandbytes", *TORCH_COMPANIONS}  # An older build may not load beside the held torch.


class RangeRuns:
    """Every candidate keeps the packages of ``hold`` where it can, and gets the other packages' ``pins``.

    Without ``hold``, packages are those of ``as_of``, by default the newest candidate's date. With ``dated``, a release
    other than the one in ``hold`` gets the packages of its own day instead, but for torch and what is built for it.
    """

    def __init__(
        self,
        experiment: Experiment,
        workload: Workload,
        candidates: Sequence[Candidate],
        hold: Lock | None = None,
        pins: Sequence[Candidate] = (),
        as_of: datetime | None = None,
        dated: bool = False,
    ) -> None:
        self.experiment, self.workload, self.candidates, self.pins = experiment, workload, list(candidates), list(pins)
        self.hold, self._as_of, self._dated = hold, as_of, dated
        self.runs: dict[int, Runs] = {}
        self._resolved: dict[int, Trial] = {}
        # A search cannot go around a download that failed. A comparison has only its two sides, and reports it.
        compared = all(each.name for each in candidates)
        self._no_environment = (Unresolvable, TransientError) if compared else (Unresolvable,)

    def over(
        self, candidates: Sequence[Candidate], hold: Lock | None = None, workload: Workload | None = None
    ) -> RangeRuns:
        """Another range of the same repro, in the same surroundings."""
        return RangeRuns(
            self.experiment,
            workload or self.workload,
            candidates,
            hold or self.hold,
            self.pins,
            self._as_of,
            self._dated,
        )

    def run(self, indices: Sequence[int]) -> None:
        """Run each once more."""
        indices = list(dict.fromkeys(indices))
        if self.hold is None and not self.runs:
            self._anchor(indices)
            indices = [index for index in indices if index not in self.runs]
        self.experiment.each(self._run_one, indices)

    def readings(self) -> dict[int, Reading]:
        return {index: runs.reading for index, runs in sorted(self.runs.items())}

    def _anchor(self, coming: list[int]) -> None:
        """The newest candidate that resolves sets the environment that the rest hold, once it is seen to work."""
        date = max((candidate.date for candidate in (*self.candidates, *self.pins) if candidate.date), default=None)
        for index in list(reversed(range(len(self.candidates))))[:_MOST_ANCHORS]:
            candidate = self.candidates[index]
            try:
                self.hold = self.experiment.resolve(self.workload, [candidate, *self.pins], as_of=self._as_of or date)
            except self._no_environment as error:
                self._unresolved(index, error)
                continue
            self._resolved[index] = self._trial_of(candidate, self.hold)
            others = [other for other in reversed(coming) if other != index and other not in self.runs]
            spare = self.experiment.runs_at_once(self.workload, len(coming)) - 1
            work = [partial(self._run_one, index), *(partial(self._run_early, other) for other in others[:spare])]
            work.append(partial(self._prepare, others[spare:][::-1], index))
            self.experiment.each(lambda step: step(), work)
            anchor = self.runs[index]
            if anchor.trial and anchor.trial.lock.key != self.hold.key:
                # This candidate only ran with other packages, so the later ones start from its environment.
                self.hold = replace(anchor.trial.lock, moved={})
                anchor.trial, anchor.points[0].moved = replace(anchor.trial, environment=self.hold), {}
                self._resolved.clear()
            return

    def _run_early(self, index: int) -> None:
        """In the hope that the held packages work. The experiment remembers the run until it is asked for again."""
        with suppress(*self._no_environment):
            self.experiment.measure([self._trial(index)])

    def _prepare(self, indices: list[int], running: int) -> None:
        """Build environments for as long as another candidate runs."""
        for index in indices:
            if running in self.runs:
                return
            with suppress(*self._no_environment):
                self.experiment.prepare(self._trial(index))

    def _trial(self, index: int) -> Trial:
        if index not in self._resolved:
            candidate = self.candidates[index]
            pins, held = [candidate, *self.pins], self.hold.packages if self.hold else {}
            if (
                self._dated
                and candidate.date
                and not candidate.commit
                and candidate.label != held.get(candidate.package)
            ):
                kept = {name: held[name] for name in held.keys() & _BUILT_FOR_CUDA - {candidate.package}}
                day = candidate.date + timedelta(seconds=1)
                lock = self.experiment.resolve(self.workload, pins, at=day, preferred=kept)
            else:
                lock = self.experiment.resolve(self.workload, pins, hold=self.hold)
            self._resolved[index] = self._trial_of(candidate, lock)
        return self._resolved[index]

    def _trial_of(self, candidate: Candidate, lock: Lock) -> Trial:
        workload, plan = self.workload, self.workload.per_commit
        if plan and candidate.package == plan.package:
            from ..envs.per_commit.side import side_of

            workload = replace(side_of(workload, candidate, self.experiment.options).repro, tests=workload.tests)
        return Trial(workload, lock, candidate.title, candidate)

    def _run_one(self, index: int) -> None:
        if index in self.runs:
            return run_again(self.experiment, [self.runs[index]], for_a_cause=True)
        try:
            trial, point = self.experiment.measure_mending(self._trial(index), [self.candidates[index], *self.pins])
        except self._no_environment as error:
            return self._unresolved(index, error)
        self.runs[index] = Runs(trial, [point])

    def _unresolved(self, index: int, error: Error) -> None:
        candidate = self.candidates[index]
        self.runs[index] = Runs(None, [self.experiment.unresolved(self.workload, candidate.title, error, candidate)])
