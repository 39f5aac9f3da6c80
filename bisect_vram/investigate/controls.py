"""When other packages moved at a boundary too: the runs that tell their effect from the package's."""

from __future__ import annotations

import re

from msgspec.structs import replace
from packaging.utils import canonicalize_name

from ..envs.lock import Lock
from ..envs.mend import quotes, raised_in
from ..envs.resolve import differences
from ..experiment.experiment import Experiment
from ..results.labels import short
from ..results.result import Change, Note, Point, Threshold
from ..search import Reading, differs
from ..search.comparison import seems
from ..support.text import some
from ..versions.packages import SUSPECTS, WELL_KNOWN
from .confirm import Runs
from .dependencies import blame_dependencies
from .mixtures import force

_MOST_NARROWING_RUNS = 8


def _objected_to(failure: Point, mixture: Lock, sides: tuple[Lock, Lock], package: str) -> dict[str, str]:
    """Versions to claim where one package refuses another by its number, as transformers does tokenizers."""
    message = re.sub(r"\S*/\S*", "", failure.message)
    words = {str(canonicalize_name(word)) for word in re.findall(r"\w(?:[\w-]*\w)?", message)}
    named = {
        name: other
        for name in words & mixture.packages.keys() - {raised_in(failure), *mixture.claims}
        for side in sides
        if (other := side.packages.get(name, "://")) != mixture.packages[name] and "://" not in other
    }
    if quoted := {name: other for name, other in named.items() if quotes(message, mixture.packages[name])}:
        return {name: other for name, other in quoted.items() if name != package} or quoted
    about_versions = re.search(r"\d\.\d|version|upgrade", message, re.IGNORECASE)
    return {name: other for name, other in named.items() if about_versions and name != package}


def _alike(control: Reading, side: Reading, metric: str, threshold: Threshold) -> bool:
    """The control did the side's work, and lies among its runs or no further from them than counts as a change."""
    if control.short_of(side) or not control.levels(metric):
        return False
    [level], levels = control.levels(metric), side.levels(metric)
    nearest = min(max(level, min(levels)), max(levels))
    return not differs(level, nearest, threshold.of(metric))


def _maybe_imported(side: Runs) -> set[str]:
    return {"python", *side.point.packages} - set(side.point.not_imported)


class _Controls:
    """Runs of mixtures of the two sides of a change. Side 0 is the earlier."""

    def __init__(self, experiment: Experiment, change: Change, earlier: Runs, later: Runs) -> None:
        assert earlier.trial and later.trial
        self.experiment, self.change = experiment, change
        self.trials, self.readings = (earlier.trial, later.trial), (earlier.reading, later.reading)
        self.locks = old, new = earlier.trial.lock, later.trial.lock
        self.moves = differences(old, new, but=[change.package])
        #: The packages that moved and that either side may have imported, the likeliest cause first.
        self.suspects = sorted(
            self.moves.keys() & (_maybe_imported(earlier) | _maybe_imported(later)),
            key=lambda name: (name not in SUSPECTS, name not in WELL_KNOWN, name),
        )
        self.points: list[Point] = []

    def swapped(self, donor: int) -> int | None:
        """Run one side's version of the package among the other side's packages."""
        package, (old, new) = self.change.package, self.locks
        if package == "torch" and old.python != new.python:
            return None
        lock = force(self.locks[1 - donor], self.locks[donor], [package])
        label = f"{self._label(donor)} with the {('later', 'earlier')[donor]} packages"
        return None if lock.key in (old.key, new.key) else self._side_of(lock, donor, label)

    def uncleared(self, donor: int) -> list[str]:
        """The suspects, less those that can go back to their earlier versions while the change still shows."""
        (old, new), left, runs = self.locks, list(self.suspects), 0
        unused = [name for name in self.moves if name not in left]
        size = len(left)
        while size > 1:
            size = (size + 1) // 2
            for group in [left[start : start + size] for start in reversed(range(0, len(left), size))]:
                kept = [name for name in left if name not in group]
                if not kept or runs == _MOST_NARROWING_RUNS:
                    continue
                chosen = {*kept, *unused, *([self.change.package] if donor else [])}
                lock = force(old, new, chosen)
                absent = {name for name, move in self.moves.items() if move[name in chosen] is None}
                lock = replace(lock, packages={name: v for name, v in lock.packages.items() if name not in absent})
                runs += 1
                if self._side_of(lock, donor, f"{self._label(donor)} with the later {some(kept, 4)}") == 1:
                    left = kept
        return left

    def _label(self, side: int) -> str:
        return short((self.change.before, self.change.after)[side])

    def _side_of(self, lock: Lock, donor: int, label: str) -> int | None:
        """The side that a mixture behaves like, or None if it does not run or is like neither."""
        experiment, change, readings = self.experiment, self.change, self.readings
        trial = replace(self.trials[donor], environment=lock, label=label, control=True)
        [point] = experiment.measure([trial])
        while point.status == "failed" and (more := _objected_to(point, lock, self.locks, change.package)):
            claims = dict(sorted((lock.claims | more).items()))
            message = f"To pass a version check, {some(claims)} reported another version, and ran unchanged otherwise."
            lock = replace(lock, claims=claims, notes=[Note("control", message)])
            experiment.say(f"{trial.title}: trying again past the check of the version of {some(sorted(more))}.")
            [point] = experiment.measure([replace(trial, environment=lock)])
        self.points.append(point)
        mixed = Runs(trial, [point]).reading
        for side, pair in enumerate(((mixed, readings[1]), (readings[0], mixed))):
            if _alike(mixed, readings[side], change.metric, experiment.threshold) and (
                seems(*pair, change.metric, experiment.threshold) == change.direction
            ):
                return side
        return None


def attribute(experiment: Experiment, change: Change, earlier: Runs, later: Runs) -> list[Point]:
    """Fill in whose doing the change is, and which other packages may have a part. Returns the controls."""
    controls = _Controls(experiment, change, earlier, later)
    if not controls.moves:
        return []
    plan = controls.trials[1].workload.per_commit
    if plan and plan.package == change.package and (points := blame_dependencies(experiment, change, earlier, later)):
        return points
    package, before, after = change.package, short(change.before), short(change.after)

    def name_others(donor: int) -> str:
        """A package can matter without an import, by being installed, but it is named only if no other can be."""
        names = controls.uncleared(donor) or list(controls.moves)
        change.also_moved = {name: controls.moves[name] for name in names}
        return some(names, 4)

    newcomers = any(was is None for was, _ in controls.moves.values())
    by_package = controls.swapped(1)
    by_others = controls.swapped(0) if by_package != 1 or newcomers else None
    change.attribution, change.also_moved = "package", controls.moves
    if by_others == 1:
        change.attribution = "others"
        change.control = f"{package} {before} with the later {name_others(0)} shows the change already."
    elif by_package == 1:
        change.control = f"The change remains when {package} {after} runs with the older versions of the others."
    elif by_others == 0 and by_package == 0:
        change.attribution = "together"
        change.control = f"It takes both {package} {after} and the later {name_others(1)}: neither shows it alone."
    elif by_others == 0:
        change.control = f"There is no change when {package} {before} runs with the newer versions of the others."
    elif not controls.suspects:
        change.control = "The script imported none of the other packages that changed."
    else:
        change.attribution = "inseparable"
        ran = any(point.ran for point in controls.points)
        why = "mixing old and new packages gives no clear answer" if ran else "no mix of old and new packages runs"
        change.control = f"{package} cannot be separated from {name_others(1)}: {why}."
    return controls.points
