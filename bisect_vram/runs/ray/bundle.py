"""A job with the files that it needs, for a machine that shares no disk with this one."""

from __future__ import annotations

import hashlib
import os
import re
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from msgspec import Struct
from msgspec.structs import replace

from ...envs.lock import Source
from ...support import cache
from ...support.errors import InputError
from ...support.index_settings import local_path
from ...support.sizes import MIB, format_size
from ..job import Job
from . import commits

MOST_BYTES = 512 * MIB
_LARGEST_UNNAMED = 1 * MIB
_MOST_UNNAMED = 5_000
_LARGEST_SOURCE = 4 * MIB
#: A folder with one of these in it is an environment or a cache.
_NOT_DATA = ("pyvenv.cfg", "conda-meta", "CACHEDIR.TAG")


class BundledFile(Struct, frozen=True):
    data: bytes
    mode: int
    modified: int  # in nanoseconds; the cache tells large files apart by size and time


class Bundle(Struct, frozen=True):
    job: Job
    files: dict[str, BundledFile | None]  # by absolute path; None is a folder
    wheels: dict[str, bytes]  # by package
    commits: dict[str, commits.PackedCommit]
    left_behind: list[str]  # files and folders beside the script that were too large or too many to send


def pack(job: Job) -> Bundle:
    """The script, what it or its arguments name beside it, and the small files around those."""
    if job.lock is None or job.lock.interpreter:
        raise InputError("Ray's workers build their own environments.", "Leave out --env, and give --python a version.")
    if job.writable:
        raise InputError("--writable cannot be used with Ray, whose workers write to their own disks.")
    workload = job.workload
    script = [Path(workload.folder, workload.script)] if workload.script and not workload.upstream else []
    script += [Path(os.path.normpath(f"{workload.folder}/{name}")) for name in workload.command_scripts]
    sources = [*script, *sorted(Path(workload.folder).glob("*.py"))[:200]]
    texts = [*_strings_in(sources), *workload.args, *workload.user_args, workload.command or ""]
    words = {piece for text in texts for piece in (*text.split("/"), *re.split(r"""[/=,:;'"\s]""", text))}
    ups = {up for text in texts for up in re.findall(r"(?:\.\./)+", text)}
    paths = dict.fromkeys(map(str, script))
    left_behind: list[str] = []
    for folder in (workload.folder, *workload.data_folders):
        paths |= dict.fromkeys((folder, *_contents(folder, words, _MOST_UNNAMED, job.out, left_behind)))
        for up in sorted(ups) if workload.data_folders else ():
            paths |= dict.fromkeys(_contents(os.path.normpath(f"{folder}/{up}"), words, 0, job.out, []))
    size = sum(os.path.getsize(path) for path in paths if os.path.isfile(path))
    if size > MOST_BYTES:
        raise InputError(
            f"The files of {workload.name} come to {format_size(size)}; at most {format_size(MOST_BYTES)} go to Ray.",
            "Put large data at one path on every machine, and name it by that absolute path.",
        )
    local = {name: path for name, url in job.lock.packages.items() if (path := local_path(url)) and path.is_file()}
    packed = map(commits.pack, {*job.lock.sources, *filter(None, [job.upstream])})
    return Bundle(
        job=job,
        files={path: _read(path) for path in paths},
        wheels={name: path.read_bytes() for name, path in local.items()},
        commits={commit.commit: commit for commit in packed if commit},
        left_behind=left_behind,
    )


def unpack(bundle: Bundle, root: Path) -> Job:
    """Write the files under ``root``, at the paths that they had, and return the job as it stands there."""
    for name, file in bundle.files.items():
        path = Path(f"{root}{name}")
        (path if file is None else path.parent).mkdir(parents=True, exist_ok=True)
        if file is not None:
            path.write_bytes(file.data)
            path.chmod(file.mode)
            os.utime(path, ns=(file.modified, file.modified))
    job, workload, lock = bundle.job, bundle.job.workload, bundle.job.lock
    assert lock is not None

    def moved(source: Source) -> Source:
        packed = bundle.commits.get(source.commit)
        return replace(source, repo=str(commits.unpack(packed))) if packed else source

    wheels = {name: _keep_wheel(lock.packages[name], data) for name, data in bundle.wheels.items()}
    return replace(
        job,
        workload=replace(
            workload,
            folder=f"{root}{workload.folder}",
            script=f"{root}{workload.script}" if os.path.isabs(workload.script or "") else workload.script,
            data_folders=[f"{root}{folder}" for folder in workload.data_folders],
        ),
        lock=replace(lock, packages=lock.packages | wheels, sources=list(map(moved, lock.sources))),
        upstream=job.upstream and moved(job.upstream),
        out="",
        echo=False,
    )


def _contents(folder: str, words: set[str], most_unnamed: int, out: str, left_behind: list[str]) -> Iterator[str]:
    queue = deque((entry, entry.name in words) for entry in _entries_of(folder))
    unnamed, visited = 0, {os.path.realpath(folder)}
    while queue:
        entry, named = queue.popleft()
        unnamed += not named
        if entry.name == "__pycache__" or entry.path == out or not os.access(entry.path, os.R_OK):
            continue
        if most_unnamed and not _is_data(entry):
            yield entry.path  # It goes empty, so that a listing of its parent is the same.
        if not _is_data(entry):
            continue
        if not named and entry.name.startswith("."):
            continue
        if not named and unnamed > most_unnamed:
            left_behind.append(entry.path)
        elif entry.is_dir() and (real := os.path.realpath(entry.path)) not in visited:
            visited.add(real)
            queue.extend((child, named) for child in _entries_of(entry.path))
            yield entry.path
        elif entry.is_file() and (named or entry.name.endswith(".py") or entry.stat().st_size <= _LARGEST_UNNAMED):
            yield entry.path
        elif entry.is_file():
            left_behind.append(entry.path)


def _strings_in(sources: list[Path]) -> list[str]:
    texts = []
    for source in sources:
        with suppress(OSError), source.open("rb") as file:
            code = file.read(_LARGEST_SOURCE).decode(errors="replace")
            texts += [match[2] for match in re.finditer(r"""(["'])([^"'\n]{1,300})\1""", code)]
    return texts


def _is_data(entry: os.DirEntry[str]) -> bool:
    if entry.name in ("node_modules", ".git"):
        return False
    return not (entry.is_dir() and any(os.path.exists(os.path.join(entry.path, name)) for name in _NOT_DATA))


def _entries_of(folder: str) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as listing:
            return sorted(listing, key=lambda entry: entry.name)
    except OSError:
        return []


def _read(name: str) -> BundledFile | None:
    path = Path(name)
    if path.is_dir():
        return None
    status = path.stat()
    return BundledFile(path.read_bytes(), status.st_mode & 0o777, status.st_mtime_ns)


def _keep_wheel(url: str, data: bytes) -> str:
    """At a path that depends only on its content, so that its environment is built once."""
    name = Path(local_path(url) or "").name
    folder = cache.area("sources") / f"wheel-{cache.digest(name, hashlib.sha256(data).hexdigest())}"
    cache.build_once(folder, lambda folder: cache.write_atomically(folder / name, data))
    return urlsplit((folder / name).as_uri())._replace(fragment=urlsplit(url).fragment).geturl()
