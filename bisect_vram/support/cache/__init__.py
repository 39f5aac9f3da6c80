"""The cache folder, and the ways of writing to it that survive a crash or a second process."""

from __future__ import annotations

import hashlib
import os
import shutil
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import platformdirs

from . import lock

T = TypeVar("T")

#: Everything that we make lives in one of these folders of the cache.
AREAS = {
    "envs": "environments",
    "uv": "wheels, when uv's own cache is on another disk",
    "bytecode": "compiled Python, shared by content",
    "resolutions": "resolved package lists",
    "index": "release lists",
    "git": "clones",
    "sources": "files extracted from commits",
    "checkouts": "copies of compared checkouts",
    "fixtures": "sparse checkpoints and other inputs of repros",
    "hub": "Hub models without their weights",
    "virtual": "builds of the virtual GPU, and of the library that watches files",
    "measurements": "measurements and traces",
    "charts": "charts and other parts of reports",
    "scratch": "working folders of running scripts",
}
COMPLETE = ".complete"


def root() -> Path:
    return (
        Path(os.environ.get("BISECT_VRAM_CACHE") or platformdirs.user_cache_dir("bisect-vram")).expanduser().absolute()
    )


def top() -> Path:
    """All that we make is in here. People point ``root`` at folders that hold their own files too."""
    return root() / "v1"


def area(name: str) -> Path:
    """One of ``AREAS``, created if need be."""
    if name not in AREAS:
        raise ValueError(f"unknown cache area {name!r}")
    path = top() / name
    path.mkdir(parents=True, exist_ok=True)
    lock.hold(path.parent)
    return path


def digest(*parts: Any) -> str:
    """A short, stable name for JSON-like values."""
    return hashlib.sha256(msgspec.json.encode(parts, order="deterministic", enc_hook=str)).hexdigest()[:24]


def digest_files(*folders: Path) -> str:
    """A name for the content of source folders. A missing one is an error, or edits to it would go unnoticed."""
    for folder in folders:
        if not folder.is_dir():
            raise FileNotFoundError(f"{folder} is part of a cache key, and is not a folder")
    files = [(folder, path) for folder in folders for path in sorted(folder.rglob("*")) if path.is_file()]
    return digest(
        [
            (path.relative_to(folder).as_posix(), hashlib.sha256(path.read_bytes()).hexdigest())
            for folder, path in files
            if "__pycache__" not in path.parts
        ]
    )


def write_atomically(path: Path, data: bytes) -> None:
    """Readers see the old content or the new, never a part."""
    partial = path.with_name(f".{path.name}.{os.getpid()}.{threading.get_ident()}.partial")
    try:
        partial.write_bytes(data)
        os.replace(partial, path)
    finally:
        partial.unlink(missing_ok=True)


def store(path: Path, value: object) -> None:
    """Save a value under a checksum, for ``load``."""
    body = msgspec.json.encode(value)
    write_atomically(path, hashlib.sha256(body).hexdigest().encode() + b"\n" + body)


def load(path: Path, kind: type[T]) -> T | None:
    """What ``store`` saved; a missing or damaged entry is a miss."""
    try:
        checksum, _, body = path.read_bytes().partition(b"\n")
        if hashlib.sha256(body).hexdigest().encode() != checksum:
            return None
        value = msgspec.json.decode(body, type=kind)
    except (OSError, msgspec.DecodeError):
        return None
    touch(path)
    return value


def touch(path: Path) -> None:
    """Record a use, so that pruning by age keeps the entry."""
    with suppress(OSError):
        os.utime(path)


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Exclude other threads and processes from ``path``. The lock dies with its holder."""
    # Slow to import, and a fully cached run takes no lock.
    from filelock import FileLock, Timeout

    from ..processes import check_cancelled

    file_lock = FileLock(path.with_name(path.name + ".lock"))
    while not file_lock.is_locked:
        check_cancelled()
        with suppress(Timeout):
            file_lock.acquire(timeout=0.2)
    try:
        yield
    finally:
        file_lock.release()


def is_complete(folder: Path) -> bool:
    return (folder / COMPLETE).exists()


def build_once(folder: Path, build: Callable[[Path], None], intact: Callable[[Path], bool] | None = None) -> Path:
    """Return ``folder``, first filling it with ``build`` unless a finished build is there and is ``intact``.

    It is built in place, since environments cannot be moved; a marker written last tells whole from half-built.
    """

    def usable() -> bool:
        return is_complete(folder) and (intact is None or intact(folder))

    if not usable():
        with locked(folder):
            if not usable():
                discard(folder)
                folder.mkdir(parents=True)
                try:
                    build(folder)
                except BaseException:
                    discard(folder)
                    raise
                (folder / COMPLETE).touch()
    touch(folder)
    return folder


def discard(folder: Path) -> None:
    """Remove a folder, its marker first, so that an interrupted removal leaves nothing that looks whole."""
    with suppress(OSError):
        (folder / COMPLETE).unlink()
    shutil.rmtree(folder, ignore_errors=True)
    for parent, folders, _ in os.walk(folder):  # What is left is in folders that a script made read-only.
        for path in (Path(parent, name) for name in folders):
            with suppress(OSError):
                if not path.is_symlink():
                    path.chmod(0o700)
    shutil.rmtree(folder, ignore_errors=True)
