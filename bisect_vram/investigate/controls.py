"""When other packages moved at a boundary too: the runs that tell their effect from the package's."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec.structs import replace

from ..envs.lock import Lock
from ..envs.resolve import differences
from ..results.result import Change, Note, Point
from ..search import Reading, compare
from ..session.session import Lab, Trial
from .range_runs import reading_of, short


def _transplant(package: str, donor: Lock, host: Lock) -> Lock:
    """``host`` with ``donor``'s version of one package, whatever the metadata says: if it runs, it is evidence.

    What only the donor has comes along, since the package may import it.
    """
    packages = {name: version for name, version in (donor.packages | host.packages).items() if name != package}
    if package in donor.packages:
        packages[package] = donor.packages[package]
    sources = [source for source in host.sources if source.package != package]
    sources += [source for source in donor.sources if source.package == package]
    return replace(host, packages=dict(sorted(packages.items())), sources=sources, moved={}, notes=[])


def _objected_to(failure: Point, mixture: Lock, own: Lock) -> dict[str, str]:
    """Versions to claim where an import refuses another package by its number, as transformers does tokenizers."""
    return {
        name: own.packages[name]
        for name, version in mixture.packages.items()
        if own.packages.get(name, version) != version and "://" not in own.packages[name]
        if name in (failure.reason or "") and version in (failure.reason or "")
    }


def attribute(lab: Lab, change: Change, trials: Sequence[Trial], readings: Sequence[Reading]) -> list[Point]:
    """Fill in what else moved and whose doing the change is. Returns the controls that were run."""
    old, new = (trial.lock for trial in trials)
    assert isinstance(old, Lock) and isinstance(new, Lock)
    package = change.package
    change.also_moved = differences(old, new, but=[package])
    if not change.also_moved:
        return []
    others = ", ".join(list(change.also_moved)[:4]) + (" and others" if len(change.also_moved) > 4 else "")
    controls: list[Point] = []

    def side_of(donor: int, label: str) -> int | None:
        """Which side a mixture behaves like: 0, 1, or ``None`` if it does not run or is like neither."""
        lock = _transplant(package, (old, new)[donor], (new, old)[donor])
        if lock.key in (old.key, new.key) or (package == "torch" and old.python != new.python):
            return None
        trial = replace(trials[donor], lock=lock, label=label, control=True)
        [point] = lab.measure([trial])
        if point.failed_in == "import" and (claims := _objected_to(point, lock, (old, new)[donor])):
            message = f"{', '.join(claims)} reported the version that {package} insists on, and ran its own code."
            [point] = lab.measure([replace(trial, lock=replace(lock, claims=claims, notes=[Note("control", message)]))])
        controls.append(point)
        mixed = reading_of([point])
        for side, pair in enumerate(((mixed, readings[1]), (readings[0], mixed))):
            alike = compare(readings[side], mixed, change.metric, lab.options.threshold) == "same"
            alike = alike or readings[side].status == mixed.status == "oom"
            if alike and compare(*pair, change.metric, lab.options.threshold) == change.direction:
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
        ran = any(point.status in ("ok", "oom") for point in controls)
        why = "the mixtures of the two sides give no clear answer" if ran else "no mixture of the two sides runs"
        change.control = f"{package} cannot be separated from {others}: {why}."
    return controls
