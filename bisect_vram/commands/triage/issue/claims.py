"""From the versions that an issue mentions to what it claims: a good side, a bad side, and the rest."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress

from msgspec import Struct
from packaging.version import Version

from ....envfiles import read_text
from ....support.errors import InputError
from ....versions.packages import SUSPECTS, WELL_KNOWN
from .cues import Side
from .mentions import Mention, find_mentions, lines_of
from .parts import Part

_SIDES: tuple[Side | None, ...] = ("bad", None, "good")
_FARTHEST_MINOR = 30  # A number without a name is not taken for a package whose stated version is further off.


class Claims(Struct, frozen=True):
    """Versions are as the issue gives them, so one may be a series or a development build."""

    good: dict[str, str]  # the packages that differ
    bad: dict[str, str]  # the same, or the one package to search backwards; empty if only a good version is known
    held: dict[str, str]
    python: str | None


def read_claims(parts: Sequence[Part], used: Sequence[str], home: str | None = None) -> Claims:
    """``used`` are the packages that the script imports, and ``home`` the one in whose tracker the issue is."""
    mentions = find_mentions(parts, used)
    _find_owners(mentions, list(dict.fromkeys([*used, *SUSPECTS])), used, home)
    listed, python = _listings(parts)
    by_package: dict[str, list[Mention]] = defaultdict(list)
    for mention in [*mentions, *listed]:
        if mention.package:
            by_package[mention.package].append(mention)
    for own in by_package.values():
        _complete_series(own)

    judged = [name for name, own in by_package.items() if any(mention.side for mention in own)]
    pairs = {name: pair for name in judged if (pair := _pair(by_package[name]))}
    if not pairs and set(judged) <= {"torch"}:  # Of two versions with no word on either, the older is taken as good.
        pairs = {name: pair for name, own in by_package.items() if (pair := _pair(own))}
    held = {name: str(_current(own)) for name, own in by_package.items() if name not in pairs}
    if pairs.keys() & {*used, *WELL_KNOWN}:
        good, bad = ({name: str(pair[side]) for name, pair in pairs.items()} for side in (0, 1))
        return Claims(good, bad, held, python)

    held |= {name: str(pair[1]) for name, pair in pairs.items()}
    subjects = [name for name in held if name in used] or [name for name in held if name in SUSPECTS]
    if not subjects:
        return Claims({}, {}, held, python)
    subject = max(subjects, key=lambda name: (name in judged, name == home, name != "torch", name in SUSPECTS))
    alone = {subject: held.pop(subject)}
    if {mention.side for mention in by_package[subject] if str(mention.version) == alone[subject]} - {None} == {"good"}:
        return Claims(alone, {}, held, python)
    return Claims({}, alone, held, python)


def _listings(parts: Sequence[Part]) -> tuple[list[Mention], str | None]:
    """Freezes and system info also hold the Python version, and packages that are not known by name."""
    lines: dict[Side | None, list[str]] = defaultdict(list)
    for line, side, _ in lines_of(parts):
        if re.search(r"(?i)\d\.\d|^name:|^package +version", line) and not re.search(r"(?i)warning|require", line):
            lines[side].append(line)
    mentions, python = [], None
    for side in _SIDES:
        with suppress(InputError):  # It states no version.
            stated = read_text("\n".join(lines[side]), "the issue")
            mentions += [Mention(name, Version(version), side) for name, version in stated.packages.items()]
            python = python or stated.python
    return mentions, python


def _find_owners(mentions: list[Mention], subjects: list[str], used: Sequence[str], home: str | None) -> None:
    """Give each number without a name to the package whose stated versions it lies nearest."""
    known: dict[str, set[Version]] = defaultdict(set)
    sentences: dict[int, list[Mention]] = defaultdict(list)
    for mention in mentions:
        if mention.package:
            known[mention.package].add(mention.version)
        else:
            sentences[mention.sentence].append(mention)

    def distance(name: str, versions: Collection[Version]) -> tuple[int, int, bool]:
        gaps = ((abs(a.major - b.major), abs(a.minor - b.minor), a != b) for a in known[name] for b in versions)
        return min(gaps, default=(0, _FARTHEST_MINOR, True))

    libraries = [name for name in used if name in SUSPECTS and name != "torch"] or [n for n in used if n != "torch"]
    likely = [home] if home in subjects else libraries if len(libraries) == 1 else []
    for nameless in sentences.values():
        versions = {mention.version for mention in nameless}
        nearby = [name for name in nameless[0].nearby if distance(name, versions)[0] <= 1]
        close = [name for name in subjects if known[name] and distance(name, versions) < (0, _FARTHEST_MINOR, False)]
        exact = [name for name in close if not distance(name, versions)[2]]
        guessed = [name for name in likely if name and (name in close or not known[name])]
        for mention in nameless:
            # A short number such as "3.1" is too often something else to be given away on a guess alone.
            sure = len(mention.version.release) > 2 or mention.side or len(nameless) > 1
            owners = nearby or exact or ((guessed or close) if sure else [])
            if owners and (sure or distance(owners[0], [mention.version])[0] == 0):
                mention.package = min(owners, key=lambda name: (distance(name, [mention.version]), name != home))


def _complete_series(own: list[Mention]) -> None:
    """Beside a 4.46.1, "4.46" means that release."""
    exact = list(dict.fromkeys(mention.version for mention in own if len(mention.version.release) > 2))
    for mention in (mention for mention in own if len(mention.version.release) == 2):
        alike = (version for version in exact if version.release[:2] == mention.version.release)
        mention.version = next(alike, mention.version)


def _pair(own: list[Mention]) -> tuple[Version, Version] | None:
    """The good and the bad version that lie closest together."""
    bad, unsaid, good = ({mention.version for mention in own if mention.side == side} for side in _SIDES)
    good, bad, unsaid = good - bad, bad - good, unsaid | (good & bad)
    bad = bad or {version for version in unsaid - good if not good or version > min(good)} or unsaid - good
    if not bad:
        return None
    if not good:
        called_bad = any(mention.side == "bad" and mention.version in bad for mention in own)
        bad = bad if called_bad else {max(bad)}
        good = {version for version in unsaid if version < min(bad)}
        good = set(sorted(good)[:1])
    if later := [version for version in bad if good and version > min(good)]:
        return max(version for version in good if version < min(later)), min(later)
    return (min(good), max(bad)) if good else None


def _current(own: list[Mention]) -> Version:
    """The reporter's version: the oldest that is called bad, or else the first that is stated."""
    bad = [mention.version for mention in own if mention.side == "bad"]
    return min(bad) if bad else min(own, key=lambda mention: _SIDES.index(mention.side)).version
