"""The files and variables that a run read, and whether they are still the same."""

from __future__ import annotations

import hashlib
import json
import os
import stat
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from ..support import cache
from ..support.sizes import MIB
from .mirror import Mirror, is_data

FILE_NAME = "inputs.json"
_LARGEST_HASHED = 1 * MIB  # a larger file is known by its size and time


class Inputs(Struct):
    """The state of each path and variable when the run ended."""

    paths: dict[str, str] = {}
    variables: dict[str, str] = {}

    def unchanged(self) -> bool:
        return all(path_state(path) == state for path, state in self.paths.items()) and all(
            variable_state(name) == state for name, state in self.variables.items()
        )


def path_state(path: str) -> str:
    try:
        status = os.stat(path)
        if stat.S_ISDIR(status.st_mode):
            with os.scandir(path) as listing:
                return cache.digest(sorted(ascii(entry.name) for entry in listing if is_data(entry)))
        if not stat.S_ISREG(status.st_mode):
            return "special"
        if status.st_size > _LARGEST_HASHED:
            return f"{status.st_size}@{status.st_mtime_ns}"
        return hashlib.sha256(Path(path).read_bytes()).hexdigest()[:24]
    except (OSError, ValueError):
        return "absent"


def variable_state(name: str) -> str:
    return cache.digest(ascii(os.environ.get(name)))  # Never the value: it may be a token.


def gather(journal: Path, mirror: Mirror, ignored: tuple[str, ...], also: list[str], since_ns: int) -> Inputs:
    """From the guest's list of reads. A file edited during the run gets a state that nothing matches."""
    paths, variables = {*mirror.named, *also}, set()
    with suppress(FileNotFoundError), journal.open(encoding="ascii") as lines:
        for line in lines:
            with suppress(ValueError):
                kind, name = json.loads(line)
                if kind == "variable":
                    variables.add(name)
                elif Path(name).is_relative_to(mirror.root):
                    paths.update(mirror.originals(name))
                elif not name.startswith(ignored):
                    paths.add(name)

    def settled_state(path: str) -> str:
        with suppress(OSError):
            if os.path.isfile(path) and since_ns < os.stat(path).st_ctime_ns:
                return "edited"
        return path_state(path)

    return Inputs(
        {path: settled_state(path) for path in sorted(paths) if path.isprintable()},
        {name: variable_state(name) for name in sorted(variables)},
    )
