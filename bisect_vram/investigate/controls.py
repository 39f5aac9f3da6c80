"""When other packages moved at a boundary too: the runs that tell their effect from the package's."""

from __future__ import annotations

from msgspec.structs import replace

from ..envs.lock import Lock
from ..envs.resolve import differences
from ..results.labels import short
from ..results.result import Change, Note, Point, Threshold
from ..search import Reading, differs
from ..search.comparison import seems
from ..session.session import Session
from .confirm import Runs
from .mixtures import force


def _objected_to(failure: Point, mixture: Lock, own: Lock) -> dict[str, str]:
    """Versions to claim where an import refuses another package by its number, as transformers does tokenizers."""
    return {
        name: own.packages[name]
        for name, version in mixture.packages.items()
        if own.packages.get(name, version) != version and "://" not in own.packages[name]
        if name in (failure.reason or "") and version in (failure.reason or "")
    }


def _alike(control: Reading, side: Reading, metric: str, threshold: Threshold) -> bool:
    """The control did the side's work, and lies among its runs or no further from them than counts as a change."""
    if control.short_of(side) or not control.levels(metric):
        return False
    [level], levels = control.levels(metric), side.levels(metric)
    nearest = min(max(level, min(levels)), max(levels))
    return not differs(level, nearest, threshold.of(metric))


def attribute(session: Session, change: Change, earlier: Runs, later: Runs) -> list[Point]:
    """Fill in what else moved and whose doing the change is. Returns the controls that were run."""
    assert earlier.trial and later.trial
    trials, readings = (earlier.trial, later.trial), (earlier.reading, later.reading)
    old, new = earlier.trial.lock, later.trial.lock
    package = change.package
    change.also_moved = differences(old, new, but=[package])
    if not change.also_moved:
        return []
    others = ", ".join(list(change.also_moved)[:4]) + (" and others" if len(change.also_moved) > 4 else "")
    controls: list[Point] = []

    def side_of(donor: int, label: str) -> int | None:
        """Run one side's version of the package among the other side's packages.

        Returns the side that this behaves like: 0, 1, or None if it does not run or is like neither.
        """
        lock = force((new, old)[donor], (old, new)[donor], [package])
        if lock.key in (old.key, new.key) or (package == "torch" and old.python != new.python):
            return None
        trial = replace(trials[donor], environment=lock, label=label, control=True)
        [point] = session.measure([trial])
        if point.failed_in == "import" and (claims := _objected_to(point, lock, (old, new)[donor])):
            message = f"{', '.join(claims)} reported the version that {package} insists on, and ran its own code."
            [point] = session.measure(
                [replace(trial, environment=replace(lock, claims=claims, notes=[Note("control", message)]))]
            )
        controls.append(point)
        mixed = Runs(trial, [point]).reading
        for side, pair in enumerate(((mixed, readings[1]), (readings[0], mixed))):
            if _alike(mixed, readings[side], change.metric, session.threshold) and (
                seems(*pair, change.metric, session.threshold) == change.direction
            ):
                return side
        return None

    before, after = short(change.before), short(change.after)
    package_only, others_only = f"{after} with the earlier {others}", f"{before} with the later {others}"
    newcomers = any(was is None for was, _ in change.also_moved.values())
    by_package = side_of(1, package_only)
    by_others = side_of(0, others_only) if by_package != 1 or newcomers else None
    if by_others == 1 and (by_package != 1 or newcomers):
        change.attribution = "others"
        change.control = f"{package} {others_only} shows the change already."
    elif by_package == 1:
        change.attribution = "package"
        change.control = f"{package} {package_only} shows the change too."
    elif by_others == 0 and by_package == 0:
        change.attribution = "together"
        change.control = f"Neither {package} {package_only} nor {others_only} shows the change."
    elif by_others == 0:
        change.attribution = "package"
        change.control = f"{package} {others_only} does not show the change."
    else:
        change.attribution = "inseparable"
        ran = any(point.ran for point in controls)
        why = "the mixtures of the two sides give no clear answer" if ran else "no mixture of the two sides runs"
        change.control = f"{package} cannot be separated from {others}: {why}."
    return controls
