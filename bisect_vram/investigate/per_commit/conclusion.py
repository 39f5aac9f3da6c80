"""After the runs: name the release behind a dependency's move, and withdraw a pass that did not see the change."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

from msgspec.structs import replace

from ...envs import stand_ins
from ...envs.commits.metadata import read_metadata
from ...envs.per_commit.listings import files_of
from ...envs.per_commit.side import Side, side_of
from ...experiment.trial import Trial
from ...results.labels import short
from ...results.result import Change, Note
from ...runs.checkouts import within
from ...support.errors import Error
from ...support.text import some
from ...versions.git import Repository, trees
from ...versions.index import parse_version
from ..changes import find_changes
from ..evidence import Evidence
from ..mixtures import force
from ..range_runs import RangeRuns


def conclude(range_: RangeRuns, found: Evidence) -> None:
    for change in (change for change in found.changes if change.like is None):
        _name_the_release(range_, found, change)
    if not range_.workload.project:  # A scenario is ours, and reads nothing of the checkout.
        _note_what_is_missing(range_, found)
    trials = [runs.trial for _, runs in sorted(range_.runs.items()) if runs.trial]
    doubts = [doubt for pair in pairwise(trials) for doubt in _versions_not_run(range_, *pair)]
    if range_.workload.per_commit and range_.workload.per_commit.top and not range_.workload.project:
        doubts += _files_not_run(range_, trials)
    doubts += _files_not_fetched(range_, trials)
    for reason in dict.fromkeys(doubts):
        if any(change.direction == "regression" for change in found.changes):
            range_.experiment.note(Note("working-tree", f"{reason}."))
        elif found.scans[0].outcome in ("changed", "unchanged"):
            found.changes.clear()
            found.scans[0].outcome, found.scans[0].reason = "no-answer", reason


def _name_the_release(range_: RangeRuns, found: Evidence, change: Change) -> None:
    """Where one dependency is to blame and the commit skips some of its releases, search those."""
    if change.attribution not in ("others", "together") or len(change.also_moved) != 1:
        return
    [(package, move)] = change.also_moved.items()
    versions = [parse_version(version or "") for version in move]
    if package == "python" or not (versions[0] and versions[1]):
        return
    experiment, before, after = range_.experiment, found.trials[change.before], found.trials[change.after]
    base = before if change.attribution == "others" else after
    assert base.candidate
    try:
        releases = experiment.candidates(package, "..".join(map(str, sorted(filter(None, versions)))))
        if len(releases) < 3:
            return
        hold = force(base.lock, after.lock, [package])
        hold = replace(hold, as_of=base.lock.as_of)
        inner = find_changes(RangeRuns(experiment, base.workload, releases, hold, [base.candidate]), [change.metric])
    except Error as error:  # The package is to blame even so.
        experiment.note(
            Note("not-narrowed", f"The releases of {package} between the two could not be searched: {error}")
        )
        return
    labelled = [replace(point, label=f"{short(base.label)} with {package} {point.label}") for point in inner.points]
    found.absorb(Evidence(controls=labelled))
    steps = [f"between {each.before} and {each.after}" for each in inner.changes if each.kind == "step"]
    if steps:
        change.control = f"{change.control} Among the releases of {package}, the change comes {some(steps)}."


def _side(range_: RangeRuns, trial: Trial) -> Side:
    assert trial.candidate
    return side_of(range_.workload, trial.candidate, range_.experiment.options)


def _versions_not_run(range_: RangeRuns, before: Trial, after: Trial) -> Iterator[str]:
    """A version that the change moves must have been installed on each side as that side states it."""
    sides = [_side(range_, trial) for trial in (before, after)]
    replaced = [stand_ins.packages(trial.lock.stand_ins) for trial in (before, after)]
    pythons = [side.requested.python for side in sides]
    same_python = before.lock.python == after.lock.python and not range_.experiment.options.python
    if pythons[0] != pythons[1] and same_python and set(pythons) - {None, after.lock.python}:
        move = " to ".join(python or "the default" for python in pythons)
        yield f"the change moves Python from {move}, but only {after.lock.python} could be had"
    held, unused, unread = [], [], _moves_not_read(range_, *sides)
    for name in sorted({*sides[0].differs_from(sides[1]), *unread}):
        stated = [side.versions_of(name) for side in sides]
        installed = [trial.lock.packages.get(name, "").partition("+")[0] for trial in (before, after)]
        if all(name in each for each in replaced):
            yield f"the change moves {name}, for which the virtual GPU has one stand-in for every version"
        elif all(name in side.held for side in sides) and installed[0] == installed[1]:
            held.append(name)
        elif name not in (*before.lock.versions, *after.lock.versions, *replaced[0], *replaced[1]):
            unused += [] if f"{name}-headless" in after.lock.packages else [name]  # as for sd-scripts' OpenCV
        elif name in unread and installed[0] == installed[1] != "":
            yield (
                f"the change moves {name} in {unread[name]}, to no release that can be installed from there, so both "
                f"commits ran {installed[0]}. State each commit's in a requirements file and pass it with -r, "
                f"or pin one with --with {name}==VERSION"
            )
        elif stated[0] != stated[1] and all(installed):
            wanted = [set(map(parse_version, versions)) for versions in stated]
            gave_way = any(want and parse_version(got) not in want for got, want in zip(installed, wanted, strict=True))
            if gave_way or (all(stated) and installed[0] == installed[1]):
                move = " to ".join(some(sorted(versions)) or "any version" for versions in stated)
                yield f"the change moves {name} from {move}, but {' and '.join(installed)} had to be installed"
    for names, why in ((held, "--with or -r holds them"), (unused, "the repro does not install them")):
        if names:
            range_.experiment.note(Note("environment", f"These differ between the commits, but {why}: {some(names)}."))


def _moves_not_read(range_: RangeRuns, before: Side, after: Side) -> dict[str, str]:
    """The packages that the change moves in words that give no version, such as an image's tag, each with its file."""
    assert range_.workload.per_commit
    found: dict[str, str] = {}
    for key in range_.workload.per_commit.optional:
        old, new = ({each for each in side.optional.get(key, []) if not each.readable} for side in (before, after))
        if not (old and new and (old <= new or new <= old)):  # Otherwise only a further choice came or went.
            found |= {each.name: key.partition(": ")[0] for each in old ^ new}
    return found


