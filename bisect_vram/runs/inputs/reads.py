"""The files and variables that a run read, and whether they are still the same."""

from __future__ import annotations

import hashlib
import os
import re
import stat
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

from msgspec import Struct

from ...guest.protocol import Entry
from ...support import cache
from ...support.sizes import MIB
from .. import variables
from ..isolation import kept_writes
from ..isolation.static import is_static

FILE_NAME = "inputs.json"
_LARGEST_HASHED = 1 * MIB  # a larger file is known by its size and time
_MOST_PATHS = 500_000
_VOLATILE = re.compile(r"/(proc|sys|dev(?!/shm/)|run(?!/media/))(/|$)|.*/__pycache__(/|$)")
#: A shell sets these anew for each command or window.
_OF_THE_SHELL = ("_", "SHLVL", "OLDPWD")
#: Stand for the names of all variables, and for those that match the pattern which follows. No name has a ``=``.
_NAMES, _LIKE = "=", "=like "


class Inputs(Struct):
    """The state of each thing read. A path has a letter of ``Entry`` before it, for how it was read."""

    paths: dict[str, str] = {}
    variables: dict[str, str] = {}
    out: str = ""  # our output folder, which is left out of listings
    shared: list[str] = []  # the user's own caches, whose content was left out

    def unchanged(self) -> bool:
        if not set(self.shared) <= set(kept_writes.shared()):
            return False
        given = _given_variables()
        return all(_variable_state(name, given) == state for name, state in self.variables.items()) and all(
            self.state_of(read) == state for read, state in self.paths.items()
        )

    def state_of(self, read: str) -> str:
        kind, path = read[0], read[1:]
        try:
            status = os.stat(path)
            if stat.S_ISDIR(status.st_mode):
                return self._listing(path) if kind == Entry.LISTING else "folder"
            if not stat.S_ISREG(status.st_mode):
                return "special"
            if kind != Entry.CONTENT or status.st_size > _LARGEST_HASHED:
                return f"{status.st_size}@{status.st_mtime_ns}"
            return hashlib.sha256(Path(path).read_bytes()).hexdigest()[:24]
        except PermissionError:
            return "forbidden"
        except (OSError, ValueError):
            return "broken link" if os.path.islink(path) else "absent"

    def _listing(self, folder: str) -> str:
        parent, name = os.path.split(self.out)
        ours = ("__pycache__", name if os.path.realpath(folder) == parent else "")
        with os.scandir(folder) as entries:
            return cache.digest(sorted((ascii(each.name), each.is_dir()) for each in entries if each.name not in ours))


def content_state(path: str) -> str:
    return Inputs().state_of(Entry.CONTENT + path)


def _given_variables() -> dict[str, str]:
    """Those that a run would get. The ones that steer torch are in its key instead."""
    return {name: value for name, value in variables.inherited(Path("/")).items() if name not in _OF_THE_SHELL}


def _variable_state(name: str, given: Mapping[str, str]) -> str:
    read: object = sorted(given) if name == _NAMES else given.get(name)
    if name.startswith(_LIKE):
        read = sorted(item for item in given.items() if fnmatchcase(item[0].upper(), name.removeprefix(_LIKE)))
    return cache.digest(ascii(read))  # Never the value: it may be a token.


def gather(
    entries: Sequence[tuple[str, str]], not_inputs: Sequence[str], downloads: Sequence[str], out: str, since_ns: int
) -> Inputs | None:
    """From a run's journal, or None if that does not tell all. The run itself may add to ``downloads``."""
    named: dict[str, Counter[str]] = {}
    for kind, name in entries:
        named.setdefault(kind, Counter())[name] += 1

    def paths(kind: str) -> Counter[str]:
        found: Counter[str] = Counter()
        for name, count in named.get(kind, {}).items():
            path = str(Path(name))  # This drops "." and keeps "..", which may follow a link.
            if not f"{path}/".startswith(tuple(not_inputs)) and not _VOLATILE.match(path):
                found[path] += count
        return found

    contents = {*paths(Entry.CONTENT), *paths(Entry.PROGRAM)}
    listings = set(paths(Entry.LISTING) - paths(Entry.LISTED_FOR_IMPORTS))
    for top in paths(Entry.TREE):
        for folder, _, files in os.walk(top):
            listings.add(folder)
            contents.update(os.path.join(folder, name) for name in files)
    reads = [Entry.CONTENT + path for path in contents] + [Entry.LISTING + path for path in listings]
    reads += [Entry.STATUS + path for path in paths(Entry.STATUS) if path not in contents]
    unseen = any(map(is_static, named.get(Entry.PROGRAM, ()))) or any(map(_is_stream, contents))
    unseen = unseen or _asked_a_server(named)
    if unseen or Entry.UNKNOWN in named or len(reads) > _MOST_PATHS or not all(map(_is_text, reads)):
        return None

    given = _given_variables()
    inputs = Inputs(
        {}, {name: _variable_state(name, given) for name in _variables_read(named)}, out, kept_writes.shared()
    )
    growing = tuple(os.path.join(folder, "") for folder in downloads)
    found = (text.split(" ", 1) for text in named.get(Entry.FOUND, ()))
    replaced = {str(Path(path)) for state, path in found if inputs.state_of(Entry.STATUS + path) != state}
    for read in sorted(reads):
        edited = not f"{read[1:]}/".startswith(growing) and (read[1:] in replaced or _changed_since(read, since_ns))
        inputs.paths[read] = "edited during the run" if edited else inputs.state_of(read)
    return inputs


def _asked_a_server(named: Mapping[str, Counter[str]]) -> bool:
    """One that is neither the run's own nor the Hub. It may answer otherwise tomorrow."""
    own_ports = {text.split()[0] for text in named.get(Entry.LISTENED, ())}
    connections = (text.split() for text in named.get(Entry.CONNECTED, ()))
    return any(port not in own_ports and it not in named.get(Entry.CONNECTED_TO_HUB, ()) for port, it in connections)


def _variables_read(named: Mapping[str, Counter[str]]) -> list[str]:
    nothing: Counter[str] = Counter()
    names = [*named.get(Entry.VARIABLE, ()), *(_LIKE + pattern for pattern in named.get(Entry.VARIABLES_LIKE, ()))]
    names += variables.OF_THE_LOADER
    if Entry.VARIABLE_NAMES in named:
        names.append(_NAMES)
    unwatched = named.get(Entry.UNSEEN_VARIABLES, nothing) - named.get(Entry.VARIABLES_WATCHED, nothing)
    if unwatched or Entry.ALL_VARIABLES in named:
        names.append(_LIKE + "*")
    return sorted(filter(_is_text, names))


def _changed_since(read: str, since_ns: int) -> bool:
    with suppress(OSError):
        status = os.stat(read[1:])
        if stat.S_ISDIR(status.st_mode):
            return read[0] == Entry.LISTING and since_ns < status.st_mtime_ns <= status.st_ctime_ns
        return stat.S_ISREG(status.st_mode) and since_ns < status.st_ctime_ns
    return False


def _is_text(name: str) -> bool:
    """Whether it can be saved: a name that is not UTF-8 has surrogates in it."""
    return not re.search("[\ud800-\udfff]", name)


def _is_stream(path: str) -> bool:
    with suppress(OSError):
        return stat.S_ISFIFO(os.stat(path).st_mode)
    return False
