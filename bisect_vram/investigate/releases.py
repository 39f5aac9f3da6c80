"""From a package that is to blame to the release of it that did it, with everything else held."""

from __future__ import annotations

from dataclasses import dataclass, field

from .. import versions
from ..results.result import Change, Note, Point, Scan
from ..support.errors import InputError
from ..versions.candidate import Candidate
from ..versions.index import parse_version
from . import bisect
from .culprits import Group
from .mixtures import Mixtures


@dataclass
class Narrowed:
    points: list[Point] = field(default_factory=list)
    changes: list[Change] = field(default_factory=list)
    scans: list[Scan] = field(default_factory=list)
    controls: list[Point] = field(default_factory=list)


def narrow(mixtures: Mixtures, groups: list[Group]) -> Narrowed:
    found = Narrowed()
    for package in mixtures.moves:
        own = [group for group in groups if package in group.culprits]
        if not own:
            continue
        group, changes = own[0], []
        chosen = group.base | group.changes
        candidates = _between(mixtures, package) if group.needed or len(group.changes) == 1 else []
        if candidates:
            partners = mixtures.pins(chosen & (group.base | group.needed))
            findings = bisect(
                mixtures.lab,
                mixtures.workload,
                candidates,
                list(dict.fromkeys(each.metric for each in own)),
                hold=mixtures.locks[chosen],
                pins=[pin for pin in partners if pin.package != package],
            )
            changes = list(findings.changes)
            found.points += findings.points
            found.scans += findings.scans
            found.controls += findings.controls
        unexplained = [each for each in own if all(change.metric != each.metric for change in changes)]
        found.changes += [*changes, *(_whole_step(mixtures, package, each) for each in unexplained)]
    return found


def _between(mixtures: Mixtures, package: str) -> list[Candidate]:
    """The releases or commits from the older of its two versions to the newer."""
    labels = [label for label in mixtures.moves[package] if label]
    if len(labels) < 2:
        return []
    pins = [end.pins[package] for end in (mixtures.ends.good, mixtures.ends.bad) if package in end.pins]
    repo = next((pin.repo for pin in pins if pin.commit), None)
    if repo and len(pins) == 2 and all(pin.date for pin in pins):
        labels = [pin.label for pin in sorted(pins, key=lambda pin: pin.date.timestamp() if pin.date else 0)]
    elif all(map(parse_version, labels)):
        labels = [str(version) for version in sorted(filter(None, map(parse_version, labels)))]
    lab = mixtures.lab
    try:
        return versions.candidates(package, "..".join(labels), repo=repo, pre=lab.options.pre, progress=lab.progress)
    except InputError as error:
        lab.note(Note("not-narrowed", f"The versions of {package} between the two could not be listed: {error}"))
        return []


def _whole_step(mixtures: Mixtures, package: str, group: Group) -> Change:
    """From its good version straight to its bad one."""
    before, after = mixtures.reading(group.base), mixtures.reading(group.base | group.changes)
    old, new = mixtures.moves[package]
    outcome = mixtures.compare(group.base, group.base | group.changes, group.metric)
    change = Change(
        repro=mixtures.workload.name,
        package=package,
        metric=group.metric,
        direction="fix" if outcome == "fix" else "regression",
        before=old or "absent",
        after=new or "absent",
        before_bytes=before.value(group.metric),
        after_bytes=after.value(group.metric),
        lower_bound="after" if after.status == "oom" else "before" if before.status == "oom" else None,
        confirmed=True,
        also_moved={name: mixtures.moves[name] for name in sorted(group.changes - {package})},
    )
    if len(group.changes) > 1:
        change.attribution = "together" if len(group.needed) > 1 else "package" if group.needed else "inseparable"
    return change
