"""Making a result and the files that it names fit to publish."""

from __future__ import annotations

import gc
import hashlib
import io
import pickle
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache as memoize
from itertools import chain
from pathlib import Path
from textwrap import dedent
from typing import Any, NoReturn

import msgspec

from ...results.cause import Cause, Hunk, Proof
from ...results.fit import Remedy
from ...results.result import Mark, Note, Result
from ...support import secrets
from ...support.scrub import Scrubber
from ...support.sizes import MIB
from ..content.culprit import casts
from ..render.chart_cache import remembered
from .redact import without_path, without_paths, without_source

#: Fields that are not scrubbed: they hold only numbers, or fixed words without which the result would not load.
_FIXED = {"status", "direction", "kind", "outcome", "attribution", "lower_bound", "state", "failed_in", "timeline"}
_FIXED |= {"between", "mismatch", "phase", "by_step", "effect"}
#: Fields that hold names, versions and labels. A later night finds its baseline's figures by them, as by any key.
_NAMING = {
    "after", "as_of", "bad", "before", "candidates", "card", "cell", "cleared", "created", "date", "folder", "good",
    "hash", "key", "label", "log", "metric", "metrics", "name", "not_looked_at", "package", "packages", "passed_over",
    "commit", "python", "repro", "untested", "version", "within",
}  # fmt: skip
LARGEST_LOG = 16 * MIB
_REDACTED = Note("redacted", "Upstream source lines, snapshots and local paths were left out (--redact-source).")


class Publisher:
    """A secret that is found in the result or in any of its ``files`` is removed from them all."""

    def __init__(self, result: Result, redact_source: bool, files: Mapping[str, Path] = {}) -> None:
        self._result, self._redact, self._files = result, redact_source, files
        secrets.remember([*result.command, *(repro.command for repro in result.repros)])
        texts = chain(_texts(result), (_read(path) for name, path in files.items() if not name.endswith(".pickle")))
        self._scrubber = scrubber_for(result, {secret for text in texts for secret in secrets.found_in(text)})
        self._string = memoize(self._text)

    def _text(self, text: str) -> str:
        text = self._scrubber.clean(text)
        return without_paths(without_source(text)) if self._redact else text

    def result(self) -> Result:
        """A scrubbed copy."""
        result = self._result
        copy: Result = _map_strings(result, self._string)
        copy.command = self._scrubber.command(_map_strings(result.command, str))
        for proof, published in zip(_proofs(result), _proofs(copy), strict=True):
            if proof.patch and (reason := self._why_withheld(proof)):
                published.patch, published.withheld = None, self._text(reason)
        for remedy in _remedies(copy):
            if remedy.patch and self._carries_a_secret(remedy.patch):
                remedy.patch = None  # Its changed lines are shown all the same.
        if self._redact:
            copy.command = [without_path(word) for word in copy.command]
            for cause in causes(copy):
                cause.snapshots = []
                for hunk in _hunks(cause):
                    hunk.casts, hunk.lines = casts(hunk), []
                if cause.proof:
                    cause.proof.patch = None
            for remedy in _remedies(copy):
                remedy.patch = None
            if _REDACTED not in copy.notes:
                copy.notes.append(_REDACTED)
        return copy

    def _why_withheld(self, proof: Proof) -> str | None:
        """With the secret taken out, the patch would not apply, or would write "<redacted>" into the code."""
        for hunk in proof.hunks:
            if self._scrubber.holds_a_secret("\n".join(hunk.lines)):
                return f"it would carry a secret from {hunk.file}"
        return "it would carry a secret" if self._carries_a_secret(proof.patch or "") else None

    def _carries_a_secret(self, name: str) -> bool:
        return name in self._files and self._scrubber.holds_a_secret(_read(self._files[name]))

    def file(self, name: str, path: Path) -> bytes | None:
        """One of the files that the result names, or ``None`` if it is to be left out."""
        if name.endswith(".patch"):
            withheld = any(proof.patch == name and self._why_withheld(proof) for proof in _proofs(self._result))
            return None if withheld or self._carries_a_secret(name) else path.read_bytes()
        return self.snapshot(path) if name.endswith(".pickle") else self.log(path)

    def log(self, path: Path) -> bytes:
        return self._text(_read(path)).encode(errors="surrogateescape")

    def snapshot(self, path: Path) -> bytes | None:
        """``None`` for a damaged one: unread, it may hold secrets."""
        data = path.read_bytes()
        cleaned = memoize(lambda: self._clean_snapshot(data))
        # Nearly every snapshot is clean already, and a repeated command should not have to unpickle it to find that.
        key = ("snapshot", hashlib.sha256(data).hexdigest(), self._scrubber.identity)
        return data if remembered(key, lambda: "clean" if cleaned() is data else "") else cleaned()

    def _clean_snapshot(self, data: bytes) -> bytes | None:
        try:
            snapshot = _PlainUnpickler(io.BytesIO(data)).load()
        except Exception:  # Damaged pickles raise nearly anything.
            return None
        return pickle.dumps(snapshot, protocol=4) if _scrub_in_place(snapshot, memoize(self._scrubber)) else data


