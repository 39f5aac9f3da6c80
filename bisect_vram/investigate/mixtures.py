"""Environments between a good one and a bad one: the good one, with some packages as the bad one has them."""

from __future__ import annotations

from collections.abc import Collection, Mapping

from msgspec.structs import replace

from ..envs.lock import Lock
from ..envs.resolve import differences
from ..results.labels import short
from ..results.result import Moves, Point
from ..search import MAX_RUNS, Comparison, Verdict, compare, runs_needed
from ..session.session import Session
from ..session.trial import Trial
from ..support.errors import Unresolvable
from ..versions.candidate import Candidate
from ..versions.packages import SUSPECTS, TORCH_COMPANIONS, WELL_KNOWN, is_part_of_torch
from .confirm import Runs, confirm, run_again

#: A mixture is named by the packages that it takes from the bad environment.
Changes = frozenset[str]
GOOD: Changes = frozenset()


def force(old: Lock, new: Lock, chosen: Collection[str]) -> Lock:
    """``old`` with ``new``'s versions of ``chosen``, whatever the metadata says: if it runs, it is evidence.

    What only ``new`` has comes along, since the chosen packages may import it. ``python`` may be chosen too.
    """

    def side(name: str) -> Lock:
        if is_part_of_torch(name) and old.versions.get("torch") != new.versions.get("torch"):
            return side("torch")
        return new if name in chosen or name not in (*old.versions, "python") else old

    names = sorted({*old.versions, *new.versions})
    return replace(
        new,
        packages={name: side(name).packages[name] for name in names if name in side(name).packages},
        sources=[source for name in names for source in side(name).sources if source.package == name],
        torch_backend=side("torch").torch_backend,
        python=side("python").python,
        interpreter=side("python").interpreter,
        moved={},
        notes=[],
    )


class Mixtures:
    """Mixtures go through the resolver, or are made ``by_force`` where the two ends cannot be resolved again.

    ``pins`` are the versions that the user named in the bad environment.
    """

    def __init__(
        self, session: Session, good: Runs, bad: Runs, pins: Mapping[str, Candidate], by_force: bool = False
    ) -> None:
        assert good.trial and bad.trial
        self.session, self.workload = session, bad.trial.workload
        self._good, self._bad, self._pins, self._by_force = good.trial.lock, bad.trial.lock, pins, by_force
        moves = self._moves(self._bad)
        #: Each package that differs, the likeliest cause first, with its good and its bad version.
        self.moves = {name: moves[name] for name in sorted(moves, key=self._suspicion)}
        self.bad: Changes = frozenset(moves)
        self.locks = {self.bad: self._bad, GOOD: self._good}
        self.runs = {GOOD: good}
        self.runs.setdefault(self.bad, bad)

    def candidate(self, package: str, side: int) -> Candidate:
        """A package as the good (0) or the bad (1) environment has it."""
        lock = (self._good, self._bad)[side]
        if side and package in self._pins:
            return self._pins[package]
        for source in lock.sources:
            if source.package == package:
                return self.session.candidate(package, source.commit, source.repo)
        return Candidate(package=package, label=lock.packages[package])

    def pins(self, chosen: Changes) -> list[Candidate]:
        """The bad versions of ``chosen``, and every package that comes from a commit, which holding does not keep."""
        commits = [self.candidate(source.package, 0) for source in self._good.sources if source.package not in chosen]
        return commits + [self.candidate(name, 1) for name in sorted(chosen) if name in self._bad.versions]

    def complete(self, chosen: Changes) -> Changes | None:
        """``chosen`` and what has to move with it, or None if no environment holds that."""
        while chosen not in self.locks:
            lock = self._mix(chosen)
            if lock is None or not (moved := frozenset(self._moves(lock))) <= self.bad:
                return None
            if moved <= chosen:
                self.locks.setdefault(moved, replace(lock, moved={}))
                return moved
            chosen |= moved
        return chosen

    def compare(self, before: Changes, after: Changes, metric: str) -> Comparison:
        """A first look, from one run a side unless the figures are noisy."""
        sides = [self._runs_of(chosen) for chosen in dict.fromkeys((before, after))]
        for runs in range(1, MAX_RUNS + 1):
            run_again(self.session, [side for side in sides if len(side.points) < runs])
            readings = {chosen: each.reading for chosen, each in self.runs.items()}
            pair, others = (readings[before], readings[after]), readings.values()
            found = compare(*pair, metric, self.session.threshold, others)
            if found != "noisy" or not runs_needed(*pair, metric, others):
                break
        return found

    def confirm(self, before: Changes, after: Changes, metric: str) -> Verdict:
        return confirm(self.session, self._runs_of(before), self._runs_of(after), [metric])

    def points(self) -> list[Point]:
        """One for each mixture that was measured, the two ends first."""
        return [runs.point for runs in self.runs.values()]

    def trials(self) -> dict[str, Trial]:
        return {runs.trial.label: runs.trial for runs in self.runs.values() if runs.trial}

    def _mix(self, chosen: Changes) -> Lock | None:
        if self._by_force:
            return force(self._good, self._bad, chosen | TORCH_COMPANIONS if "torch" in chosen else chosen)
        kept = {name: v for name, v in self._good.packages.items() if name not in chosen or self.moves[name][1]}
        try:
            return self.session.resolve(self.workload, self.pins(chosen), hold=replace(self._good, packages=kept))
        except Unresolvable:
            return None

    def _moves(self, lock: Lock) -> Moves:
        moves = differences(self._good, lock, but=[] if self._by_force else ["python"])
        return {name: move for name, move in moves.items() if not is_part_of_torch(name)}

    def _runs_of(self, chosen: Changes) -> Runs:
        if chosen not in self.runs:
            self.runs[chosen] = Runs(Trial(self.workload, self.locks[chosen], self._label(chosen)))
        return self.runs[chosen]

    def _label(self, chosen: Changes) -> str:
        base, side, names = ("bad", 0, self.bad - chosen) if 2 * len(chosen) > len(self.bad) else ("good", 1, chosen)
        versions = {name: move[side] for name, move in self.moves.items() if name in names}
        parts = [f"{name} {short(version)}" if version else f"no {name}" for name, version in versions.items()]
        return f"{base} with {', '.join(parts)}"

    def _suspicion(self, name: str) -> tuple[int, bool, bool, str]:
        rank = SUSPECTS.index(name) if name in SUSPECTS else len(SUSPECTS)
        return rank, name not in self._pins, name not in WELL_KNOWN, name
