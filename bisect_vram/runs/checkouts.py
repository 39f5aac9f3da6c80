"""A user's checkout as it is at another commit, for a repro that lies or starts in it.

In the checkout itself, both sides of a comparison would import the working tree's code. So each runs in a copy that
has its commit's files. The checkout lends it only the data that git ignores, and the repro if the commit lacks it.

The copy of ``/home/me/app`` is at ``CACHE/KEY/home/me/app``. All else in those folders is a link to the real thing, so
that ``../data`` is found.
"""

from __future__ import annotations

import heapq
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
from ..support import cache, freshness
from ..versions.git import Repository, trees
from ..versions.git.snapshots import outside_git
from ..versions.git.store import ask_in
from ..workloads.workload import InCheckout
from .inputs.reads import content_state
from .isolation import kept_writes
from .job import Job

_IN_LFS = ".lfs.json"  # beside a copy: for each file that Git LFS keeps, the pointer that the commit has


def copy_for(job: Job) -> Path:
    """It is kept in one place for each commit, since recordings name their files by it."""
    workload = job.workload
    assert workload.checkout and job.lock
    checkout, top = workload.checkout, Path(workload.checkout.folder)
    [source] = (each for each in job.lock.sources if each.package == checkout.package)
    repository = Repository.open(source.package, source.repo)
    store, metadata = repository.store, read_metadata(repository, source.commit)
    tree = repository.files(source.commit)
    links = {name: (top / name).parent / to for name, to in trees.outward_links(store, source.commit, tree).items()}
    tree |= {name: trees.Entry(*entry) for name, entry in checkout.borrowed_files.items()}
    if kept := within(top, kept_writes.chosen(job.writable, "--writable")):
        tree = {name: tree[name] for name in tree.keys() - trees.under(tree, kept).keys()}
    patched, inner = job.lock.patched, top.relative_to("/")
    code = {name: entry for name, entry in tree.items() if name.endswith(".py")}
    # Python would follow a link to a script or a folder back into the checkout, and import from there.
    borrowed = {name: content_state(str(top / name)) for name in checkout.borrowed if name not in tree}
    starts = within(top, [*workload.data_folders, *((top / name).parent for name in borrowed)])

    def fill(folder: Path) -> None:
        copy = folder / inner
        for name in (".", *starts):
            (copy / name).mkdir(parents=True, exist_ok=True)
        for name in borrowed:
            shutil.copy(top / name, copy / name)
        trees.link(store, code, copy)
        others = {name: tree[name] for name in tree.keys() - code.keys()}
        trees.copy(store, others, copy)  # Links are read-only, and a script may replace these.
        if metadata.needs_build and not metadata.compiled:
            wheel = building.wheel(store, source.package, source.commit, metadata.folder, metadata.version, None, False)
            _add_generated(wheel, copy / metadata.folder)
        cache.store(folder / _IN_LFS, _take_out_lfs_pointers(copy, others))
        lay_over(copy, patched)  # There are no links into the checkout yet.

    def intact(folder: Path) -> bool:
        return all(trees.holds(folder / inner / name, code[name].blob) for name in code.keys() - patched.keys())

    key = cache.digest(inner, tree, links, borrowed, starts, patched, checkout.untracked)
    folder = cache.build_once(cache.area("checkouts") / key, fill, intact)
    packages = tuple(f"{top / metadata.folder / path}/" for path in metadata.import_roots.values())
    links |= {name: top / name for name in (*_lent(checkout, packages), *kept)}
    for name, pointer in (cache.load(folder / _IN_LFS, dict[str, str]) or {}).items():
        links[name] = _lfs_content(top, name, pointer)
    copy = (folder / inner).resolve()
    with cache.locked(folder):
        _link(copy, links)
        _link_neighbours(folder, top)
    return copy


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


def _take_out_lfs_pointers(copy: Path, names: Iterable[str]) -> dict[str, str]:
    pointers = {}
    for name in names:
        with suppress(FileNotFoundError), open(copy / name, "rb") as file:
            if (start := file.read(1024)).startswith(trees.LFS_POINTER):
                pointers[name] = start.decode(errors="replace")
                (copy / name).unlink()
    return pointers


