"""When releases came out, for choosing the date that an environment is resolved at."""

from __future__ import annotations

from datetime import datetime, timezone

from packaging.requirements import Requirement

from .. import versions
from ..support import freshness
from ..support.errors import InputError, TransientError
from ..versions.candidate import Candidate
from .request import name_of


def start_of_today() -> datetime:
    return datetime.now(timezone.utc).replace(hour=0, minute=0, second=0, microsecond=0)


def releases_of(package: str, refresh: bool = False) -> list[Candidate]:
    try:
        return versions.releases(package, refresh=refresh)
    except InputError:
        return []  # uv reports the unknown package later, and says what needed it.


def index_has_dates(stated: list[str]) -> bool:
    names = [name_of(line) for line in map(Requirement, stated) if not line.url]
    try:
        return not names or any(release.date for release in releases_of(names[0]))
    except TransientError:
        return False  # uv may have all it needs in its cache.


def releases_meeting(requirement: Requirement) -> list[Candidate]:
    """If the cached list has none, the index is asked, once a command: the release may be newer than that list."""
    name = name_of(requirement)

    def among(releases: list[Candidate]) -> list[Candidate]:
        labels = set(requirement.specifier.filter(release.label for release in releases))
        return [release for release in releases if release.label in labels]

    return among(releases_of(name)) or among(
        freshness.once(("releases", name), lambda: releases_of(name, refresh=True))
    )


def first_release(requirement: Requirement) -> datetime | None:
    """When the requirement could first be met."""
    return min((release.date for release in releases_meeting(requirement) if release.date), default=None)
