"""Environments between a good one and a bad one: the good one, with some packages as the bad one has them."""

from __future__ import annotations

from collections.abc import Collection, Mapping

from msgspec.structs import replace

from ..envs.lock import Lock
from ..envs.resolve import differences
from ..experiment.experiment import Experiment
from ..experiment.trial import Trial
from ..results.labels import short
from ..results.result import Moves
from ..support.errors import Unresolvable
from ..versions.candidate import Candidate
from ..versions.packages import SUSPECTS, TORCH_COMPANIONS, WELL_KNOWN, is_part_of_torch
from .confirm import Runs
from .mixture_runs import GOOD, Changes, MixtureRuns


def force(old: Lock, new: Lock, chosen: Collection[str]) -> Lock:
    """``old`` with ``new``'s versions of ``chosen``, whatever the metadata says: if it runs, it is evidence.

    What only ``new`` has comes along, since the chosen packages may import it. ``python`` may be chosen too.
    """

    owners = {source.package: source.part_of for source in (*old.sources, *new.sources) if source.part_of}

    def side(name: str) -> Lock:
        if name in owners:
            return side(owners[name])
        if is_part_of_torch(name) and old.versions.get("torch") != new.versions.get("torch"):
            return side("torch")
        return new if name in chosen or name not in (*old.versions, "python") else old

    names = sorted({*old.versions, *new.versions})
    in_order = dict.fromkeys(source.package for source in (*new.sources, *old.sources))
    return replace(
        new,
        packages={name: side(name).packages[name] for name in names if name in side(name).packages},
        sources=[source for name in in_order for source in side(name).sources if source.package == name],
        torch_backend=side("torch").torch_backend,
        python=side("python").python,
        interpreter=side("python").interpreter,
        moved={},
        notes=[],
    )


class Mixtures(MixtureRuns):
    """Mixtures go through the resolver, or are made ``by_force`` where the two ends cannot be resolved again.

    ``pins`` are the versions that the user named in the bad environment.
    """

    side = "environment"

    def __init__(
        self, experiment: Experiment, good: Runs, bad: Runs, pins: Mapping[str, Candidate], by_force: bool = False
    ) -> None:
        assert good.trial and bad.trial
        self._good, self._bad, self._pins, self._by_force = good.trial.lock, bad.trial.lock, pins, by_force
        moves = self._moves(self._bad)
        super().__init__(experiment, {name: moves[name] for name in sorted(moves, key=self._suspicion)}, good, bad)
        self.locks = {self.bad: self._bad, GOOD: self._good}

    def candidate(self, package: str, side: int) -> Candidate:
        """A package as the good (0) or the bad (1) environment has it."""
        lock = (self._good, self._bad)[side]
        if side and package in self._pins:
            return self._pins[package]
        for source in lock.sources:
            if source.package == package:
                return self.experiment.candidate(package, source.commit, source.repo)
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

    def _mix(self, chosen: Changes) -> Lock | None:
        if self._by_force:
            return force(self._good, self._bad, chosen | TORCH_COMPANIONS if "torch" in chosen else chosen)
        kept = {name: v for name, v in self._good.packages.items() if name not in chosen or self.moves[name][1]}
        try:
            return self.experiment.resolve(self.workload, self.pins(chosen), hold=replace(self._good, packages=kept))
        except Unresolvable:
            return None

    def _moves(self, lock: Lock) -> Moves:
        moves = differences(self._good, lock, but=[] if self._by_force else ["python"])
        return {name: move for name, move in moves.items() if not is_part_of_torch(name)}

    def _unrun(self, chosen: Changes, label: str) -> Runs:
        return Runs(Trial(self.workload, self.locks[chosen], label))

    def _setting(self, name: str, value: str | None) -> str:
        return f"{name} {short(value)}" if value else f"no {name}"

    def _suspicion(self, name: str) -> tuple[int, bool, bool, str]:
        rank = SUSPECTS.index(name) if name in SUSPECTS else len(SUSPECTS)
        return rank, name not in self._pins, name not in WELL_KNOWN, name
