"""Gathers what an environment must hold: from the repro, ``-r`` files, ``--with`` and the versions under test."""

from __future__ import annotations

import hashlib
import os
import re
from collections.abc import Sequence
from datetime import datetime, time, timezone
from pathlib import Path

from msgspec import Struct
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import InvalidWheelFilename, canonicalize_name, parse_wheel_filename

from ..envfiles import Stated, read_environment
from ..results.options import Options
from ..results.result import Note
from ..support.errors import InputError
from ..support.index_settings import local_path
from ..versions.packages import GIT_ONLY, SUSPECTS, release_of
from .folders import working_tree
from .lock import Source

_REVISION = re.compile(r"([A-Za-z0-9][\w.-]*)\s*@\s*([^\s:]+)")
#: After ``NAME @``, ``a/b`` is a branch, so a path there starts with a dot, a slash or a tilde, or ends in a slash.
_PLACE = re.compile(
    r"(?:(?P<name>[A-Za-z0-9][\w.-]*(?:\[[\w, -]*\])?)\s*@\s*)?"
    r"(?P<place>(?:[./~]|file:)[^;\n]*?|[^:@;\n]+/|(?(name)(?!)|\w[^:@;\n]*?(?:/[^:@;\n]*?|\.tar\.gz)))"
    r"(?P<extras>\[[\w, -]*\])?"
)


class UserRequirements(Struct, kw_only=True, frozen=True):
    """What the user asked of every environment."""

    requirements: list[str] = []
    revisions: dict[str, str] = {}  # ``--with NAME@REVISION``
    preferred: dict[str, str] = {}  # from a listing of a whole environment: held where needed, not all installed
    on_hand: dict[str, str] = {}  # the local projects of such a listing, installed if the repro asks for them
    python: str | None = None
    notes: list[Note] = []
    files: list[Stated] = []
    overridden: list[str] = []  # named by ``--with``
    constraints: list[str] = []  # they hold for a package that something else asks for
    # Of a commit that brings its own environment:
    own_files: list[Stated] = []
    locked: dict[str, str] = {}  # the versions in those files
    parts: list[Source] = []  # the other projects of its repository that it needs
    lowest: list[str] = []  # ranges of which it gets the oldest release
    admitted: list[str] = []  # releases that it may have, whatever the date


def parse_requirement(text: str) -> Requirement:
    if text.endswith(".whl") and "@" not in text:
        return _wheel(Path(text).expanduser())
    try:
        if not text.isprintable():
            raise InvalidRequirement(text)
        return Requirement(text)
    except InvalidRequirement:
        raise InputError(
            f"{text!r} is not a requirement.",
            "Write it like peft==0.13.2, 'numpy<2', diffusers@main, ./folder or a wheel's path.",
        ) from None


def _wheel(path: Path) -> Requirement:
    try:
        checksum = hashlib.sha256(path.read_bytes()).hexdigest()
        return Requirement(f"{parse_wheel_filename(path.name)[0]} @ {path.absolute().as_uri()}#sha256={checksum}")
    except (OSError, InvalidWheelFilename) as error:
        raise InputError(f"The wheel {path} cannot be used: {error}") from None


def _with_place_as_url(text: str) -> str:
    """``./DIR``, ``DIR/[extra]``, ``NAME @ ./DIR`` and an archive's path as ``NAME @ file:...``; others as they are."""
    match = _PLACE.fullmatch(text)
    if not match or (text.endswith(".whl") and not match["name"] and "://" not in text):
        return text
    path = (local_path(match["place"]) or Path(os.path.expanduser(match["place"]))).resolve()
    if match["name"] and "://" in text and path.exists():
        return text
    if not path.exists():
        raise InputError(f"{text!r} cannot be installed: {path} does not exist.")
    release = release_of(path.name) if path.is_file() else None
    if path.is_file() and not (match["name"] or release):
        raise InputError(f"{path} is not a wheel or a source archive.", "For a list of requirements, use -r.")
    name = match["name"] or (release[0] if release else working_tree(path).package)
    return f"{name}{match['extras'] or ''} @ {path.as_uri()}"


def name_of(requirement: Requirement) -> str:
    return canonicalize_name(requirement.name)


def exact_version(requirement: Requirement) -> str | None:
    exact = [spec.version for spec in requirement.specifier if spec.operator in ("==", "===")]
    return exact[0] if exact and "*" not in exact[0] else None


def layered(*layers: Sequence[str]) -> list[str]:
    """Merge lists of requirements. A version in a later list replaces that in an earlier one; extras add up."""
    chosen: dict[str, list[Requirement]] = {}
    for layer in layers:
        replaced = set()
        for requirement in map(parse_requirement, layer):
            name = name_of(requirement)
            if name not in replaced and (requirement.specifier or requirement.url):
                requirement.extras = requirement.extras.union(*(old.extras for old in chosen.pop(name, [])))
                replaced.add(name)
            chosen.setdefault(name, []).append(requirement)
    return sorted({str(requirement) for group in chosen.values() for requirement in group})


def read_user_requirements(options: Options) -> UserRequirements:
    listed: list[str] = []
    preferred: dict[str, str] = {}
    on_hand: dict[str, str] = {}
    notes: list[Note] = []
    python = None
    files = []
    for path in options.requirement_files:
        stated = read_environment(path, local=True)
        local = [_with_place_as_url(text) for text in stated.local]
        python = stated.python or python
        notes += stated.notes
        files.append(stated)
        if stated.inventory:
            preferred |= stated.packages
            preferred |= {name_of(line): line.url for line in map(parse_requirement, stated.requirements) if line.url}
            on_hand |= {name_of(line): str(line) for line in map(parse_requirement, local)}
            listed = layered(listed, local if stated.is_lock else [])
        else:
            pins = [f"{name}=={version}" for name, version in stated.packages.items()]
            listed = layered(listed, stated.requirements, pins, local)
    listed = layered([on_hand[name] for name in SUSPECTS if name in on_hand], listed)
    given, revisions = [], {}
    for text in (_with_place_as_url(text.strip()) for text in options.with_):
        if match := _REVISION.fullmatch(text):
            revisions[str(canonicalize_name(match[1]))] = match[2]
        else:
            given.append(text)
    requirements = []
    for requirement in map(parse_requirement, layered(listed, given)):
        if name_of(requirement) in GIT_ONLY and not requirement.url:
            if version := exact_version(requirement):
                revisions.setdefault(name_of(requirement), version)
            elif requirement.specifier:
                raise InputError(
                    f"{requirement.name} has no releases on an index.", f"Write {requirement.name}@REVISION."
                )
        else:
            requirements.append(str(requirement))
    return UserRequirements(
        requirements=requirements,
        revisions=revisions,
        preferred=preferred,
        on_hand=on_hand,
        python=python,
        notes=notes,
        files=files,
        constraints=[line for stated in files for line in stated.constraints],
        overridden=[*revisions, *(name_of(parse_requirement(text)) for text in given)],
    )


def parse_date(text: str) -> datetime:
    """A bare date means its end in UTC, wherever the user is."""
    try:
        moment = datetime.fromisoformat(text.replace("Z", "+00:00"))
    except ValueError:
        raise InputError(f"{text!r} is not a date.", "Write it like 2024-11-18.") from None
    if len(text) <= len("2024-11-18"):
        moment = datetime.combine(moment.date(), time(23, 59, 59))
    return moment if moment.tzinfo else moment.replace(tzinfo=timezone.utc)


def instant(moment: datetime) -> str:
    return moment.astimezone(timezone.utc).strftime("%Y-%m-%dT%H:%M:%SZ")
