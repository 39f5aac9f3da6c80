"""From a package that is to blame to the release of it that did it, with everything else held."""

from __future__ import annotations

from contextlib import suppress

from ..results.result import Change, Direction, Note
from ..support.errors import Error
from ..versions.candidate import Candidate
from ..versions.index import parse_version
from .culprits import Group
from .evidence import Evidence
from .mixture_runs import Changes
from .mixtures import Mixtures
from .range_runs import RangeRuns
from .ranges import bisect


def narrow(mixtures: Mixtures, groups: list[Group], direction: Direction | None = None) -> list[Evidence]:
    """One search for each culprit. Where it finds no change (in ``direction``), the whole move is the change."""
    found = []
    for package in mixtures.moves:
        if own := [group for group in groups if package in group.culprits]:
            group, evidence = own[0], Evidence()
            if group.needed or len(group.changes) == 1:
                metrics = list(dict.fromkeys(each.metric for each in own))
                evidence = search_releases(
                    mixtures, package, metrics, group.base | group.changes, group.base | group.needed
                )
            explained = {change.metric for change in evidence.changes if direction in (None, change.direction)}
            evidence.changes += [whole_move(mixtures, package, each) for each in own if each.metric not in explained]
            found.append(evidence)
    return found


def search_releases(mixtures: Mixtures, package: str, metrics: list[str], held: Changes, pinned: Changes) -> Evidence:
    """Bisect between a package's two versions, in the mixture ``held``, where ``pinned`` packages may not move."""
    if not _has_releases(mixtures, package):
        return Evidence()
    try:
        pins = [pin for pin in mixtures.pins(pinned) if pin.package != package]
        range_ = RangeRuns(
            mixtures.experiment, mixtures.workload, _between(mixtures, package), mixtures.locks[held], pins
        )
        return bisect(range_, metrics)
    except Error as error:  # The package is to blame even so, and that answer must not be lost.
        message = f"The versions of {package} between the two could not be searched: {error}"
        mixtures.experiment.note(Note("not-narrowed", message))
        return Evidence()


def whole_move(mixtures: Mixtures, package: str, group: Group) -> Change:
    """From the package's good version straight to its bad one."""
    assert group.step
    labels = [version or "absent" for version in mixtures.moves[package]]
    change = group.step.change(mixtures.workload.name, package, labels)
    if _has_releases(mixtures, package):
        with suppress(Error):
            change.untested = [candidate.label for candidate in _between(mixtures, package)[1:-1]]
    change.also_moved = {name: mixtures.moves[name] for name in sorted(group.changes - {package})}
    if change.also_moved:
        change.attribution = "together" if len(group.needed) > 1 else "package" if group.needed else "inseparable"
    return change


def _has_releases(mixtures: Mixtures, package: str) -> bool:
    return package != "python" and all(mixtures.moves[package])


def _between(mixtures: Mixtures, package: str) -> list[Candidate]:
    """The releases or commits from the older of its two versions to the newer."""
    experiment, ends = mixtures.experiment, [mixtures.candidate(package, side) for side in (0, 1)]
    repo = next((end.repo for end in ends if end.commit), None)
    labels = [end.label for end in ends]
    if repo:
        ends = [end if end.date else experiment.candidate(package, end.label) for end in ends]
        labels = [end.label for end in sorted(ends, key=lambda end: end.date.timestamp() if end.date else 0)]
    elif all(map(parse_version, labels)):
        labels = [str(version) for version in sorted(filter(None, map(parse_version, labels)))]
    return experiment.candidates(package, "..".join(labels), mixtures.workload.paths_in(package), repo)