def _lfs_content(top: Path, name: str, pointer: str) -> Path:
    """The checkout's file if it is the same one, and else the place where Git LFS keeps that content."""
    oid = "".join(re.findall(r"oid sha256:(\w+)", pointer))
    kept = top / ask_in(top, "rev-parse", "--git-common-dir") / "lfs/objects" / oid[:2] / oid[2:4] / oid
    edited = kept.is_file() and not ((top / name).is_file() and (top / name).stat().st_size == kept.stat().st_size)
    folder, file = os.path.split(top / name)  # It may lie in a submodule.
    same = ask_in(Path(folder), "cat-file", "blob", f":./{file}") == pointer.removesuffix("\n")
    return top / name if same and not edited else kept


def _lent(checkout: InCheckout, packages: tuple[str, ...]) -> Iterator[str]:
    """A module that the commit's package lacks stays absent: the package might find it by listing its folder."""
    top = Path(checkout.folder)
    data, new = freshness.once(("outside git", top), lambda: outside_git(top))
    untracked = [name for name in new if any(map(Path(name).is_relative_to, checkout.untracked))]
    for name in (".git", *data, *untracked):
        is_module = name.endswith(".py") or os.path.exists(top / name / "__init__.py")
        if "__pycache__" not in name and not (is_module and f"{top / name}".startswith(packages)):
            yield name


def _link(copy: Path, links: dict[str, Path]) -> None:
    """Make these the copy's only links. Where it has a folder of its own, what is in the target is linked."""
    wanted, waiting = dict[Path, Path](), [(copy / name, target) for name, target in links.items()]
    heapq.heapify(waiting)  # A folder comes before what is in it, so no link is ever made through another.
    while waiting:
        path, target = heapq.heappop(waiting)
        if not wanted.keys().isdisjoint(path.parents):
            continue
        if not path.exists() or os.path.realpath(path) != str(path):
            wanted[path] = target
        elif path.is_dir() and target.is_dir():
            for name in set(os.listdir(target)) - {"__pycache__"}:
                heapq.heappush(waiting, (path / name, target / name))
    for folder, inner, files in os.walk(copy):
        for path in (Path(folder, name) for name in (*inner, *files)):
            if path.is_symlink() and path.readlink() != wanted.get(path):
                path.unlink()
    for path, target in wanted.items():
        with suppress(FileExistsError, NotADirectoryError):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.symlink_to(target)


def _link_neighbours(root: Path, top: Path) -> None:
    for parent in top.parents:
        ours = root / parent.relative_to("/")
        with suppress(PermissionError):
            for name in set(os.listdir(parent)) - set(os.listdir(ours)):
                (ours / name).symlink_to(parent / name)


def moved_into(copy: Path, job: Job) -> Job:
    """The job with the copy in place of the checkout, wherever its paths and words name that."""
    workload = job.workload
    assert workload.checkout
    top = workload.checkout.folder
    names = rf"""{re.escape(top)}(?![^/\s'":,;&|)])"""
    if workload.data_folders and not Path(start := workload.data_folders[0]).is_relative_to(top):
        names += rf"|(?:\./)?{re.escape(os.path.relpath(top, start))}(?=/)"
    pattern = re.compile(rf"""(?<![^\s='":,])(?:{names})""")

    def moved(text: str) -> str:
        return pattern.sub(lambda _: str(copy), text)

    workload = replace(
        workload,
        checkout=replace(workload.checkout, copy=str(copy)),
        folder=moved(workload.folder),
        script=workload.script and moved(workload.script),
        command=workload.command and moved(workload.command),
        user_args=list(map(moved, workload.user_args)),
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
    borrowed = {f"{checkout.copy}/{name}" for name in checkout.borrowed if name not in checkout.borrowed_files}
    root = checkout.copy.removesuffix(checkout.folder)
    for kind, name in entries:
        path = os.path.normpath(name)
        theirs = path.removeprefix(root)
        if not path.startswith(f"{root}/"):
            yield kind, name
        elif path in borrowed or os.path.isdir(path):
            yield kind, theirs
        elif (real := os.path.realpath(path)) != path:
            yield kind, theirs if real == os.path.realpath(theirs) else real
        elif not (os.path.exists(path) or os.path.exists(theirs)):  # It may yet appear there, as ignored data.
            yield kind, theirs
