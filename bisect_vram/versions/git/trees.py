"""The files of a commit. Each content is on disk once, and folders are made of hard links to it."""

from __future__ import annotations

import hashlib
import os
import posixpath
import re
import shutil
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path
from typing import NamedTuple

from ...support import cache, freshness
from ...support.errors import InputError, Unresolvable
from ...support.text import decode
from ...support.tools import ToolError
from .store import Store

LFS_POINTER = b"version https://git-lfs"  # how a file begins that stands for one kept outside git
_LINK = "120000"
_EXECUTABLE = "100755"
SUBMODULE = "160000"
_LACKING = "lacking"  # in place of a mode: a submodule whose commit is not at hand
_BATCH = 500  # blobs held in memory at once
_LINK_DEPTH = 4


class Entry(NamedTuple):
    blob: str
    executable: bool


#: Path to file. A symbolic link stands as the files that it points to, so nothing can lead out of a folder.
Tree = dict[str, Entry]


def read(store: Store, commit: str) -> Tree:
    """With the files of its submodules, apart from those that are ``lacking``."""
    tree: Tree = {}
    links: dict[str, str] = {}
    for mode, blob, path in _rows(store, commit):
        if mode in (SUBMODULE, _LACKING):
            continue
        if mode == _LINK:
            links[path] = blob
        else:
            tree[path] = Entry(blob, mode == _EXECUTABLE)
    texts = dict(contents(store, links.values()))
    targets = {
        path: posixpath.normpath(posixpath.join(posixpath.dirname(path), os.fsdecode(texts[blob])))
        for path, blob in links.items()
        if blob in texts
    }
    for _ in range(_LINK_DEPTH):
        for path, target in list(targets.items()):
            found = {name: entry for name, entry in tree.items() if name == target or name.startswith(target + "/")}
            if found:
                del targets[path]
                if not path.startswith(target + "/"):
                    tree |= {path + name[len(target) :]: entry for name, entry in found.items()}
    return tree


def outward_links(store: Store, commit: str, tree: Tree) -> dict[str, str]:
    """The commit's symbolic links that lead to none of its files, as one to a data set does, with their targets."""
    links = {path: blob for mode, blob, path in _rows(store, commit) if mode == _LINK and not under(tree, [path])}
    texts = dict(contents(store, links.values()))
    return {path: os.fsdecode(texts[blob]) for path, blob in links.items() if blob in texts}


def lacking(store: Store, commit: str) -> tuple[str, ...]:
    """The submodules whose files are not at hand, each as ``PATH@COMMIT``."""
    whole = cache.area("git") / f"whole-{cache.digest(store.place, commit)}"
    if whole.exists():
        return ()
    rows = _rows(store, commit)
    if not any(mode in (SUBMODULE, _LACKING) for mode, _, _ in rows):
        whole.touch()
    return tuple(f"{path}@{name}" for mode, name, path in rows if mode == _LACKING)


def submodules(store: Store, commit: str) -> list[str]:
    """The commits of those that are at hand."""
    return [name for mode, name, _ in _rows(store, commit) if mode == SUBMODULE]


def _rows(store: Store, commit: str) -> list[tuple[str, str, str]]:
    """The mode, object and path of each file and submodule, at any depth."""
    store.fetch_files_of(commit)
    rows = []
    for row in filter(None, os.fsdecode(store.run("ls-tree", "-r", "-z", "--full-tree", commit)).split("\0")):
        details, _, path = row.partition("\t")
        mode, _, name = details.split()
        if {"", ".", "..", ".git"}.isdisjoint(path.split("/")):
            rows.append((mode, name, path))
    # A project with CUDA sources is not built, and its submodules may take gigabytes.
    may_fetch = not any(path.endswith(".cu") for _, _, path in rows)
    for index, (mode, name, path) in enumerate(list(rows)):
        if mode == SUBMODULE:
            if may_fetch and store.ask("cat-file", "-e", name) is None:
                fetch = partial(store.fetch_submodule, *_name_and_url(store, commit, path), name)
                freshness.once(("submodule", store.place, name), fetch)
            try:
                rows += [(kind, inner, f"{path}/{file}") for kind, inner, file in _rows(store, name)]
            except ToolError:
                rows[index] = (_LACKING, name, path)
    return rows


def _name_and_url(store: Store, commit: str, submodule: str) -> tuple[str, str]:
    settings = store.ask("config", "--blob", f"{commit}:.gitmodules", "--list") or ""
    name = "".join(re.findall(rf"(?m)^submodule\.(.+)\.path={re.escape(submodule)}$", settings)[:1])
    return name, "".join(re.findall(rf"(?m)^submodule\.{re.escape(name)}\.url=(.+)$", settings)[:1])


