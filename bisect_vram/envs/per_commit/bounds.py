"""Which release stands for a range such as ``peft>=0.12``, when a change moves that range.

If the change lets a newer release in, or shuts one out, each side gets the newest that it allows. If both allow the
same newest release, an installer would give both that one and show nothing. Each side then gets its lower bound.
"""

from __future__ import annotations

from collections.abc import Sequence

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from ...support import freshness
from ...support.errors import TransientError
from ...versions.candidate import Candidate
from ..dates import releases_of
from .side import Side


def split(sides: Sequence[Side], names: Sequence[str]) -> tuple[list[str], list[str]]:
    """Of the packages that moved: those that get their oldest allowed release, and those that get their newest."""
    lowest, newest = [], []
    for name in names:
        ranges = [allowed(side, name) for side in sides]
        if None in ranges or len(set(ranges)) == 1:
            continue
        floors = [{spec.version for spec in each or () if spec.operator in (">=", ">", "~=")} for each in ranges]
        if isinstance(_releases(name), TransientError):
            lowest.append(name)  # Each side then meets the same failure, and the report gives it.
        elif len({newest_in(name, each) for each in ranges if each is not None}) > 1:
            newest.append(name)
        elif all(floors) and any(each != floors[0] for each in floors):
            lowest.append(name)
    return lowest, newest


def allowed(side: Side, name: str) -> SpecifierSet | None:
    """None if the side pins or locks the package, so that nothing is left to choose."""
    lines = [Requirement(line) for line in side.says.get(name, [])]
    parts = [part.package for part in side.requested.parts]
    if side.versions_of(name) or any(line.url for line in lines) or name in (*side.held, *parts):
        return None
    return SpecifierSet(",".join(str(line.specifier) for line in lines if _applies(line, side)))


def _applies(line: Requirement, side: Side) -> bool:
    python = {"python_version": side.requested.python} if side.requested.python else {}
    return line.marker is None or line.marker.evaluate(python)


def newest_in(name: str, specifier: SpecifierSet) -> str | None:
    releases = _releases(name)
    if isinstance(releases, TransientError):
        raise releases
    return next(reversed(list(specifier.filter(each.label for each in releases if not each.yanked))), None)


def _releases(name: str) -> list[Candidate] | TransientError:
    """The index is asked anew, and only once: the release that a change lets in is often days old."""

    def ask() -> list[Candidate] | TransientError:
        try:
            return releases_of(name, refresh=True)
        except TransientError as error:
            return error

    return freshness.once(("releases", name), ask)
