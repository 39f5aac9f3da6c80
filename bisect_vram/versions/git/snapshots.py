"""A folder as it stands, made into a commit in a repository of ours. Nothing is written to the folder or its .git."""

from __future__ import annotations

import os
import re
import shutil
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from ...support import cache
from ...support.errors import InputError
from ...support.progress import Progress
from ...support.sizes import MIB, format_size
from ...support.text import some
from ...support.tools import ToolError
from ..candidate import Candidate
from . import clones
from .repository import Repository
from .store import BORROWS_FROM, ask_in, git, git_folder_of
from .trees import SUBMODULE

_LARGEST_NEW_FILE = 100 * MIB
#: Left behind by Python and by builds, whether or not the project ignores them.
_LITTER = [f"--exclude={pattern}" for pattern in ("__pycache__/", "*.egg-info/", "/build/", "/dist/")]
_REPORT_FILES = ".bisect-vram-files"  # in an output folder: the checksum and name of each file that we wrote there
_NEW_FILES = ("ls-files", "-z", "--others", "--exclude-standard", *_LITTER)


def snapshot(package: str, folder: Path, progress: Progress | None = None) -> Candidate:
    """The folder's tracked and new files, without ignored ones or our reports.

    The same content gives the same commit. For the top of a clone that is HEAD, or a child of HEAD with its date,
    and the candidate's ``repo`` also has the clone's history, branches and tags.
    """
    folder, progress = folder.expanduser().resolve(), progress or Progress()
    if not folder.is_dir():
        raise InputError(f"There is no folder at {folder}.")
    head = ask_in(folder, "rev-parse", "--verify", "HEAD") if (folder / ".git").exists() else ""
    hashes = "sha256" if len(head) == 64 else "sha1"

    def create(ours: Path) -> None:
        git("init", "--quiet", "--bare", "--template=", f"--object-format={hashes}", ours)
        for name in ("info", "snapshots"):
            (ours / name).mkdir()
        (ours / "info/attributes").write_text("* -text -filter -ident -working-tree-encoding\n")  # bytes as they are

    ours = cache.build_once(cache.area("git") / cache.digest("folder", folder, hashes), create)
    try:
        with cache.locked(ours):
            _borrow_history(ours, folder, head)
            files = _files(ours, folder, progress)
            commit = _commit(ours, folder, files, head)
    except ToolError as error:
        raise InputError(f"The folder {folder} cannot be read: {error.output.strip()}") from None
    found = Repository.open(package, str(ours), progress).candidate(commit)
    if commit != head and found.commit:  # No web page shows this commit.
        found = replace(found, commit=replace(found.commit, url=None, pull_request=None))
    return replace(found, folder=str(folder), date=found.date if head else None)


def _borrow_history(ours: Path, folder: Path, head: str) -> None:
    places, refs = [ours / "snapshots"], ""
    (ours / "shallow").unlink(missing_ok=True)
    if head:
        own, _ = git_folder_of(str(folder))
        theirs = clones.common_folder(own)
        places += [theirs / "objects", *clones.other_objects(own, folder)]
        with suppress(FileExistsError):
            (ours / BORROWS_FROM).symlink_to(folder)
        refs = ask_in(folder, "for-each-ref", "--format=%(objectname) %(refname)")
        cache.write_atomically(ours / "HEAD", f"{head}\n".encode())
        with suppress(FileNotFoundError):
            shutil.copyfile(theirs / "shallow", ours / "shallow")
    cache.write_atomically(ours / "objects/info/alternates", b"".join(os.fsencode(f"{place}\n") for place in places))
    cache.write_atomically(ours / "packed-refs", os.fsencode(refs and f"{refs}\n"))


def _files(ours: Path, folder: Path, progress: Progress) -> set[str]:
    listed = dict(_listed(ours, folder))
    new = {name for name, tracked in listed.items() if not tracked}
    environments = [(folder / name).parent for name in listed if name.endswith("/pyvenv.cfg")]
    unwanted = tuple(f"{path}/" for path in (*environments, cache.top().resolve()) if folder in path.parents)
    skipped = {name for name in new if f"{folder}/{name}".startswith(unwanted)} | (new & _reports(folder, new))
    if large := {name for name in new - skipped if _is_large(folder / name)}:
        limit = format_size(_LARGEST_NEW_FILE)
        progress.warn(f"Untracked files above {limit} are left out of {folder}: {some(sorted(large))}.")
    return listed.keys() - skipped - large


def _reports(folder: Path, names: set[str]) -> set[str]:
    """Were they part of the snapshot, each command would change what the next one measures."""
    found = {name for name in names if os.path.basename(name).startswith(".bisect-vram")}
    for listing in [name for name in found if os.path.basename(name) == _REPORT_FILES]:
        written = re.findall(r"(?m)^[0-9a-f]{64}  (.+)$", os.fsdecode((folder / listing).read_bytes()))
        found.update(os.path.join(os.path.dirname(listing), name) for name in written)
    return found


