"""A package's releases, from the user's indexes or from the cache."""

from __future__ import annotations

import time
from collections.abc import Sequence
from difflib import get_close_matches
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace
from packaging.version import InvalidVersion, Version

from ..support import cache, freshness
from ..support.errors import InputError, TransientError
from ..support.index_settings import redact, settings
from ..support.progress import Progress
from .candidate import Candidate
from .contents import offer_key
from .packages import REPOSITORIES, normalize


class UnknownPackage(InputError):
    """No index has a release under this name."""


class Listing(Struct, frozen=True):
    fetched: float
    builds: list[Candidate]  # oldest first; local versions such as 2.4.0+cu121 stand apart


def releases(package: str, *, refresh: bool = False, progress: Progress | None = None) -> list[Candidate]:
    """Every release, oldest first, with pre-releases and yanked ones.

    A cached list of any age will do, unless ``refresh`` is set and the index can be reached.
    """
    return public(listing(normalize(package), refresh=refresh, progress=progress).builds)


def listing(package: str, *, refresh: bool = False, progress: Progress | None = None) -> Listing:
    known = cached(package)
    if known and not refresh:
        return known
    try:
        return fetch(package)
    except TransientError as error:
        if known is None:
            raise
        day = time.strftime("%Y-%m-%d", time.gmtime(known.fetched))
        (progress or Progress()).warn(f"{error} Using the releases of {package} as listed on {day}.")
        return known


def cached(package: str) -> Listing | None:
    known = cache.load(entry(package, "releases"), Listing)
    return known if known and freshness.trusts(known.fetched) else None


def entry(package: str, *what: object) -> Path:
    """Where the cache keeps something that was learnt from the present indexes."""
    return cache.area("index") / f"{package}-{cache.digest(offer_key(), what)}"


def fetch(package: str) -> Listing:
    from .simple import project_files, uploaded

    builds = []
    for version, files in sorted(project_files(package, settings()).items()):
        kept = [file for file in files if not file.is_yanked]
        usable = kept or files
        builds.append(
            Candidate(
                package=package,
                label=str(version),
                date=max(filter(None, map(uploaded, usable)), default=None),
                yanked=not kept,
                requires_python=next((file.requires_python for file in usable if file.requires_python), None),
            )
        )
    if not builds:
        raise _unknown_package(package)
    found = Listing(time.time(), builds)
    cache.store(entry(package, "releases"), found)
    return found


def public(builds: Sequence[Candidate]) -> list[Candidate]:
    """One candidate a release: 2.4.0+cpu and 2.4.0+cu121 are both 2.4.0."""
    merged: dict[str, Candidate] = {}
    for build in builds:
        label = build.label.partition("+")[0]
        merged.setdefault(label, replace(build, label=label))
    return list(merged.values())


def parse_version(text: str) -> Version | None:
    try:
        return Version(text)
    except InvalidVersion:
        return None


def _unknown_package(package: str) -> UnknownPackage:
    index = settings().default
    near = get_close_matches(package, [name for name in REPOSITORIES if name != package], n=1, cutoff=0.75)
    return UnknownPackage(
        f"There is no package named {package} on the index{f' at {redact(index)}' if index else ''}.",
        f"Did you mean {near[0]}?" if near else "Check its name. For a project that is only in git, pass --repo.",
    )
