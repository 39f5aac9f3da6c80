"""When releases came out, for choosing the date that an environment is resolved at."""

from __future__ import annotations

from datetime import datetime, timezone

from packaging.requirements import Requirement

from .. import versions
from ..support.errors import InputError, TransientError
from ..versions.candidate import Candidate
from .request import name_of


def start_of_today() -> datetime:
    return datetime.now(timezone.utc).replace(hour=0, minute=0, second=0, microsecond=0)


def _releases(package: str) -> list[Candidate]:
    try:
        return versions.releases(package)
    except InputError:
        return []  # uv reports the unknown package later, and says what needed it.


def index_has_dates(stated: list[str]) -> bool:
    names = [name_of(line) for line in map(Requirement, stated) if not line.url]
    try:
        return not names or any(release.date for release in _releases(names[0]))
    except TransientError:
        return False  # uv may have all it needs in its cache.


def first_release(requirement: Requirement) -> datetime | None:
    """When the requirement could first be met."""
    releases = {release.label: release.date for release in _releases(name_of(requirement))}
    return min(filter(None, (releases[label] for label in requirement.specifier.filter(releases))), default=None)
