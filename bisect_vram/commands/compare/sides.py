"""The two sides of a comparison, each a commit with the name that the user knows it by."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from ... import workloads
from ...envs.commits.projects import PACKAGING_FILES, names_by_folder
from ...envs.folders import name_from_folder, name_in
from ...results.labels import short
from ...results.result import Commit, Note
from ...support.errors import InputError, Unresolvable
from ...support.progress import Progress
from ...versions.candidate import Candidate
from ...versions.git import Repository, trees
from ...versions.git.checkout import Checkout
from ...versions.git.snapshots import snapshot
from ...versions.git.store import SUBDIRECTORY, ask_in
from ...versions.packages import GIT_ONLY
from ...workloads.workload import COMMAND

_WORKING_TREE = "working tree"
_PACKAGING = re.compile(rb"\[(project|build-system|metadata|tool\.(poetry|uv\.workspace))[].]|\bsetup\(")


class Sides(Struct, kw_only=True, frozen=True):
    top: Path  # of the checkout
    base: Candidate
    head: Candidate
    as_of: datetime | None  # the date to resolve at
    only_commit: Commit | None  # when one commit is all that lies between them
    words: list[str]  # the arguments that name the same two on another day
    notes: list[Note]

    @property
    def package(self) -> str:
        return self.head.package


def project_folder(top: Path, start: Path, repros: Sequence[str]) -> str:
    """The project that the command is about, as a folder of the checkout.

    It is the nearest at or above ``start``, else the nearest above a repro, else the only one that the checkout has.
    """
    for place in (start, *(Path(name.partition(":")[0]).resolve() for name in repros if not name.startswith(COMMAND))):
        for folder in (place, *place.parents):
            if folder.is_relative_to(top) and _is_packaged(folder):
                return os.path.relpath(folder, top)
    if start != top and (start / "requirements.txt").is_file():  # a project of scripts
        return os.path.relpath(start, top)
    files = ask_in(top, "ls-files", "-z", "--", *(f"*/{name}" for name in PACKAGING_FILES)).split("\0")
    folders = {os.path.dirname(name) for name in files if name and _is_packaged((top / name).parent)}
    has_scripts = (top / "requirements.txt").is_file() or any(top.glob("*.py"))
    return folders.pop() if len(folders) == 1 and not has_scripts else "."


def _is_packaged(folder: Path) -> bool:
    """Not by a file that only holds the settings of a linter."""
    for name in PACKAGING_FILES:
        with suppress(OSError):
            if _PACKAGING.search((folder / name).read_bytes()):
                return True
    return False


def choose_sides(
    checkout: Checkout,
    base: str | None,
    head: str | None,
    default_branch: str | None,
    progress: Progress | None,
    project: str = ".",
) -> Sides:
    """``base`` may be ``A..B``, or ``A...B`` for the merge base, with B left out or given as ``head``.

    ``project`` is the project's folder in the checkout.
    """
    base, dots, end = re.split(r"(\.{2,3}|$)", base or "", maxsplit=1)
    if end and head:
        raise InputError(f"{base}{dots}{end} names both commits, so {head} is one too many.")
    head = end or head
    if head and head == base:
        raise InputError(
            f"{head} would be compared with itself.", "Leave the second out to compare the working tree with it."
        )
    tip = checkout.resolve(head) if head else checkout.head
    from_fork = not base or dots == "..."
    if branch := base or default_branch:
        old = checkout.merge_base(branch, tip) if from_fork else checkout.resolve(branch)
    else:
        branch, old = checkout.fork_point(tip)

    # Even two commits are read through the snapshot's repository: in a partial clone, git would fetch into the user's.
    tree = snapshot(name_from_folder(checkout.top / project), checkout.top, progress)
    new = tip if head else tree.label
    repository = Repository.open(tree.package, tree.repo if project == "." else f"{tree.repo}{SUBDIRECTORY}{project}")
    repository = Repository(_package(checkout.top / project, repository, [new, old]), repository.store)

    def side(commit: str, name: str) -> Candidate:
        found = repository.candidate(commit)
        assert found.commit
        # With no parents, the two are not searched as a line of history.
        return replace(found, name=name, commit=checkout.linked(found.commit), parents=())

    before = side(old, _name(branch, old))
    if head:
        name = _name(head, new)
    elif new == tip and checkout.branch not in ("", before.name):
        name = checkout.branch
    else:
        name = f"{checkout.branch} ({_WORKING_TREE})" if checkout.branch else _WORKING_TREE
    after = replace(side(new, f"{name} (head)" if name == before.name else name), folder=str(checkout.top))

    notes = []
    if from_fork and old != checkout.resolve(branch):
        message = f"{before.name} stands for its merge base with {short(after.title)}, commit {short(old)}."
        notes.append(Note("merge-base", message))
    contents = [(repository.files(commit), trees.lacking(repository.store, commit)) for commit in (old, new)]
    if contents[0] == contents[1]:
        notes.append(Note("same-files", f"{short(after.title)} has the same files as {short(before.title)}."))
    return Sides(
        top=checkout.top,
        base=before,
        head=after,
        as_of=_date(checkout, repository, before, tip, from_fork),
        only_commit=after.commit if new == tip and repository.candidate(new).parents == (old,) else None,
        words=[old, *([new] if head else [])],
        notes=notes,
    )


def _name(typed: str, commit: str) -> str:
    return commit if len(typed) > 6 and commit.startswith(typed) else re.sub(r"^refs/[^/]+/(?!\d+/)", "", typed)


def _package(top: Path, repository: Repository, commits: list[str]) -> str:
    """A project that no index has is known by its scripts: sd-scripts' own packaging calls it ``library``."""
    for workload in workloads.catalog():
        upstream, script = workload.upstream, workload.script
        if upstream and upstream.package in GIT_ONLY and script and (top / script).is_file():
            return upstream.package
    for commit in commits:
        stated = names_by_folder(repository.store, repository.files(commit))
        if name := stated.get(repository.store.project_folder):
            return name
        with suppress(Unresolvable):  # That side's point will say why.
            return name_in(repository, commit)
    return repository.package


def _date(checkout: Checkout, repository: Repository, base: Candidate, tip: str, from_fork: bool) -> datetime | None:
    """That of the branch's start, so that new commits on it leave the base's environment, and figures, as they were."""
    if from_fork:
        return base.date
    with suppress(InputError):
        tip = checkout.fork_point(tip)[1]
    return max(filter(None, [base.date, repository.candidate(tip).date]), default=None)
