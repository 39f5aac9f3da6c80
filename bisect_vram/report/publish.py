"""Making a result and the files that it names fit to publish."""

from __future__ import annotations

import io
import pickle
from collections.abc import Callable
from functools import cache as memoize
from pathlib import Path
from typing import Any, NoReturn

import msgspec

from .. import cache
from ..cause import Cause
from ..result import Note, Result
from ..sizes import MIB
from .redact import without_paths, without_source
from .scrub import Scrubber

#: Fields that hold one of a few fixed words, or only numbers.
_FIXED = {"status", "direction", "kind", "outcome", "attribution", "lower_bound", "timeline"}
LARGEST_LOG = 16 * MIB
_REDACTED = Note("redacted", "Upstream source lines, snapshots and local paths were left out (--redact-source).")


class Publisher:
    def __init__(self, redact_source: bool) -> None:
        self._redact = redact_source
        self._scrubber = Scrubber()
        self._string = memoize(self._text)

    def _text(self, text: str) -> str:
        text = self._scrubber(text)
        return without_paths(without_source(text)) if self._redact else text

    def result(self, result: Result) -> Result:
        """A scrubbed copy."""
        copy: Result = _map_strings(result, self._string)
        copy.command = [self._string(word) for word in self._scrubber.command(result.command)]
        if self._redact:
            for cause in causes(copy):
                cause.snapshots = []
                for hunk in cause.hunks:
                    hunk.lines = []
            if _REDACTED not in copy.notes:
                copy.notes.append(_REDACTED)
        return copy

    def files(self, result: Result, out: Path) -> None:
        """Scrub in place the logs and snapshots that the result names. Other files in the folder are not ours."""
        for name in logs(result):
            if path := inside(out, name):
                self._log(path)
        for name in snapshots(result):
            if path := inside(out, name):
                if self._redact:
                    path.unlink()
                else:
                    self._snapshot(path)

    def _log(self, path: Path) -> None:
        size = path.stat().st_size
        with path.open("rb") as stream:
            if size <= LARGEST_LOG:
                data = stream.read()
            else:  # Cut at line ends, so that no secret is left in halves.
                head = stream.read(LARGEST_LOG // 4).rpartition(b"\n")[0]
                stream.seek(-LARGEST_LOG // 2, io.SEEK_END)
                tail = stream.read().partition(b"\n")[2]
                data = b"%s\n[%d bytes left out]\n%s" % (head, size - len(head) - len(tail), tail)
        clean = self._text(data.decode(errors="surrogateescape")).encode(errors="surrogateescape")
        if len(clean) != size or clean != data:
            cache.write_atomically(path, clean)

    def _snapshot(self, path: Path) -> None:
        try:
            snapshot = _PlainUnpickler(io.BytesIO(path.read_bytes())).load()
        except Exception:  # Damaged pickles raise nearly anything. What cannot be read cannot be vouched for.
            path.unlink()
            return
        if _scrub_in_place(snapshot, self._string):
            cache.write_atomically(path, pickle.dumps(snapshot, protocol=4))


class _PlainUnpickler(pickle.Unpickler):
    """Reads lists, dictionaries, strings and numbers, and runs no code."""

    def find_class(self, module: str, name: str) -> NoReturn:
        raise pickle.UnpicklingError(f"{module}.{name} has no place in a snapshot")


def causes(result: Result) -> list[Cause]:
    return [cause for cause in (result.cause, *(change.cause for change in result.changes)) if cause]


def logs(result: Result) -> list[str]:
    return sorted({point.log for point in (*result.points, *result.controls) if point.log})


def snapshots(result: Result) -> list[str]:
    return sorted({name for cause in causes(result) for name in cause.snapshots})


def inside(folder: Path, name: str) -> Path | None:
    """The file that a result names, unless it is missing or lies outside the folder."""
    try:
        path = (folder / name).resolve()
        return path if path.is_relative_to(folder.resolve()) and path.is_file() else None
    except (OSError, ValueError, RuntimeError):
        return None


def _map_strings(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, str):
        # Undecodable file names and arguments arrive as lone surrogates, which JSON cannot hold.
        return change(value if value.isascii() else value.encode(errors="replace").decode())
    if isinstance(value, msgspec.Struct):
        names = [name for name in value.__struct_fields__ if name not in _FIXED]
        return msgspec.structs.replace(value, **{name: _map_strings(getattr(value, name), change) for name in names})
    if isinstance(value, dict):
        return {_map_strings(key, change): _map_strings(item, change) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return type(value)([_map_strings(item, change) for item in value])
    return value


def _scrub_in_place(root: object, change: Callable[[str], str]) -> bool:
    """Snapshots share their frames many times over, so each container is visited once, and none is copied."""
    changed, seen, waiting = False, set(), [root]
    while waiting:
        container: Any = waiting.pop()
        if not isinstance(container, (dict, list, tuple)):
            continue
        for key, value in container.items() if isinstance(container, dict) else enumerate(container):
            if isinstance(value, str):
                if (clean := change(value)) != value and not isinstance(container, tuple):
                    container[key], changed = clean, True
            elif not isinstance(value, int) and id(value) not in seen:
                seen.add(id(value))
                waiting.append(value)
    return changed