def text(store: Store, tree: Tree, name: str) -> str:
    """A file that the answer depends on, so a copy that lacks it will not do."""
    for _, data in contents(store, [tree[name].blob]):
        return decode(data, Path(name))
    raise Unresolvable(f"{store.place} is a partial copy that lacks {name}.", "Pass a full clone as --repo.")


def cleaned(paths: Sequence[str]) -> list[str]:
    found = [posixpath.normpath(path) for path in paths]
    for path in found:
        if path.startswith("/") or path.split("/")[0] == ".." or "\0" in path:
            raise InputError(f"{path!r} is not a path inside a repository.")
    return found


def under(tree: Tree, paths: Sequence[str]) -> Tree:
    """The files that are among ``paths``, inside one of them, or match one as a pattern."""
    wanted = cleaned(paths)
    if not wanted or "." in wanted:
        return tree
    folders = tuple(f"{path}/" for path in wanted)
    patterns = [path for path in wanted if "*" in path or "?" in path]
    return {
        name: entry
        for name, entry in tree.items()
        if f"{name}/".startswith(folders) or any(fnmatchcase(name, pattern) for pattern in patterns)
    }


def contents(store: Store, blobs: Iterable[str]) -> Iterator[tuple[str, bytes]]:
    """Leaves out the blobs that a partial copy of the repository lacks."""
    wanted = [blob for blob in dict.fromkeys(blobs) if blob not in store.unfetchable]
    for start in range(0, len(wanted), _BATCH):
        batch = wanted[start : start + _BATCH]
        output, at = store.run("cat-file", "--batch", stdin="\n".join([*batch, ""]).encode()), 0
        for blob in batch:
            end = output.index(b"\n", at)
            size, at = output[at:end].rpartition(b" ")[2], end + 1
            if size.isdigit():
                yield blob, output[at : at + int(size)]
                at += int(size) + 1


def extract(store: Store, tree: Tree) -> Path:
    """A cached folder, which commits with the same files share."""
    folder = cache.area("sources") / f"tree-{cache.digest(tree)}"

    def intact(folder: Path) -> bool:
        absent = [entry.blob for name, entry in tree.items() if not holds(folder / name, entry.blob)]
        return not any(contents(store, absent))

    return cache.build_once(folder, lambda folder: link(store, tree, folder), intact)


def link(store: Store, tree: Tree, folder: Path) -> None:
    """Put the files into ``folder``, as hard links where the disk allows."""
    pool = cache.area("sources") / "blobs"
    pool.mkdir(exist_ok=True)

    def pooled(entry: Entry) -> Path:
        return pool / (entry.blob + "x" * entry.executable)

    absent = {entry for entry in set(tree.values()) if not holds(pooled(entry), entry.blob)}
    for blob, data in contents(store, (entry.blob for entry in absent)):
        for entry in absent & {Entry(blob, False), Entry(blob, True)}:
            cache.write_atomically(pooled(entry), data)
            pooled(entry).chmod(0o555 if entry.executable else 0o444)
            absent.remove(entry)
    for name, entry in tree.items():
        if entry in absent:
            _missing(store, name)
            continue
        target = _make_room(folder / name)
        try:
            os.link(pooled(entry), target)
        except OSError:
            shutil.copy2(pooled(entry), target)


def copy(store: Store, tree: Tree, folder: Path) -> None:
    """Put the files into ``folder`` as copies, for a build that may write to them."""
    names: dict[str, list[str]] = {}
    for name, entry in tree.items():
        names.setdefault(entry.blob, []).append(name)
    for blob, data in contents(store, list(names)):
        for name in names.pop(blob):
            _make_room(folder / name).write_bytes(data)
            (folder / name).chmod(0o755 if tree[name].executable else 0o644)
    for absent in names.values():
        _missing(store, absent[0])


def _make_room(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    return path


def _missing(store: Store, name: str) -> None:
    """Copies made without large files lack only data, which few scripts read; code cannot be done without."""
    if name.endswith(".py"):
        raise Unresolvable(f"{store.place} is a partial copy that lacks {name}.", "Pass a full clone as --repo.")


def holds(path: Path, blob: str) -> bool:
    try:
        data = path.read_bytes()
    except OSError:
        return False
    digest = hashlib.new("sha1" if len(blob) == 40 else "sha256", b"blob %d\0" % len(data), usedforsecurity=False)
    digest.update(data)
    return digest.hexdigest() == blob
