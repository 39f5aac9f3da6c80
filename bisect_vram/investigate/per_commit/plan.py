"""Before any run: where the repro lies, and what differs between the commits besides their code."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from ...envs.per_commit import bounds, listings, setup_files
from ...envs.per_commit.listings import files_of
from ...envs.per_commit.side import Side, side_of
from ...experiment.experiment import Experiment
from ...results.result import Note
from ...runs.checkouts import within
from ...runs.inputs.reads import content_state
from ...support import cache
from ...support.errors import Unresolvable
from ...support.text import some
from ...versions.candidate import Candidate
from ...versions.git import Repository, trees
from ...versions.git.store import ask_in
from ...workloads.workload import InCheckout, PerCommit, Workload

_MOST_COMPARED = 8  # Of a longer range, only the ends are read to learn what moves.


def checkout_for(workload: Workload, newest: Candidate) -> Path | None:
    """The user's clone of the repository: one that the repro lies or starts in, or else ``--repo``."""
    for folder in () if workload.shipped else (workload.folder, *workload.data_folders):
        top = ask_in(Path(folder), "rev-parse", "--show-toplevel")
        if top and ask_in(Path(top), "cat-file", "-t", newest.label):
            return Path(top)
    return Repository.open(newest.package, newest.repo).store.top


def planned(
    experiment: Experiment,
    workload: Workload,
    commits: Sequence[Candidate],
    top: Path | None,
    with_: Mapping[str, list[str]] | None = None,
) -> Workload:
    """The repro, set to run at each commit as that commit would run it. ``top`` is the user's checkout."""
    newest = commits[-1]
    repository = Repository.open(newest.package, newest.repo)
    compared = commits if len(commits) <= _MOST_COMPARED else [commits[0], newest]
    files = [files_of(repository, commit.label) for commit in compared]
    if top and _uses_checkout(workload, top):
        workload = replace(workload, checkout=_in_checkout(workload, top, newest, files))
    given = _given_files(experiment.options.requirement_files, top, files) if top else {}
    plan = PerCommit(
        package=newest.package,
        repro=workload,
        newest=newest.label,
        top=str(top or ""),
        given_files=given,
        with_=dict(with_ or {}),
        changed_files=_changed_files(repository, files, list(given.values())),
    )

    def sides() -> list[tuple[trees.Tree, Side]]:
        found = []
        for commit, tree in zip(compared, files, strict=True):
            with suppress(Unresolvable):  # Its point will say why.
                found.append((tree, side_of(replace(workload, per_commit=plan), commit, experiment.options)))
        return found

    plan = replace(plan, optional=setup_files.moved((tree, side.optional) for tree, side in sides()))
    read = [side for _, side in sides()]
    moved = sorted({name for side in read for name in side.differs_from(read[0])})
    if unread := sorted(
        set(filter(listings.is_listing, plan.changed_files)).difference(*(side.files for side in read))
    ):
        message = f"These changed, but are not the project's or the repro's: {some(unread)}. To install one, use -r."
        experiment.note(Note("environment", message))
    lowest, latest = bounds.split(read, moved)
    # A search is resolved at its newest commit's date. A comparison is at its base's, which may be too early.
    return replace(workload, per_commit=replace(plan, moved=moved, lowest=lowest, latest=latest if newest.name else []))


def _uses_checkout(workload: Workload, top: Path) -> bool:
    if workload.upstream or workload.shipped:
        return False
    places = [Path(place).resolve() for place in (workload.folder, *workload.data_folders)]
    return any(place.is_relative_to(top) for place in places) or bool(_named_paths(workload, top))


def _named_paths(workload: Workload, top: Path) -> list[str]:
    """What the repro's words name in the checkout, but for its top."""
    start = next(iter(workload.data_folders), workload.folder)
    words = [*workload.user_args, *re.split(r"""[\s'";&|]+""", workload.command or "")]
    paths = [os.path.join(start, word.rpartition("=")[2]) for word in words if word.rpartition("=")[2].strip(".")]
    return within(top, filter(os.path.exists, paths))


def _in_checkout(workload: Workload, top: Path, newest: Candidate, files: list[trees.Tree]) -> InCheckout:
    """An untracked file is in no commit. It is lent only if the command names it, or if the repro is untracked too."""
    own = within(top, [*workload.scripts, *filter(None, [workload.defined_in])])
    is_untracked = bool(own) and not ask_in(top, "--literal-pathspecs", "ls-files", "--", *own)
    untracked = ["."] if is_untracked else _named_paths(workload, top)
    if newest.folder and newest.label != ask_in(top, "rev-parse", "--verify", "--quiet", f"{newest.label}^{{commit}}"):
        untracked = []  # The newest is the working tree, so its new files are part of the change.
    tracked = {name for tree in files for name in trees.under(tree, untracked)} if untracked else set()
    untracked = [name for name in untracked if name not in tracked]
    rules = ask_in(top, "ls-files", "-z", "--cached", "--others", "--exclude-standard", "--", "*.gitignore").split("\0")
    rules = [*filter(None, rules), ask_in(top, "rev-parse", "--git-path", "info/exclude")]
    ignoring = cache.digest([content_state(str(top / name)) for name in rules])
    return InCheckout(package=newest.package, folder=str(top), untracked=untracked, ignoring=ignoring)


def _given_files(paths: Sequence[Path], top: Path, files: list[trees.Tree]) -> dict[str, str]:
    """The ``-r`` files that git tracks. Any other is the user's own, and holds for every commit."""
    names = {str(path): os.path.relpath(path.parent.expanduser().resolve() / path.name, top) for path in paths}
    return {
        typed: name
        for typed, name in names.items()
        if name in files[0] or (any(name in tree for tree in files) and ask_in(top, "ls-files", "--", name))
    }


def _changed_files(repository: Repository, files: list[trees.Tree], given: list[str]) -> list[str]:
    """The requirements, lock and setup files that differ between the commits, themselves or in what they include."""

    def state(tree: trees.Tree, name: str) -> object:
        is_listing = name in given or listings.is_listing(name)
        return listings.with_includes(repository.store, tree, name) if is_listing else tree.get(name)

    names = {name for tree in files for name in tree}
    names = {*given, *filter(listings.is_listing, names), *filter(setup_files.is_setup_file, names)}
    return sorted(name for name in names if any(state(tree, name) != state(files[0], name) for tree in files))