def scrubber_for(result: Result, found: Iterable[secrets.Secret] = ()) -> Scrubber:
    """A scrubber that leaves the result's packages, versions, labels and metrics as they are, in prose too."""
    return Scrubber({name for name in _names(result) if "://" not in name}, found)


def _texts(result: Result) -> Iterator[str]:
    """All that a result says, in pieces that can be searched for secrets. A repeated command gives the same pieces."""
    strings: set[str] = set()

    def collect(string: str) -> str:
        strings.add(string)
        return string

    _map_strings(msgspec.structs.replace(result, created=""), collect)
    scripts = {repro.source for repro in result.repros}
    yield from (string for string in strings if "\n" in string or string in scripts)
    yield "\n\0\n".join(sorted(string for string in strings if "\n" not in string))
    for hunk in (hunk for cause in causes(result) for hunk in _hunks(cause)):
        for other_side in "+-":
            yield dedent("\n".join(line[1:] for line in hunk.lines if line[:1] != other_side))


def _hunks(cause: Cause) -> list[Hunk]:
    return [*cause.hunks, *(cause.proof.hunks if cause.proof else [])]


def _proofs(result: Result) -> list[Proof]:
    return [cause.proof for cause in causes(result) if cause.proof]


def _remedies(result: Result) -> list[Remedy]:
    return result.fitting.remedies if result.fitting else []


def _names(value: Any, naming: bool = False) -> Iterator[str]:
    if isinstance(value, str) and naming:
        yield value
    elif isinstance(value, msgspec.Struct) and not isinstance(value, (Cause, Mark)):
        for field in set(value.__struct_fields__) - _FIXED:
            yield from _names(getattr(value, field), field in _NAMING)
    elif isinstance(value, dict):
        yield from value
        yield from _names(list(value.values()), naming)
    elif isinstance(value, (list, tuple)):
        for item in value:
            yield from _names(item, naming)


def _read(path: Path) -> str:
    return _read_log(path).decode(errors="surrogateescape")


def _read_log(path: Path) -> bytes:
    size = path.stat().st_size
    with path.open("rb") as stream:
        if size <= LARGEST_LOG:
            return stream.read()
        # Cut at line ends, so that no secret is left in halves.
        head = stream.read(LARGEST_LOG // 4).rpartition(b"\n")[0]
        stream.seek(-LARGEST_LOG // 2, io.SEEK_END)
        tail = stream.read().partition(b"\n")[2]
    return b"%s\n[%d bytes left out]\n%s" % (head, size - len(head) - len(tail), tail)


class _PlainUnpickler(pickle.Unpickler):
    """Reads lists, dictionaries, strings and numbers, and runs no code."""

    def find_class(self, module: str, name: str) -> NoReturn:
        raise pickle.UnpicklingError(f"{module}.{name} has no place in a snapshot")


def causes(result: Result) -> list[Cause]:
    return [cause for cause in (result.cause, *(change.cause for change in result.changes)) if cause]


def logs(result: Result) -> list[str]:
    """The logs that a result names under ``logs/``. A result from a stranger could name any other file."""
    names = {point.log for point in (*result.points, *result.controls) if point.log}
    return sorted(name for name in names if name.startswith("logs/") and ".." not in name.split("/"))


def with_source(result: Result) -> list[str]:
    """The snapshots and patches that a result names, which ``--redact-source`` leaves out."""
    patches = {proof.patch or "" for proof in _proofs(result)} | {remedy.patch or "" for remedy in _remedies(result)}
    snapshots = {name for cause in causes(result) for name in cause.snapshots if name.endswith(".pickle")}
    return sorted(snapshots | {name for name in patches if name.endswith(".patch") and "/" not in name})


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
    """Whether anything changed. Snapshots are large, and ``gc`` lists a container's items faster than a loop."""
    reached: dict[int, Any] = {}
    level = [root]
    while fresh := {id(item): item for item in level if type(item) is not int and id(item) not in reached}:
        reached |= fresh
        level = gc.get_referents(*fresh.values())
    if all(change(item) == item for item in reached.values() if type(item) is str):
        return False
    for container in (item for item in reached.values() if isinstance(item, (dict, list))):
        for key, value in container.items() if isinstance(container, dict) else enumerate(container):
            if isinstance(value, str):
                container[key] = change(value)
    return True
