"""Laying a lock's ``patched`` files over a folder of hard links."""

from __future__ import annotations

import shutil
from collections.abc import Mapping
from pathlib import Path

from ..support import cache


def lay_over(folder: Path, files: Mapping[str, bytes]) -> None:
    """Only the files of the packages and scripts that the folder has. Each is a new file, so no link is written to."""
    for name, data in files.items():
        top = folder / name.partition("/")[0]
        if top.exists():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            cache.write_atomically(folder / name, data)
        # A process that has imported a package ahead of a run tells it from another by the inode of this file.
        if (first := top / "__init__.py").is_file():
            cache.write_atomically(first, first.read_bytes())


def patched_copy(tree: Path, files: Mapping[str, bytes]) -> Path:
    """A cached copy of an upstream script's tree."""

    def fill(folder: Path) -> None:
        shutil.copytree(tree, folder, dirs_exist_ok=True, ignore=lambda *_: [cache.COMPLETE])
        lay_over(folder, files)

    return cache.build_once(cache.area("sources") / f"tree-{cache.digest(tree.name, files)}", fill)
