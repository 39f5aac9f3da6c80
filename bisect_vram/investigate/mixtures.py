"""The good environment with some of its packages as the bad one has them: resolved, measured and compared."""

from __future__ import annotations

from msgspec.structs import replace

from ..envfiles.known import SUSPECTS, WELL_KNOWN
from ..envs.lock import Lock
from ..envs.resolve import differences
from ..envs.stack import is_part_of_torch
from ..results.result import Point
from ..search import MAX_RUNS, Comparison, Reading, compare
from ..search.minimise import Changes
from ..session.session import Trial
from ..support.errors import Unresolvable
from ..versions.candidate import Candidate
from .endpoints import Ends
from .range_runs import folded, reading_of, short

GOOD: Changes = frozenset()


class Mixtures:
    def __init__(self, ends: Ends) -> None:
        good, bad = ends.good, ends.bad
        assert good.lock and good.point and bad.lock and bad.point
        self.ends, self.lab, self.workload = ends, ends.lab, ends.workload
        moves = self._moves(good.lock, bad.lock)
        #: Each package that differs, the likeliest cause first, with its good and its bad version.
        self.moves = {name: moves[name] for name in sorted(moves, key=_suspicion)}
        self.bad: Changes = frozenset(moves)
        self.locks = {self.bad: bad.lock, GOOD: good.lock}
        self._runs: dict[Changes, list[Point]] = {GOOD: [good.point]}
        self._runs.setdefault(self.bad, [bad.point])

    @staticmethod
    def _moves(old: Lock, new: Lock) -> dict[str, tuple[str | None, str | None]]:
        return {
            name: move for name, move in differences(old, new, but=["python"]).items() if not is_part_of_torch(name)
        }

    def pins(self, chosen: Changes) -> list[Candidate]:
        """The bad versions of ``chosen``, and every package that comes from a commit, which holding does not keep."""
        good, bad = self.ends.good.pins, self.ends.bad.pins
        commits = [pin for name, pin in good.items() if pin.commit and name not in chosen]
        versions = ((name, self.moves[name][1]) for name in sorted(chosen))
        return commits + [bad.get(name) or Candidate(package=name, label=label) for name, label in versions if label]

    def complete(self, chosen: Changes) -> Changes | None:
        """``chosen`` and what has to move with it. Every package ends up at its good or its bad version."""
        good = self.locks[GOOD]
        while chosen not in self.locks:
            kept = {name: v for name, v in good.packages.items() if name not in chosen or self.moves[name][1]}
            try:
                lock = self.lab.resolve(self.workload, self.pins(chosen), hold=replace(good, packages=kept))
            except Unresolvable:
                return None
            moved = frozenset(self._moves(good, lock))
            if not moved <= self.bad:
                return None
            if moved <= chosen:
                self.locks.setdefault(moved, replace(lock, moved={}))
                return moved
            chosen |= moved
        return chosen

    def label(self, chosen: Changes) -> str:
        if chosen in (GOOD, self.bad):
            return "bad" if chosen else "good"
        base, side, names = ("bad", 0, self.bad - chosen) if 2 * len(chosen) > len(self.bad) else ("good", 1, chosen)
        versions = {name: move[side] for name, move in self.moves.items() if name in names}
        parts = [f"{name} {short(version)}" if version else f"no {name}" for name, version in versions.items()]
        return f"{base} with {', '.join(parts)}"

    def reading(self, chosen: Changes) -> Reading:
        return reading_of(self._runs[chosen])

    def compare(self, before: Changes, after: Changes, metric: str, *, runs: int = 1) -> Comparison:
        """From at least ``runs`` runs a side, and from more while the figures are noisy."""
        while True:
            missing = [
                (chosen, sample)
                for chosen in dict.fromkeys((before, after))
                for sample in range(len(self._runs.setdefault(chosen, [])), runs)
            ]
            trials = [Trial(self.workload, self.locks[each], self.label(each), sample=n) for each, n in missing]
            for (chosen, _), point in zip(missing, self.lab.measure(trials), strict=True):
                self._runs[chosen].append(point)
            noise = max(self.reading(chosen).spread(metric) for chosen in self._runs)
            found = compare(self.reading(before), self.reading(after), metric, self.lab.options.threshold, noise=noise)
            if found != "noisy" or runs >= MAX_RUNS:
                return found
            runs += 1

    def points(self) -> list[Point]:
        """One for each mixture that was measured, the two ends first."""
        return [folded(runs) for runs in self._runs.values()]


def _suspicion(name: str) -> tuple[int, bool, str]:
    return SUSPECTS.index(name) if name in SUSPECTS else len(SUSPECTS), name not in WELL_KNOWN, name