def _files_not_run(range_: RangeRuns, trials: list[Trial]) -> Iterator[str]:
    """Say where the repro is not the same at each commit. Yield where one read the working tree's files."""
    experiment, plan, newest = range_.experiment, range_.workload.per_commit, range_.candidates[-1]
    assert plan
    top, repository = Path(plan.top), Repository.open(newest.package, newest.repo)
    files = {trial.label: files_of(repository, trial.candidate.label) for trial in trials if trial.candidate}
    scripts = within(top, [*range_.workload.scripts, *filter(None, [range_.workload.defined_in])])
    changed = [name for name in scripts if len({tree[name] for tree in files.values() if name in tree}) > 1]
    if changed and range_.workload.checkout:
        message = f"The repro itself, {some(changed)}, differs between the two commits, and each ran its own."
        experiment.note(Note("repro-changed", message))
    for trial in trials:
        own, name = files[trial.label], short(trial.label)
        lent = trial.workload.checkout.borrowed if trial.workload.checkout else []
        read = within(top, experiment.files_read(trial))
        differing = [file for file in read if any(tree.get(file) != own.get(file) for tree in files.values())]
        unlike = [file for file in differing if file in own and not trees.holds(top / file, own[file].blob)]
        contents = dict(trees.contents(repository.store, (own[file].blob for file in unlike)))
        in_lfs = [file for file in unlike if contents.get(own[file].blob, b"").startswith(trees.LFS_POINTER)]
        added = [file for file in differing if file not in own and (top / file).is_file() and file not in lent]
        if borrowed := [file for file in lent if any(file in tree for tree in files.values())]:
            experiment.note(Note("working-tree", f"{name} lacks {some(borrowed)}, so it was lent the newest."))
        if mixed := sorted({*unlike, *added} - set(in_lfs)):
            yield f"{name} read the working tree's {some(mixed)} in place of its own, through a fixed path"


def _files_not_fetched(range_: RangeRuns, trials: list[Trial]) -> Iterator[str]:
    """A partial clone that cannot reach its remote may lack a file that the change edits."""
    repository = Repository.open(range_.candidates[-1].package, range_.candidates[-1].repo)
    commits = [trial.candidate for trial in trials if trial.candidate]
    for commit in commits:
        if not (missing := repository.store.fetch_files_of(commit.label)):
            continue
        files, metadata = files_of(repository, commit.label), read_metadata(repository, commit.label)
        if not range_.workload.checkout:  # Only the package is run.
            files = trees.under(files, [f"{metadata.folder}/{path}" for path in metadata.import_roots.values()])
        absent = [name for name, entry in files.items() if entry.blob in missing]
        others = [files_of(repository, other.label) for other in commits]
        if edited := [name for name in absent if any(other.get(name) != files[name] for other in others)]:
            yield f"the clone is partial, and {some(edited)} of {short(commit.title)} could not be fetched"


def _note_what_is_missing(range_: RangeRuns, found: Evidence) -> None:
    """A run that fails for want of a file which the user can see needs to be told why it was not there."""
    for runs in range_.runs.values():
        trial, point = runs.trial, runs.point
        if not (trial and trial.candidate and trial.workload.checkout and point.status == "failed"):
            continue
        top = Path(trial.workload.checkout.folder)
        own = files_of(Repository.open(trial.candidate.package, trial.candidate.repo), trial.candidate.label)
        words = re.findall(r"'([^'\n\0]{1,200})'", point.reason or "")
        paths = [
            Path(start, word + end) for start in trial.workload.data_folders for word in words for end in ("", ".py")
        ]
        if absent := [name for name in within(top, filter(os.path.isfile, paths)) if name not in own]:
            message = (
                f"{short(trial.label)} has no {some(absent)}. To lend a data file to every commit, have git ignore it."
            )
            range_.experiment.note(Note("working-tree", message))
