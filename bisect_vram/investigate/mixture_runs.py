"""Running mixtures of a good side and a bad one, whatever the two differ in."""

from __future__ import annotations

from abc import ABC, abstractmethod

from ..experiment.experiment import Experiment
from ..experiment.trial import Trial
from ..results.result import Moves, Point
from ..search import MAX_RUNS, Comparison, Verdict, compare, runs_needed
from .confirm import Runs, confirm, run_again

#: A mixture is named by the differences that it takes from the bad side.
Changes = frozenset[str]
GOOD: Changes = frozenset()


class MixtureRuns(ABC):
    side: str  # what messages call each of the two

    def __init__(self, experiment: Experiment, moves: Moves, good: Runs, bad: Runs) -> None:
        assert bad.trial
        self.experiment, self.workload = experiment, bad.trial.workload
        #: Each difference, the likeliest cause first, with what the good side and the bad side have.
        self.moves = moves
        self.bad: Changes = frozenset(moves)
        self.runs = {GOOD: good}
        self.runs.setdefault(self.bad, bad)

    @abstractmethod
    def complete(self, chosen: Changes) -> Changes | None:
        """``chosen`` and what has to move with it, or None if there is no such mixture."""

    @abstractmethod
    def _unrun(self, chosen: Changes, label: str) -> Runs:
        """A mixture's trial, with no runs yet."""

    @abstractmethod
    def _setting(self, name: str, value: str | None) -> str:
        """One side of a move, for a label."""

    def compare(self, before: Changes, after: Changes, metric: str) -> Comparison:
        """A first look, from one run a side unless the figures are noisy."""
        sides = [self._runs_of(chosen) for chosen in dict.fromkeys((before, after))]
        for runs in range(1, MAX_RUNS + 1):
            run_again(self.experiment, [side for side in sides if len(side.points) < runs])
            readings = {chosen: each.reading for chosen, each in self.runs.items()}
            pair, others = (readings[before], readings[after]), readings.values()
            found = compare(*pair, metric, self.experiment.threshold, others)
            if found != "noisy" or not runs_needed(*pair, metric, others):
                break
        return found

    def confirm(self, before: Changes, after: Changes, metric: str) -> Verdict:
        return confirm(self.experiment, self._runs_of(before), self._runs_of(after), [metric], for_a_cause=True)

    def points(self) -> list[Point]:
        """One for each mixture that was measured, the two ends first."""
        return [runs.point for runs in self.runs.values()]

    def trials(self) -> dict[str, Trial]:
        return {runs.trial.label: runs.trial for runs in self.runs.values() if runs.trial}

    def _runs_of(self, chosen: Changes) -> Runs:
        if chosen not in self.runs:
            self.runs[chosen] = self._unrun(chosen, self._label(chosen))
        return self.runs[chosen]

    def _label(self, chosen: Changes) -> str:
        base, side, names = ("bad", 0, self.bad - chosen) if 2 * len(chosen) > len(self.bad) else ("good", 1, chosen)
        parts = [self._setting(name, move[side]) for name, move in self.moves.items() if name in names]
        return f"{base} with {', '.join(parts)}"
