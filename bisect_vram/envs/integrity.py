"""Whether the files of a built environment are still the ones that were installed."""

from __future__ import annotations

import csv
import os
from contextlib import suppress
from pathlib import Path

from packaging.utils import canonicalize_name

_UNUSED_FOLDERS = ("__pycache__", "include")  # torch's headers are half of its files


def top_level(site_packages: Path) -> list[tuple[str, int]]:
    """The names and times in site-packages itself, which change when a package is added or removed."""
    with suppress(OSError), os.scandir(site_packages) as listing:
        return sorted((entry.name, entry.stat().st_mtime_ns) for entry in listing)
    return []


def sizes(site_packages: Path) -> dict[str, int]:
    """Each file's size, which shows a library that a script has patched or a clean-up has thinned."""
    found, folders = {}, [""]
    with suppress(OSError):
        while folders:
            folder = folders.pop()
            with os.scandir(f"{site_packages}/{folder}") as listing:
                for entry in listing:
                    if not entry.is_dir(follow_symlinks=False):
                        found[folder + entry.name] = entry.stat(follow_symlinks=False).st_size
                    elif entry.name not in _UNUSED_FOLDERS:
                        folders.append(f"{folder}{entry.name}/")
    return found


def damaged(site_packages: Path, actual: dict[str, int]) -> set[str]:
    """Packages with a source file of a size that no wheel lists. An edit through a hard link reaches uv's cache."""
    suspects, sound = {}, set()
    for record in site_packages.glob("*.dist-info/RECORD"):
        package = canonicalize_name(record.parent.name.partition("-")[0])
        for row in csv.reader(record.read_text(encoding="utf-8", errors="replace").splitlines()):
            if len(row) == 3 and row[0].endswith(".py") and row[0] in actual and row[2].isdigit():
                if actual[row[0]] == int(row[2]):
                    sound.add(row[0])
                else:
                    suspects[row[0]] = package
    return {package for path, package in suspects.items() if path not in sound}
