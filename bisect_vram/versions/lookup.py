"""Deciding whether a range names releases or commits, and listing it."""

from __future__ import annotations

import re
import time
from collections.abc import Sequence

from ..support import cache, freshness
from ..support.errors import InputError, TransientError
from ..support.progress import Progress
from . import index, ranges
from .candidate import Candidate
from .packages import GIT_ONLY, normalize
from .ranges import Range

_FRESH_SECONDS = 3600  # A list this young will do for a closed range that has not been asked for before.


def candidates(
    package: str,
    range_text: str,
    *,
    repo: str | None = None,
    pre: bool = False,
    paths: Sequence[str] = (),
    progress: Progress | None = None,
) -> list[Candidate]:
    """The candidates of ``A..B``, ``A..``, ``..B`` or ``A,B,C``, oldest first and at least two."""
    package = normalize(package)
    asked = ranges.parse(range_text, package)
    if asked.inexact:
        asked = ranges.made_exact(asked, package, _labels(package, repo, progress), pre=pre)
    for name in filter(ranges.mistyped, asked.named):
        if not _is_local_revision(package, repo, name):
            hint = f"If it is a branch or a tag, write heads/{name} or tags/{name}."
            raise InputError(f"In the range {asked}, {name} is not a version.", hint)
    if builds := _releases_for(package, asked, repo, progress or Progress()):
        return ranges.select(builds, asked, pre=pre)
    from .git import Repository

    return Repository.open(package, repo, progress).select(asked, paths, pre=pre)


def candidate(package: str, text: str, *, repo: str | None = None, progress: Progress | None = None) -> Candidate:
    """One version, tag, branch or hash, or ``latest``."""
    package, name = normalize(package), ranges.checked(text.strip())
    if builds := _releases_for(package, Range((name,)), repo, progress or Progress()):
        return ranges.require(builds, name)
    from .git import Repository

    return Repository.open(package, repo, progress).candidate(name)


def releases(package: str, *, refresh: bool = False) -> list[Candidate]:
    """Every release, oldest first, from a cached list of any age unless ``refresh`` is set.

    Those of a package that no index has are its repository's release tags.
    """
    if package in GIT_ONLY:
        from .git import Repository

        return Repository.open(package, None).releases()
    return index.releases(package, refresh=refresh)


def _labels(package: str, repo: str | None, progress: Progress | None) -> list[str]:
    """The versions of every release as of now: on the index or, if that lacks the package, among the tags."""
    try:
        if package not in GIT_ONLY:
            return [release.label for release in index.releases(package, refresh=True, progress=progress)]
    except index.UnknownPackage:
        if repo is None:
            raise
    from .git import Repository

    return Repository.open(package, repo, progress).versions()


def _is_local_revision(package: str, repo: str | None, name: str) -> bool:
    from .git import Repository

    store = Repository.open(package, repo).store if repo else None
    return bool(store and not store.remote and store.ask("rev-parse", "--quiet", "--verify", name))


def _releases_for(package: str, asked: Range, repo: str | None, progress: Progress) -> list[Candidate] | None:
    """The package's releases, or None if the range names git revisions. The choice is cached, for offline use."""
    if package in GIT_ONLY or not all(index.parse_version(name) for name in asked.named):
        return None
    # A hash such as 537805209 is a valid version too.
    may_be_git = repo is not None or any(re.fullmatch(r"[0-9a-f]{7,40}", name) for name in asked.named)

    def holds(listing: index.Listing) -> bool:
        return all(ranges.find(listing.builds, name) for name in asked.named)

    decision = index.entry(package, "is git", asked, repo)
    was_git = cache.load(decision, bool) if freshness.trusts() else None
    if was_git:
        return None
    listing = index.cached(package)
    listing = listing if listing and holds(listing) else None
    if listing and (asked.moving or (was_git is None and time.time() - listing.fetched > _FRESH_SECONDS)):
        listing = index.listing(package, refresh=True, progress=progress)
    elif listing is None:
        try:
            listing = index.fetch(package)
        except index.UnknownPackage:
            if repo is None:
                raise
        except (TransientError, InputError) as error:
            if not may_be_git:
                raise
            progress.warn(f"{error} Looking for {asked} in git.")
            return None
    found = listing.builds if listing and (holds(listing) or not may_be_git) else None
    if was_git is None:
        cache.store(decision, found is None)
    return found
