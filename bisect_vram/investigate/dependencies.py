"""When dependencies moved with a commit: the steps of ``blame``, with the commit's own code as one more suspect."""

from __future__ import annotations

from msgspec.structs import replace

from ..envs.lock import Lock
from ..experiment.experiment import Experiment
from ..results.labels import short
from ..results.result import Change, Point
from ..support.sizes import format_size
from ..support.text import some
from ..versions.packages import TORCH_COMPANIONS
from .confirm import Runs
from .culprits import Group, find_causes
from .mixture_runs import GOOD, Changes
from .mixtures import Mixtures, force


class _OfCommits(Mixtures):
    """Mixtures of two commits' environments, each with the repro of the commit whose code it has."""

    def __init__(self, experiment: Experiment, change: Change, earlier: Runs, later: Runs) -> None:
        super().__init__(experiment, earlier, later, {}, by_force=True)
        self._change = change

    def _mix(self, chosen: Changes) -> Lock | None:
        """A package that the change adds may be the cause, so it does not come along unasked."""
        lock = force(self._good, self._bad, chosen | TORCH_COMPANIONS if "torch" in chosen else chosen)
        added = {name for name, (was, _) in self.moves.items() if was is None} - chosen
        return replace(lock, packages={name: version for name, version in lock.packages.items() if name not in added})

    def _unrun(self, chosen: Changes, label: str) -> Runs:
        trial = self.runs[self.bad if self._change.package in chosen else GOOD].trial
        assert trial
        return Runs(replace(trial, environment=self.locks[chosen], label=label, control=True))

    def _label(self, chosen: Changes) -> str:
        change = self._change
        side = int(change.package in chosen)
        others = [name for name in self.moves if name != change.package and (name in chosen) != side]
        settings = [self._setting(name, self.moves[name][1 - side]) for name in others]
        return f"{short((change.before, change.after)[side])} with {', '.join(settings)}"


def blame_dependencies(experiment: Experiment, change: Change, earlier: Runs, later: Runs) -> list[Point]:
    """Fill in whose doing the change is. Returns the controls, or none if they gave no answer."""
    mixtures = _OfCommits(experiment, change, earlier, later)
    causes = find_causes(mixtures, change.metric, change.direction)
    groups = [group for group in causes.groups if group.step]
    if not groups or not all(group.needed or change.package not in group.changes for group in groups):
        return []
    culprits = frozenset[str]().union(*(group.culprits for group in groups))
    others = culprits - {change.package}
    change.attribution = "package" if not others else "together" if change.package in culprits else "others"
    named = others or mixtures.bad - {change.package}
    change.also_moved = {name: move for name, move in mixtures.moves.items() if name in named}
    sentences = [_told(change, mixtures, group) for group in groups]
    if cleared := [name for name in mixtures.moves if name in causes.cleared]:
        sentences.append(f"Cleared: {some(_subject(change, mixtures, name) for name in cleared)}.")
    change.control = " ".join(sentences)
    return mixtures.points()[2:]


def _told(change: Change, mixtures: Mixtures, group: Group) -> str:
    assert group.step
    named = some(_subject(change, mixtures, name) for name in mixtures.moves if name in group.culprits)
    part = group.step.change(change.repro, change.package, [change.before, change.after])
    amount = format_size(abs(part.after_bytes - part.before_bytes))
    if group.base:
        return f"On top of that, {named} moves {change.metric} by a further {amount}."
    return f"With the rest unchanged, {named} moves {change.metric} by {amount}."


def _subject(change: Change, mixtures: Mixtures, name: str) -> str:
    if name == change.package:
        return f"the code of {short(change.after)}"
    version = mixtures.moves[name][1]
    return f"{name} {short(version)}" if version else f"the removal of {name}"
