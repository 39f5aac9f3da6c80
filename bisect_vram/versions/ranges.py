"""The text of a range, and the releases that it selects."""

from __future__ import annotations

import re
from collections.abc import Sequence
from difflib import get_close_matches

from msgspec import Struct
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from ..support.errors import InputError
from .candidate import Candidate
from .index import parse_version, public

LATEST = "latest"
_LONGEST = 100_000  # characters
_FORMS = "Write A..B, A.. (up to the latest), ..B, A,B,C or '>=A,<B'."
_SERIES = re.compile(r"[vV]?(\d+(?:\.\d+)*)(?:\.[xX*])+")
_VERSION = r"[vV]?\d+\.[\w.*+]+"
_OTHER_JOINTS = re.compile(rf"({_VERSION})(?:\s*(?:-+>?|=>|[–—→…:~])\s*|\s+to\s+)({_VERSION}|{LATEST})")
_PACKAGE = re.compile(r"([A-Za-z][\w-]*(?:\.[A-Za-z][\w-]*)*)(?:\s*(?=[<>]|[=!~]=|=\s*\d)|\s+(?=[vV]?\d+\.))")


class Range(Struct, frozen=True):
    """``names`` is a list of versions or, if ``span`` is set, two ends of which one may be empty."""

    names: tuple[str, ...]
    span: bool = False
    specifier: bool = False  # the one name is such as ``>=4.46,<4.47``

    @property
    def inexact(self) -> bool:
        """Whether it takes the list of releases to say which versions are meant."""
        patterns = [name for name in self.named if not parse_version(name)]
        return self.specifier or (bool(patterns) and all(map(_SERIES.fullmatch, patterns)))

    @property
    def named(self) -> list[str]:
        return [name for name in self.names if name not in ("", LATEST)]

    @property
    def moving(self) -> bool:
        """Whether a new release changes what it selects."""
        return LATEST in self.names or not self.names[-1]

    def __str__(self) -> str:
        return (".." if self.span else ",").join(self.names)


def parse(text: str, package: str | None = None) -> Range:
    if len(text) > _LONGEST:
        raise InputError(f"The range is longer than {_LONGEST:,} characters.")
    text = _without_package(text.strip().strip("'\""), package)
    if joined := _OTHER_JOINTS.fullmatch(text) if ".." not in text and len(text) < 250 else None:
        text = "..".join(joined.groups())
    if series := _SERIES.fullmatch(text):
        text = f"=={series[1]}.*"
    if ".." not in text and re.match(r"[<>]|[!~]=|==[^,]*\.[xX*]", text):
        return _specifier(text)
    span = ".." in text
    parts = [part.strip() for part in (text.replace("...", "..").split("..") if span else text.split(","))]
    parts = [re.sub(r"^==?\s*", "", _without_package(part, package)) for part in parts]
    names = parts if span else [part for part in parts if part]
    if not any(names) or (span and (len(names) != 2 or "," in text)):
        raise InputError(f"{text[:80]!r} is not a range.", _FORMS)
    if any(name.startswith(("<", ">", "=", "!", "~")) for name in names):
        raise InputError(f"{text[:80]!r} is not a range.", _FORMS)
    if len(names) == 1:
        hint = f"{_FORMS} To measure one version, use `bisect-vram measure --with NAME==VERSION`."
        raise InputError(f"{text[:80]!r} is one version, and a range needs two.", hint)
    return Range(tuple(name and checked(name) for name in names), span)


def _without_package(text: str, package: str | None) -> str:
    """People paste the name too, as in ``transformers==4.46.1..4.46.3``."""
    named = _PACKAGE.match(text)
    if named and package and canonicalize_name(named[1]) != package:
        raise InputError(f"The range {text[:80]!r} names {named[1][:80]}, but the package is {package}.", _FORMS)
    return text[named.end() :] if named else text


def _specifier(text: str) -> Range:
    clauses = re.sub(r"(?<=[\w*])\s+(?=[<>=!~])", ",", re.sub(r"\.[xX]\b", ".*", text))
    try:
        SpecifierSet(clauses)
    except InvalidSpecifier:
        raise InputError(f"{text[:80]!r} is not a range.", _FORMS) from None
    return Range((clauses,), specifier=True)


