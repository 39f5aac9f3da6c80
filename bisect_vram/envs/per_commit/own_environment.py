"""A commit that brings its own environment: what it says of a package holds, and the rest stays as it is held."""

from __future__ import annotations

from msgspec.structs import replace

from ...results.labels import short
from ...results.options import Options
from ...results.result import Moves
from ...support.errors import InputError, Unresolvable
from ...versions.candidate import Candidate
from ...versions.packages import is_part_of_torch
from ...workloads.workload import Workload
from ..lock import Lock
from ..request import UserRequirements
from . import bounds
from .side import side_of


def wanted(
    workload: Workload, commit: Candidate, hold: Lock | None, options: Options
) -> tuple[Workload, UserRequirements, Lock | None]:
    """The commit's repro, what it asks for, and ``hold`` if that can be kept whole.

    Where the held commit says something else of any package, its other versions are only preferred. A package
    that only the held commit needs is then not installed: libraries act on what they find.
    """
    plan, side = workload.per_commit, side_of(workload, commit, options)
    assert plan
    ranges = {name: each for name in (*plan.lowest, *plan.latest) if (each := bounds.allowed(side, name)) is not None}
    newest = {name: bounds.newest_in(name, allowed) for name, allowed in ranges.items()}
    requested = replace(
        side.requested,
        lowest=[f"{name}{ranges[name]}" for name in plan.lowest if ranges.get(name)],
        admitted=[f"{name}=={version}" for name, version in newest.items() if version and name in plan.latest],
    )
    held = next((source for source in hold.sources if source.package == plan.package), None) if hold else None
    if hold is None or held is None:
        return side.repro, requested, hold
    other = side_of(workload, held, options)
    touched = side.differs_from(other)
    other_python = requested.python != other.requested.python
    if not (touched or other_python):
        return side.repro, requested, hold
    kept = {
        name: version if "://" in version else version.partition("+")[0]
        for name, version in hold.packages.items()
        if name not in touched and not is_part_of_torch(name)
    }
    python = requested.python if other_python else hold.python
    return side.repro, replace(requested, preferred=requested.preferred | kept, python=python), None


def checked(lock: Lock, requested: UserRequirements, hold: Lock | None, moved: Moves) -> Lock:
    """Raises ``Unresolvable`` where the lock is not what the commit would run."""
    used = lock.packages.keys() - set(requested.overridden)
    gave_way = [name for name in used if requested.locked.get(name, lock.packages[name]) != lock.packages[name]]
    try:
        for stated in requested.own_files:
            stated.require_clear(used)
            stated.require_published(gave_way)
    except InputError as error:
        raise Unresolvable(str(error), error.hint) from None
    for ours, theirs in zip(lock.sources[:1], hold.sources[:1] if hold else [], strict=False):
        if unseen := sorted(set(ours.lacking) ^ set(theirs.lacking)):
            path, _, commit = unseen[0].rpartition("@")
            cure = f"run `git submodule update --init --recursive` with a commit that has {path} checked out"
            raise Unresolvable(f"the submodule {path} moved, and the clone lacks its commit {short(commit)}: {cure}")
    # A held version that had to give way is in ``moved``. Only the commit's own need a note.
    notes = [note for note in lock.notes if note.kind != "moved" or note.message.partition(" ")[0] in requested.locked]
    return replace(lock, moved=moved, notes=list(dict.fromkeys([*notes, *requested.notes])))
