"""Telling our files in an output folder from the user's, so that only ours are ever replaced or deleted."""

from __future__ import annotations

import fcntl
import hashlib
import os
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

from ...results.saved import RESULT, load
from ...support.cache import write_atomically
from ...support.errors import InputError
from ..filenames import HTML, ISSUE, JUNIT, MARKDOWN
from .files import logs, with_source

#: A checksum and a name for each file that we wrote, as ``sha256sum`` prints them.
CHECKSUMS = ".bisect-vram-files"
_BISECTIONS = "bisections"
_LAST_LINE = rb"<sub>Made by bisect-vram.*</sub>\s*\Z"
#: CI artifacts drop hidden files, the checksums among them. Our pages are then known by these words.
_SIGNATURES = {
    MARKDOWN: _LAST_LINE,
    ISSUE: _LAST_LINE,
    HTML: rb"Made by bisect-vram",
    JUNIT: rb'<testsuites name="bisect-vram (matrix|tests)',
}
_held: ContextVar[tuple[Path, ...]] = ContextVar("held", default=())


@contextmanager
def locked(out: Path) -> Iterator[None]:
    """Commands that share an output folder take turns, so that it never holds a part of each one's reports."""
    with ExitStack() as stack:
        # Writing says so if the folder cannot be made, and some network disks have no locks.
        with suppress(OSError):
            out.mkdir(parents=True, exist_ok=True)
            if out.resolve() not in _held.get():
                descriptor = os.open(out, os.O_RDONLY)
                stack.callback(os.close, descriptor)
                fcntl.flock(descriptor, fcntl.LOCK_EX)
                stack.callback(fcntl.flock, descriptor, fcntl.LOCK_UN)  # A child process may hold the descriptor too.
                stack.callback(_held.reset, _held.set((*_held.get(), out.resolve())))
        yield


def check_writable(out: Path) -> None:
    nearest = next(folder for folder in (out.absolute(), *out.absolute().parents) if os.path.lexists(folder))
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise InputError(f"--out {out}: {nearest} is not a folder that can be written to.")


def check(out: Path, *, matrix: bool = False) -> None:
    """Refuse an ``--out`` that the reports could not be written to: before an hour of measuring, not after."""
    check_writable(out)
    if not out.exists():
        return
    with locked(out):
        folder = OutputFolder(out)
        folder.check([RESULT, HTML, MARKDOWN, *[JUNIT] * matrix], ["logs", "snapshots", *[_BISECTIONS] * matrix])
        for bisection in folder.bisections() if matrix else ():
            folder.check([], [bisection])
            OutputFolder(out / bisection).check([RESULT, HTML, MARKDOWN, ISSUE], ["logs", "snapshots"])


class OutputFolder:
    """Names are relative to the folder. Each bisection's folder is an output folder of its own."""

    listing = CHECKSUMS

    def __init__(self, path: Path) -> None:
        self.path = path
        self._ours: dict[str, str] = {}  # name to checksum
        self._edited: set[str] = set()
        if listed := self._plain_file(self.listing):
            lines = re.findall(r"^([0-9a-f]{64})  (.+)$", listed.read_text("utf-8", "replace"), re.MULTILINE)
            found = {name: _checksum(file.read_bytes()) for _, name in lines if (file := self._plain_file(name))}
            self._ours = {name: checksum for checksum, name in lines if found.get(name) == checksum}
            self._edited = found.keys() - self._ours.keys()
        for name in self.recognised(listed is not None):
            self._ours[name] = _checksum((self.path / name).read_bytes())
            self._edited.discard(name)

    def recognised(self, listed: bool) -> list[str]:
        """A ``result.json`` that loads is ours, however it came here. Without checksums, it vouches for the rest."""
        names = []
        with suppress(InputError):
            if RESULT not in self._ours and self._plain_file(RESULT):
                result = load(self.path / RESULT)
                names = [RESULT] if listed else [RESULT, *logs(result), *with_source(result), *_SIGNATURES]
        files = {name: self._plain_file(name) for name in names}
        return [
            name for name, file in files.items() if file and re.search(_SIGNATURES.get(name, b""), file.read_bytes())
        ]

    def _plain_file(self, name: str) -> Path | None:
        """The file, if it lies in the folder and no link leads to it."""
        with suppress(OSError, ValueError, RuntimeError):
            path = self.path.resolve() / name
            if is_within(name) and path.resolve() == path and path.is_file():
                return path
        return None

    def ours(self, name: str) -> Path | None:
        return self.path / name if name in self._ours else None

    def bisections(self) -> list[str]:
        """The folders that are named as a regression's are."""
        return sorted(f"{_BISECTIONS}/{path.name}" for path in self.path.glob(f"{_BISECTIONS}/{'[0-9a-f]' * 12}"))

    def check(self, names: Collection[str], folders: Iterable[str] = ()) -> None:
        """Raise unless these files, and files in these folders, can be written without loss."""
        hint = "Move it, or choose another --out."
        parents = {parent for name in (*names, *(f"{each}/file" for each in folders)) for parent in Path(name).parents}
        for path in sorted(self.path / parent for parent in parents if parent.name):
            if path.is_symlink() or (path.exists() and not path.is_dir()):
                raise InputError(f"{path} is a link or a file, and the report needs a folder there.", hint)
        # Which logs and snapshots a command will write is not known until it has run.
        if edited := sorted(name for name in self._edited if name in names or "/" in name):
            raise InputError(f"{self.path / edited[0]} has been edited since bisect-vram wrote it.", hint)
        if os.path.lexists(self.path / self.listing) and not self._plain_file(self.listing):
            names = [self.listing]
        for name in names:
            if name not in self._ours and os.path.lexists(self.path / name):
                raise InputError(f"{self.path / name} was not written by bisect-vram, and would be replaced.", hint)

    def keep_only(self, names: Collection[str], bisections: Collection[str | None] = ()) -> None:
        """Delete the rest of our files, and the folders that this empties."""
        for name in self.bisections():
            if name not in bisections and (self.path / name).resolve() == self.path.resolve() / name:
                OutputFolder(self.path / name).keep_only([])
                self._drop_if_empty(Path(name))
        for name in self._ours.keys() - set(names):
            (self.path / name).unlink(missing_ok=True)
            del self._ours[name]
            self._drop_if_empty(Path(name).parent)
        if self._ours:
            write_atomically(self.path / self.listing, b"".join(_line(*each) for each in sorted(self._ours.items())))
        else:
            (self.path / self.listing).unlink(missing_ok=True)

    def _drop_if_empty(self, folder: Path) -> None:
        with suppress(OSError):
            for each in (folder, *folder.parents)[:-1]:
                (self.path / each).rmdir()

    def write(self, name: str, data: bytes) -> None:
        """Call ``check`` and ``keep_only`` first."""
        if self._ours.get(name) == (checksum := _checksum(data)):
            return
        (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        # Listed before it is written, so that the old file and the new are both known for ours after a Ctrl-C.
        with open(self.path / self.listing, "ab") as listed:
            listed.write(_line(name, checksum))
        write_atomically(self.path / name, data)
        self._ours[name] = checksum


def is_within(name: str) -> bool:
    """A saved result may come from anyone, so the names in it must not lead out of its folder."""
    return name.isprintable() and not {"", ".", ".."} & set(name.split("/"))


def _checksum(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _line(name: str, checksum: str) -> bytes:
    return f"{checksum}  {name}\n".encode()
