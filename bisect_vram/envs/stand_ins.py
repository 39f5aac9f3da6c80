"""Packages that need a CUDA compiler. The virtual GPU has stand-ins for them, so there they are not installed."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime, timezone

from packaging.requirements import Requirement
from packaging.version import Version

from ..guest.protocol import STAND_IN, stand_in_versions
from ..results.result import Note
from ..support.errors import InputError
from ..versions.index import parse_version
from .request import name_of

#: By package: an earlier release whose interface the stand-in can show, the first without it, and that one's day.
_EARLIER = {"flash-attn": ("2.6.3", Version("2.7"), datetime(2024, 11, 12, tzinfo=timezone.utc))}


def wanted(stated: Sequence[str], imported: Sequence[str]) -> list[str]:
    """Those that are required or imported. One that is given as a file or URL is built already, and is left out."""
    lines = [Requirement(line) for line in stated]
    names = {*packages(imported), *map(name_of, lines)} - {name_of(line) for line in lines if line.url}
    return sorted(names & stand_in_versions().keys())


def packages(stand_ins: Iterable[str]) -> list[str]:
    """The names alone, of a lock's ``stand_ins``."""
    return [line.partition("==")[0] for line in stand_ins]


def with_releases(
    names: Sequence[str], stated: Sequence[str], listed: Mapping[str, str], held: Sequence[str], date: datetime | None
) -> list[str]:
    """For a lock's ``stand_ins``: each name, with ``==VERSION`` if the code around it expects an earlier interface.

    A requirement decides that, or else the lock that is held, a version that a file lists, or the date.
    """
    lines = []
    for name in names:
        if name not in _EARLIER:
            lines.append(name)
            continue
        earlier, changed, day = _EARLIER[name]
        own = [line.specifier for line in map(Requirement, stated) if name_of(line) == name]
        known = [earlier, stand_in_versions()[name], *(clause.version for each in own for clause in each)]
        versions = filter(None, (parse_version(text.removesuffix(".*")) for text in known))
        allowed = {version < changed for version in versions if all(version in each for each in own)}
        if len(allowed) == 1:
            is_earlier = allowed.pop()
        elif name in packages(held):
            is_earlier = name not in held
        elif version := parse_version(listed.get(name, "")):
            is_earlier = version < changed
        else:
            is_earlier = date is not None and date < day
        lines.append(f"{name}=={earlier}" if is_earlier else name)
    return lines


def refuse_to_compare(subjects: Sequence[str]) -> None:
    for name in stand_in_versions().keys() & set(subjects):
        raise InputError(
            f"The virtual GPU has one stand-in for all versions of {name}, so it cannot tell them apart.",
            "Run this on a card.",
        )


def notes_on_versions(stated: Sequence[str], names: Sequence[str]) -> list[Note]:
    versions = stand_in_versions()
    return [
        Note(STAND_IN, f"{line} was asked for, but the stand-in follows {versions[name]}; differences will not show.")
        for line in map(Requirement, stated)
        if (name := name_of(line)) in names and versions[name] not in line.specifier
    ]


def how_to_install(name: str) -> str:
    return (
        f"On a card, {name} must be built for the torch in use. Name such a wheel with --with '{name} @ URL', "
        f"or run `pip install {name} --no-build-isolation` in an environment of your own and pass that with --env."
    )
