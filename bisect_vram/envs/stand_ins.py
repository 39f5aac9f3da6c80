"""Packages that need a CUDA compiler. The virtual GPU has stand-ins for them, so there they are not installed."""

from __future__ import annotations

from collections.abc import Sequence

from packaging.requirements import Requirement

from ..guest.protocol import STAND_IN, stand_in_versions
from ..results.result import Note
from ..support.errors import InputError
from .request import name_of


def wanted(stated: Sequence[str], imported: Sequence[str]) -> list[str]:
    """Those that are required or imported. One that is given as a file or URL is built already, and is left out."""
    lines = [Requirement(line) for line in stated]
    names = {*imported, *map(name_of, lines)} - {name_of(line) for line in lines if line.url}
    return sorted(names & stand_in_versions().keys())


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
