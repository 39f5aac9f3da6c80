"""Where a user's clone keeps objects besides its own folder: in its submodules, and on a partial clone's remote."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ...support import cache


def common_folder(git_folder: Path) -> Path:
    """Of a linked worktree, the git folder of the clone that it belongs to."""
    with suppress(OSError):
        return (git_folder / os.fsdecode((git_folder / "commondir").read_bytes()).removesuffix("\n")).resolve()
    return git_folder


def fetched_objects(git_folder: Path) -> Path | None:
    """For a partial clone, the folder in our cache that takes what git fetches when it misses an object."""
    objects = common_folder(git_folder) / "objects"
    if not any(objects.glob("pack/*.promisor")):
        return None
    return cache.build_once(cache.area("git") / cache.digest("fetched", objects), lambda new: (new / "pack").mkdir())


def fetched_submodules(git_folder: Path) -> Path:
    """A repository in our cache, for the commits that the clone's submodules lack, as shallow ones do."""

    def create(new: Path) -> None:
        for name in ("objects", "refs"):
            (new / name).mkdir()
        (new / "HEAD").write_text("ref: refs/heads/none\n")

    return cache.build_once(cache.area("git") / cache.digest("submodules", common_folder(git_folder)), create)


def other_objects(git_folder: Path, top: Path) -> list[Path]:
    """The object folders of its submodules at any depth, removed ones included, and of what we fetched for it."""
    found = list(_cloned_in_place(top))
    for modules in {git_folder / "modules", common_folder(git_folder) / "modules"}:
        for folder, inner, files in os.walk(modules):
            if "HEAD" in files and "objects" in inner:
                found.append(Path(folder, "objects"))
                inner[:] = {"modules"}.intersection(inner)
    found += [fetched_submodules(git_folder) / "objects"] if found else []
    return sorted([*found, *filter(None, [fetched_objects(git_folder)])])


def _cloned_in_place(top: Path) -> Iterator[Path]:
    """A repository that was cloned first, and made a submodule later, keeps its own ``.git`` folder."""
    with suppress(OSError):
        for name in re.findall(r"(?m)^\s*path\s*=\s*(.+?)\s*$", os.fsdecode((top / ".gitmodules").read_bytes())):
            folder = (top / name).resolve()
            if (folder / ".git/objects").is_dir():
                yield folder / ".git/objects"
            if top.resolve() in folder.parents:
                yield from _cloned_in_place(folder)
