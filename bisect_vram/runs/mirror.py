"""Makes the user's files appear in a run's scratch folder, so that relative paths work and writes stay in scratch.

Files that the script names are copied. Large files, and the rest, are links, which the guest cuts before a write.
"""

from __future__ import annotations

import os
import re
import shutil
from collections import deque
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from ..support.sizes import MIB

_LARGEST_COPY = 64 * MIB
_MOST_COPIED = 512 * MIB
_MOST_NAMED_FILES = 200_000
_MOST_OTHER_FILES = 3_000
_MOST_LEVELS_UP = 5
_LARGEST_SOURCE = 4 * MIB
#: A folder with one of these in it is an environment, a cache or a report of ours.
_NOT_DATA = ("pyvenv.cfg", "conda-meta", "CACHEDIR.TAG", "report.md")


def strings_in(sources: Iterable[Path]) -> list[str]:
    texts = []
    for source in sources:
        with suppress(OSError), source.open("rb") as file:
            code = file.read(_LARGEST_SOURCE).decode(errors="replace")
            texts += [match[2] for match in re.finditer(r"""(["'])([^"'\n]{1,300})\1""", code)]
    return texts


def is_data(entry: os.DirEntry[str]) -> bool:
    if entry.name in ("__pycache__", "node_modules", ".git"):
        return False
    return not (entry.is_dir() and any(os.path.exists(os.path.join(entry.path, name)) for name in _NOT_DATA))


class Mirror:
    def __init__(self, root: Path, folders: Sequence[str], texts: Sequence[str]) -> None:
        """``texts`` are the script's strings and arguments. It works deep enough in ``root`` for their ``../``."""
        ups = max((len(match) // 3 for text in texts for match in re.findall(r"(?:\.\./)+", text + "/")), default=0)
        ups = min(ups, _MOST_LEVELS_UP) if folders else 0
        self.root, self.work = root, root.joinpath(*["_"] * ups)
        self.work.mkdir(parents=True)
        self.folders = list(dict.fromkeys(folders))
        self.named: list[str] = []  # inputs, even when nothing in Python is seen to open them
        self._copied = 0
        words = {piece for text in texts for piece in (*text.split("/"), *re.split(r"[/=,\s]", text))}
        for up in (os.path.join(".", *[".."] * level) for level in range(ups + 1)):
            tops = [entry for folder in self.folders for entry in entries_of(os.path.normpath(f"{folder}/{up}"))]
            named = [entry for entry in tops if entry.name in words and not entry.name.endswith(".py")]
            self._place(named, self.work / up, _MOST_NAMED_FILES, named=True)
            if up == ".":
                others = [entry for entry in tops if not entry.name.startswith(".")]
                self._place(others, self.work, _MOST_OTHER_FILES, named=False)

    def _place(self, tops: list[os.DirEntry[str]], into: Path, most: int, named: bool) -> None:
        queue = deque((entry, into / entry.name) for entry in tops)
        while queue and most:
            entry, target = queue.popleft()
            if os.path.lexists(target) or not is_data(entry) or self.work.is_relative_to(entry.path):
                continue
            most -= 1
            if entry.is_dir():
                target.mkdir()
                queue.extend((child, target / child.name) for child in entries_of(entry.path))
            elif entry.is_file() and os.access(entry.path, os.R_OK):
                size = entry.stat().st_size
                if named and size <= _LARGEST_COPY and self._copied + size <= _MOST_COPIED:
                    shutil.copy(entry.path, target)
                    self._copied += size
                else:
                    target.symlink_to(entry.path)
            if named:
                self.named.append(entry.path)

    def originals(self, path: str) -> list[str]:
        """Where a path in the scratch folder came from, or would have."""
        relative = os.path.relpath(path, self.work)
        return [os.path.normpath(os.path.join(folder, relative)) for folder in self.folders]


def entries_of(folder: str) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as listing:
            return sorted(listing, key=lambda entry: entry.name)
    except OSError:
        return []
