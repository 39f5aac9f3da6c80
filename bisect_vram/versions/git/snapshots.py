"""A folder as it stands, made into a commit in a repository of ours. Nothing is written to the folder or its .git."""

from __future__ import annotations

import os
import shutil
import time
from collections.abc import Iterator, Sequence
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
from .repository import Repository
from .store import ask_in, git

_LARGEST_NEW_FILE = 100 * MIB
#: Left behind by Python and by builds, whether or not the project ignores them.
_LITTER = [f"--exclude={pattern}" for pattern in ("__pycache__/", "*.egg-info/", "/build/", "/dist/")]
#: A folder with one of these is a virtual environment, or holds our reports.
_MARKERS = ("/pyvenv.cfg", "/.bisect-vram-files")
_NEW_FILES = ("ls-files", "-z", "--others", "--exclude-standard", *_LITTER)


def snapshot(
    package: str, folder: Path, progress: Progress | None = None, leave_out: Sequence[Path | None] = ()
) -> Candidate:
    """The folder's tracked and new files, without ignored ones or the new ones under ``leave_out``.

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
            files = _files(ours, folder, [path.resolve() for path in leave_out if path], progress)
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
        theirs = folder / ask_in(folder, "rev-parse", "--git-common-dir")
        places.append(theirs / "objects")
        refs = ask_in(folder, "for-each-ref", "--format=%(objectname) %(refname)")
        cache.write_atomically(ours / "HEAD", f"{head}\n".encode())
        with suppress(FileNotFoundError):
            shutil.copyfile(theirs / "shallow", ours / "shallow")
    cache.write_atomically(ours / "objects/info/alternates", b"".join(os.fsencode(f"{place}\n") for place in places))
    cache.write_atomically(ours / "packed-refs", os.fsencode(refs and f"{refs}\n"))


def _files(ours: Path, folder: Path, leave_out: list[Path], progress: Progress) -> set[str]:
    listed = dict(_listed(ours, folder))
    marked = [(folder / name).parent for name in listed if name.endswith(_MARKERS)]
    unwanted = tuple(f"{path}/" for path in (*leave_out, *marked, cache.top().resolve()) if folder in path.parents)
    new = {name for name, tracked in listed.items() if not tracked}
    skipped = {name for name in new if f"{folder}/{name}".startswith(unwanted)}
    if large := {name for name in new - skipped if (folder / name).lstat().st_size > _LARGEST_NEW_FILE}:
        limit = format_size(_LARGEST_NEW_FILE)
        progress.warn(f"Untracked files above {limit} are left out of {folder}: {some(sorted(large))}.")
    return listed.keys() - skipped - large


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
    tree = write("write-tree")
    cache.store(ours / "last-read", began)
    their_tree, _, date = ask_in(folder, "log", "-1", "--no-show-signature", "--format=%T %ct", head).partition(" ")
    if head and tree == their_tree:
        return head
    signature = f"bisect-vram <> {date if head else 0} +0000"
    lines = [f"tree {tree}", *([f"parent {head}"] if head else []), f"author {signature}", f"committer {signature}"]
    return write("hash-object", "-t", "commit", "-w", "--stdin", stdin="\n".join([*lines, "", "The working tree\n"]))
