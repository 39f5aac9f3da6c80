"""Whether the files of a built environment are still the ones that were installed."""

from __future__ import annotations

import base64
import csv
import functools
import hashlib
import math
import os
import re
import threading
from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from packaging.utils import canonicalize_name

from ..support import cache
from ..support.sizes import MIB

Stamps = dict[str, tuple[int, int]]  # each file's size and time
_UNUSED_FOLDERS = ("__pycache__", "include")  # torch's headers are half of its files
_NOT_CHECKED = re.compile(
    rf"(^|/)({'|'.join(_UNUSED_FOLDERS)})/|/$|\.dist-info/(INSTALLER|REQUESTED|direct_url\.json|uv_\w+\.json)$"
)
_LARGEST_ALWAYS_HASHED = 4 * MIB
_checking = threading.Lock()  # Environments that are built together share most packages, and one check will do.


def top_level(site_packages: Path) -> list[tuple[str, int]]:
    """The names and times in site-packages itself, which change when a package is added or removed."""
    with suppress(OSError), os.scandir(site_packages) as listing:
        return sorted((entry.name, entry.stat().st_mtime_ns) for entry in listing)
    return []


def stamps(site_packages: Path) -> Stamps:
    """They show a library that a script has patched or a clean-up has thinned."""
    found, folders = {}, [""]
    with suppress(OSError):
        while folders:
            folder = folders.pop()
            with os.scandir(f"{site_packages}/{folder}") as listing:
                for entry in listing:
                    if not entry.is_dir(follow_symlinks=False):
                        status = entry.stat(follow_symlinks=False)
                        found[folder + entry.name] = status.st_size, status.st_mtime_ns
                    elif entry.name not in _UNUSED_FOLDERS:
                        folders.append(f"{folder}{entry.name}/")
    return found


def damaged(site_packages: Path, actual: Stamps, just_fetched: Collection[str] = ()) -> set[str]:
    """Packages with a file that is not as their wheel lists it. An edit through a hard link reaches uv's cache.

    A package is checked again only when a stamp changes. One that was ``just_fetched`` is as its publisher made it.
    """
    records = {record: _rows(record) for record in site_packages.glob("*.dist-info/RECORD")}
    owners = Counter(row[0] for rows in records.values() for row in rows)
    found: set[str] = set()
    for record, listed in records.items():
        package = canonicalize_name(record.parent.name.partition("-")[0])
        rows = [row for row in listed if owners[row[0]] == 1]  # Of a file that two wheels have, either may be there.
        entry = cache.area("index") / f"whole-{cache.digest(rows)}"
        with _checking:
            known, state = cache.load(entry, str), cache.digest([actual.get(row[0]) for row in rows])
            if known == state:
                continue
            # The gigabytes of CUDA's libraries go by their sizes, until something has changed.
            largest = _LARGEST_ALWAYS_HASHED if known is None else math.inf
            if package in just_fetched or all(_is_as_listed(site_packages, actual, largest, *row) for row in rows):
                cache.store(entry, state)
            else:
                found.add(package)
    return found


def _rows(record: Path) -> list[list[str]]:
    """The path, hash and size of each file that came from the wheel into site-packages."""
    # Only the rows of its programs differ between environments, so the rest is parsed once for them all.
    return _parsed(re.sub(r"(?m)^\.\./.*", "", record.read_text(encoding="utf-8", errors="replace")))


@functools.lru_cache(maxsize=256)
def _parsed(record: str) -> list[list[str]]:
    return [
        row
        for row in csv.reader(record.splitlines())
        if len(row) == 3 and row[2].isdigit() and not _NOT_CHECKED.search(row[0])
    ]


def _is_as_listed(folder: Path, actual: Stamps, largest: float, path: str, listed: str, size: str) -> bool:
    if actual.get(os.path.normpath(path), (None,))[0] != int(size):
        return False
    if int(size) > largest or not listed.startswith("sha256="):
        return True
    checksum = hashlib.sha256()
    with open(f"{folder}/{path}", "rb", buffering=0) as file:  # A ``Path`` and a buffer add up, over so many files.
        while block := file.read(MIB):
            checksum.update(block)
    return listed.removeprefix("sha256=").rstrip("=") == base64.urlsafe_b64encode(checksum.digest()).decode()[:-1]