def _is_large(path: Path) -> bool:
    return path.lstat().st_size > _LARGEST_NEW_FILE


def outside_git(top: Path) -> tuple[list[str], list[str]]:
    """What no commit or snapshot has (ignored paths, large new files, empty folders), and the other new files."""

    def listed(*words: str) -> list[str]:
        return [name.rstrip("/") for name in ask_in(top, *_NEW_FILES, *words).split("\0") if name]

    data, new = listed("--ignored", "--directory"), list[str]()
    for name in listed():
        (data if _is_large(top / name) else new).append(name)
    filled = {str(folder) for name in new for folder in (Path(name), *Path(name).parents)}
    data += [name for name in listed("--directory") if name not in filled]
    for _, mode, _, name in _index(top):
        if mode == SUBMODULE and (top / name / ".git").exists():
            for found, inner in zip((data, new), outside_git(top / name), strict=True):
                found += [f"{name}/{each}" for each in inner]
    return data, new


def _index(folder: Path) -> list[tuple[str, str, str, str]]:
    """Of each tracked path: git's letter for its state, its mode, its object and its name."""
    return re.findall(r"(\S) (\d+) (\w+) \d\t([^\0]+)\0", ask_in(folder, "ls-files", "-z", "-t", "--stage"))


def _not_checked_out(folder: Path) -> Iterator[tuple[str, str, str]]:
    """Submodules that were not initialised, and what a sparse checkout leaves out. They were not deleted."""
    for state, mode, blob, name in _index(folder):
        if mode == SUBMODULE and (folder / name / ".git").exists():
            yield from ((kind, inner, f"{name}/{file}") for kind, inner, file in _not_checked_out(folder / name))
        elif (mode == SUBMODULE and (folder / name).is_dir()) or (state == "S" and not (folder / name).exists()):
            yield mode, blob, name


def _listed(ours: Path, folder: Path) -> Iterator[tuple[str, bool]]:
    """Each file and whether it is tracked, with those of submodules."""
    tracked = ask_in(folder, "ls-files", "-z")
    if tracked:
        new = ask_in(folder, *_NEW_FILES)
    else:  # No repository has this folder, so only its own .gitignore files count.
        words = ("-C", str(folder), "--git-dir", str(ours), "--work-tree=.", *_NEW_FILES)
        new = os.fsdecode(git(*words, variables={"GIT_INDEX_FILE": str(ours / "no-index")}))
    for names, is_tracked in ((tracked, True), (new, False)):
        for name in filter(None, names.split("\0")):
            path = f"{folder}/{name}"
            if os.path.isfile(path) or os.path.islink(path):
                yield name, is_tracked
            elif os.path.exists(f"{path}/.git"):
                yield from ((f"{name.rstrip('/')}/{inner}", known) for inner, known in _listed(ours, Path(path)))


def _commit(ours: Path, folder: Path, files: set[str], head: str) -> str:
    """Our index is kept between commands, so only files that changed are read again."""

    def write(*words: str, stdin: str = "") -> str:
        # Writing an object that a borrowed folder has would touch the user's copy, so writes do not see those.
        variables = {"GIT_OBJECT_DIRECTORY": str(ours / "snapshots")}
        place = ("-C", folder, "--git-dir", ours, "--work-tree=.", "-c", "core.fsmonitor=", "-c", "core.compression=1")
        return os.fsdecode(git(*place, *words, stdin=os.fsencode(stdin), variables=variables)).removesuffix("\n")

    (ours / "index.lock").unlink(missing_ok=True)  # left by a git that was killed
    # git reads times in whole seconds, so it misses a second edit within one if the size and the date are kept.
    began, settled = time.time(), (cache.load(ours / "last-read", float) or 0) - 2
    known = {name for name in files if (folder / name).lstat().st_ctime < settled}
    forgotten = set(write("ls-files", "-z").split("\0")) - known - {""}
    for flag, names in (("--force-remove", forgotten), ("--add", files)):
        write("update-index", flag, "-z", "--stdin", stdin="".join(f"{name}\0" for name in sorted(names)))
    absent = "".join(f"{mode} {blob}\t{name}\0" for mode, blob, name in _not_checked_out(folder))
    if absent:
        write("update-index", "-z", "--index-info", stdin=absent)
    tree = write("write-tree", "--missing-ok")
    cache.store(ours / "last-read", began)
    their_tree, _, date = ask_in(folder, "log", "-1", "--no-show-signature", "--format=%T %ct", head).partition(" ")
    if head and tree == their_tree:
        return head
    signature = f"bisect-vram <> {date if head else 0} +0000"
    lines = [f"tree {tree}", *([f"parent {head}"] if head else []), f"author {signature}", f"committer {signature}"]
    return write("hash-object", "-t", "commit", "-w", "--stdin", stdin="\n".join([*lines, "", "The working tree\n"]))
