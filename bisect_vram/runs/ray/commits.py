"""One commit of a local repository, packed for a machine that cannot see that repository."""

from __future__ import annotations

from pathlib import Path

from msgspec import Struct

from ...envs.commits.metadata import read_metadata
from ...envs.lock import Source
from ...support import cache
from ...versions.git import trees
from ...versions.git.repository import Repository
from ...versions.git.store import git


class PackedCommit(Struct, frozen=True):
    commit: str
    version: str  # for packages that take it from the nearest tag
    pack: bytes


def pack(source: Source) -> PackedCommit | None:
    """None for a repository that any machine can fetch."""
    repository = Repository.open(source.package, source.repo)
    store = repository.store
    if store.remote:
        return None
    commits = [source.commit, *trees.submodules(store, source.commit)]
    objects = store.run("rev-list", "--objects", "--no-walk", "--missing=allow-any", *commits)
    data = store.run("pack-objects", "--quiet", "--stdout", stdin=objects)
    return PackedCommit(source.commit, read_metadata(repository, source.commit).version, data)


def unpack(packed: PackedCommit) -> Path:
    """A cached repository that holds that commit alone."""

    def build(folder: Path) -> None:
        git("init", "--quiet", "--bare", "--template=", folder)
        (folder / "shallow").write_text(f"{packed.commit}\n")
        git("--git-dir", folder, "index-pack", "--stdin", stdin=packed.pack)
        git("--git-dir", folder, "update-ref", f"refs/tags/v{packed.version.removeprefix('v')}", packed.commit)

    return cache.build_once(cache.area("git") / cache.digest("packed", packed.commit), build)