def made_exact(asked: Range, package: str, labels: Sequence[str], *, pre: bool = False) -> Range:
    """An inexact range as the releases that it means. ``labels`` are all of them, oldest first."""

    def matching(name: str) -> list[str]:
        series = _SERIES.fullmatch(name)
        if not (series or asked.specifier):
            return [name]
        wanted = SpecifierSet(f"=={series[1]}.*" if series else name)
        if found := [label for label in labels if wanted.contains(label, prereleases=pre or bool(wanted.prereleases))]:
            return found
        known = f"Its releases go from {labels[0]} to {labels[-1]}." if labels else ""
        raise InputError(f"The range {asked} is empty: no release of {package} matches {name}.", known)

    if asked.span:
        return Range((matching(asked.names[0])[0], matching(asked.names[1])[-1]), span=True)
    names = [label for name in asked.names for label in matching(name)]
    if len(names) < 2:
        raise InputError(f"The range {asked} is empty but for {package} {names[0]}, so there is nothing to compare.")
    return Range(tuple(names))


def mistyped(name: str) -> bool:
    """Whether a name is likelier a slip in a version, or in "latest", than a branch or a tag."""
    if parse_version(name) or name == LATEST:
        return False
    numbers = re.search(r"\d\.|\.\d", name) and not re.search(r"[~^@]|\D/", name)
    few_letters = len(re.findall(r"[A-Za-z]", name.lstrip("vV"))) <= 2
    return bool(numbers and few_letters) or bool(get_close_matches(name.lower(), [LATEST], cutoff=0.82))


def checked(name: str) -> str:
    """A version or revision that no program can take for an option."""
    if not 0 < len(name) <= 250 or name[0] in "-.^:" or " " in name or not name.isprintable():
        raise InputError(f"{name[:80]!r} is not a version, a tag, a branch or a commit.")
    return name


def find(builds: Sequence[Candidate], name: str, *, pre: bool = False) -> Candidate | None:
    if name in ("", LATEST):
        listed = public(builds)
        final = [release for release in listed if pre or not Version(release.label).is_prerelease] or listed
        return ([release for release in final if not release.yanked] or final)[-1]
    wanted = parse_version(name)
    listed = list(builds) if "+" in name else public(builds)
    return next((release for release in listed if Version(release.label) == wanted), None)


def require(builds: Sequence[Candidate], name: str, *, pre: bool = False) -> Candidate:
    if found := find(builds, name, pre=pre):
        return found
    near = nearest([release.label for release in public(builds)], name)
    raise InputError(f"{builds[0].package} has no release {name}.", f"The nearest are {', '.join(near)}.")


def nearest(labels: Sequence[str], name: str) -> list[str]:
    """The versions on either side of where ``name`` would stand among ``labels``, which are in order."""
    wanted = parse_version(name)
    place = sum(wanted is None or Version(label) < wanted for label in labels)
    return list(labels[max(0, place - 2) : place + 2])


def select(builds: Sequence[Candidate], asked: Range, *, pre: bool = False) -> list[Candidate]:
    """The releases in a range, oldest first."""
    package = builds[0].package
    if not asked.span:
        listed = {Version(found.label): found for found in (require(builds, name, pre=pre) for name in asked.names)}
        return at_least_two([listed[version] for version in sorted(listed)], asked)
    last = require(builds, asked.names[1], pre=pre)
    first = require(builds, asked.names[0], pre=pre) if asked.names[0] else None
    low, high = Version(first.label) if first else None, Version(last.label)
    if first and low and low > high:
        if asked.names[1]:
            raise reversed_range(asked)
        raise InputError(f"The range {asked} is empty: {package} has no release after {first.label}.")
    # Between two builds of one kind, such as +cu121, only that kind is measured.
    kind = high.local if low is None or low.local == high.local else None
    pool = [build for build in builds if Version(build.label).local == kind] if kind else public(builds)
    between = [
        release
        for release in pool
        if (version := Version(release.label)) < Version(high.public)
        and (low is None or version > low)
        and (pre or not version.is_prerelease)
    ]
    return at_least_two([*([first] if first and low != high else []), *between, last], asked)


def reversed_range(asked: Range) -> InputError:
    older, newer = asked.names[1], asked.names[0]
    return InputError(
        f"The range {asked} is reversed: {newer} is newer than {older}.",
        f"Write the older first, {older}..{newer}. Fixes are found as well as regressions.",
    )


def at_least_two(found: list[Candidate], asked: Range) -> list[Candidate]:
    if len(found) < 2:
        only = f"{found[0].package} {found[0].label}"
        raise InputError(f"The range {asked} is empty but for {only}, so there is nothing to compare.", _FORMS)
    return found
