"""A user's checkout as it is at another commit, for a repro that lies or starts in it.

In the checkout itself, both sides of a comparison would import the working tree's code. So each runs in a copy that
has its commit's files, and links to whatever else is in the checkout, such as data that git ignores.
"""

from __future__ import annotations

import os
import re
import shutil
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from ..envs.commits import building
from ..envs.commits.metadata import read_metadata
from ..envs.patched import lay_over
from ..support import cache
from ..versions.git import Repository, trees
from ..workloads.workload import InCheckout
from .isolation import lasting
from .job import Job
from .reads import content_state

_BORROWED = (
    ".borrowed.json"  # beside a copy: the scripts in it that are the working tree's, since the commit lacks them
)
#: In an argument or a command line, a path that begins with ``..``.
_UPWARDS = re.compile(r"""(?<![^\s='":,])\.\.(?:/[^\s'":,;&|)]*|(?![^\s'":,;&|)]))""")


def copy_for(job: Job) -> Path:
    """It is kept in one place for each commit, since recordings name their files by it."""
    workload = job.workload
    assert workload.checkout and job.lock
    top = Path(workload.checkout.folder)
    [source] = (each for each in job.lock.sources if each.package == workload.checkout.package)
    repository = Repository.open(source.package, source.repo)
    tree, metadata = repository.files(source.commit), read_metadata(repository, source.commit)
    if kept := within(top, lasting.chosen(job.writable, "--writable")):
        tree = {name: tree[name] for name in tree.keys() - trees.under(tree, kept).keys()}
    patched = job.lock.patched
    code = {name: entry for name, entry in tree.items() if name.endswith(".py")}
    # Python would follow a link to a script or a folder back into the checkout, and import from there.
    borrowed = {name: content_state(str(top / name)) for name in within(top, workload.scripts) if name not in tree}
    starts = within(top, [*workload.data_folders, *((top / name).parent for name in borrowed)])

    def fill(folder: Path) -> None:
        for name in (".", *starts):
            (folder / top.name / name).mkdir(parents=True, exist_ok=True)
        for name in borrowed:
            shutil.copy(top / name, folder / top.name / name)
        cache.store(folder / _BORROWED, list(borrowed))
        trees.link(repository.store, code, folder / top.name)
        others = {name: tree[name] for name in tree.keys() - code.keys()}
        trees.copy(repository.store, others, folder / top.name)  # Links are read-only, and a script may replace these.
        if metadata.needs_build and not metadata.compiled:
            wheel = building.wheel(repository.store, source.package, source.commit, metadata.version, None, False)
            _add_generated(wheel, folder / top.name)
        for path in (folder / top.name / name for name in others):
            with suppress(FileNotFoundError), open(path, "rb") as file:
                if file.read(len(trees.LFS_POINTER)) == trees.LFS_POINTER:
                    path.unlink()  # The checkout has the content.
        lay_over(folder / top.name, patched)  # There are no links into the checkout yet.

    def intact(folder: Path) -> bool:
        return all(trees.holds(folder / top.name / name, code[name].blob) for name in code.keys() - patched.keys())

    key = cache.digest(top, tree, borrowed, starts, patched)
    folder = cache.build_once(cache.area("checkouts") / key, fill, intact)
    with cache.locked(folder):
        _link_the_rest(top, folder / top.name, tuple(f"{top / path}/" for path in metadata.import_roots.values()))
    return (folder / top.name).resolve()


def within(top: Path, paths: Iterable[str | Path]) -> list[str]:
    """Those of the paths that lie beneath ``top``, by their names there."""
    real = (Path(os.path.realpath(path)) for path in paths)
    return sorted({str(path.relative_to(top)) for path in real if top in path.parents})


def _add_generated(wheel: Path, copy: Path) -> None:
    """A package imported from the copy needs the files that its build writes, such as setuptools-scm's version."""
    with zipfile.ZipFile(wheel) as opened:
        for root in (copy, copy / "src"):
            absent = [name for name in opened.namelist() if not (root / name).exists()]
            opened.extractall(root, [name for name in absent if "/" in name and (root / name.split("/")[0]).is_dir()])


def _link_the_rest(theirs: Path, ours: Path, packages: tuple[str, ...]) -> None:
    """A module that the commit's package lacks stays absent: the package might find it by listing its folder."""
    wanted = set()
    with suppress(OSError):
        wanted = set(os.listdir(theirs)) - {"__pycache__"}
    if f"{theirs}/".startswith(packages):
        wanted -= {name for name in wanted if name.endswith(".py") or os.path.exists(theirs / name / "__init__.py")}
    for entry in list(os.scandir(ours)):
        if entry.is_symlink() and entry.name not in wanted:
            os.unlink(entry)
        elif entry.is_dir(follow_symlinks=False):
            _link_the_rest(theirs / entry.name, ours / entry.name, packages)
        wanted.discard(entry.name)
    for name in wanted:
        (ours / name).symlink_to(theirs / name)


def moved_into(copy: Path, job: Job) -> Job:
    """The job with the copy in place of the checkout, wherever its paths and words name that."""
    workload = job.workload
    assert workload.checkout
    top = re.compile(rf"""(?<![^\s='":,]){re.escape(workload.checkout.folder)}(?![^/\s'":,;&|)])""")
    start = next(iter(workload.data_folders), "")

    def moved(text: str) -> str:
        return top.sub(lambda _: str(copy), text)

    def word(text: str) -> str:
        """What lies beside the checkout is not beside the copy."""

        def outside(match: re.Match[str]) -> str:
            path = os.path.normpath(os.path.join(start, match[0]))
            return path if os.path.lexists(path) and top.match(start) and not top.match(path) else match[0]

        return moved(_UPWARDS.sub(outside, text))

    workload = replace(
        workload,
        checkout=replace(workload.checkout, copy=str(copy)),
        folder=moved(workload.folder),
        script=workload.script and moved(workload.script),
        command=workload.command and word(workload.command),
        user_args=list(map(word, workload.user_args)),
        data_folders=list(map(moved, workload.data_folders)),
    )
    return replace(job, workload=workload)


def cache_without_copies(job: Job) -> list[Path]:
    """The part of our cache in which nothing is an input of the run."""
    if job.workload.checkout:
        return [cache.area(name) for name in cache.AREAS if name != "checkouts"]
    return [cache.top()]


def read_in_checkout(entries: Iterable[tuple[str, str]], checkout: InCheckout) -> Iterator[tuple[str, str]]:
    """A run's journal, with what it read through the copy named in the checkout. The commit's files cannot change."""
    borrowed = {
        f"{checkout.copy}/{name}" for name in cache.load(Path(checkout.copy).parent / _BORROWED, list[str]) or ()
    }
    for kind, name in entries:
        path = os.path.normpath(name)
        if not f"{path}/".startswith(f"{checkout.copy}/"):
            yield kind, name
        elif path in borrowed or not (os.path.isfile(path) and os.path.realpath(path) == path):
            yield kind, checkout.folder + path.removeprefix(checkout.copy)
