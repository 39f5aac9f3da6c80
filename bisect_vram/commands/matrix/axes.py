"""From the words on an axis to versions."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta, timezone

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from ... import versions
from ...results.labels import short
from ...results.matrix import Axis, Pick
from ...support.errors import InputError, placed
from ...support.progress import Progress
from ...versions import index, ranges
from ...versions.candidate import Candidate
from ...versions.git import Repository
from ...versions.packages import GIT_ONLY
from .baseline import age
from .file import Wanted

_LATEST = re.compile(r"(?:the\s+)?(?:latest|last)(?:[\s:-]+(\d{1,6}))?", re.IGNORECASE)
_AGO = re.compile(r"(\d{1,3})\s+(day|week|month|year)s?\s+ago", re.IGNORECASE)
_DAYS = {"day": 1, "week": 7, "month": 365 / 12, "year": 365}


def version_of(name: str) -> Version | None:
    """A hash made of digits is not taken for a version."""
    return None if re.fullmatch(r"[0-9a-f]{7,64}", name) else index.parse_version(name)


def matches(text: str, name: str) -> bool:
    """Whether a version, a range or a specifier covers a release or tag. Any other name matches only itself."""
    version = version_of(name)
    if version is None:
        return text == name
    if text[0] in "<>=!~":
        return SpecifierSet(text).contains(version, prereleases=True)
    if ".." in text:
        low, high = (version_of(end) for end in ranges.parse(text).names)
        return bool(low or high) and (low is None or low <= version) and (high is None or version <= high)
    return version_of(text) == version


class Catalog:
    """Looks versions up, asking an index or a repository once however many grids name its package."""

    def __init__(self, repos: Mapping[str, str], pre: bool, progress: Progress) -> None:
        self.repos, self._pre, self._progress = repos, pre, progress
        self._releases: dict[tuple[str, bool], list[Candidate]] = {}
        self._named: dict[tuple[str, str], Candidate] = {}
        self._picked: dict[tuple[str, str], Candidate] = {}

    def axis(self, package: str, words: Sequence[Wanted], until: datetime | None) -> Axis:
        """``until`` hides what came later from the words that follow new releases and commits."""
        picks: dict[str, Pick] = {}
        for word in words:
            with placed(word.place):
                for name, found in self._look_up(package, word.text, until):
                    self._picked[package, found.label] = found
                    date = found.date.astimezone(timezone.utc).isoformat() if found.date else ""
                    picks.setdefault(
                        found.label, Pick(label=found.label, name=name, date=date, commit=bool(found.commit))
                    )
        ordered = sorted(picks.values(), key=age)
        return Axis(package=package, picks=ordered, passed_over=self._passed_over(package, ordered))

    def candidate(self, package: str, pick: Pick) -> Candidate:
        return self._picked[package, pick.label]

    def _look_up(self, package: str, text: str, until: datetime | None) -> list[tuple[str, Candidate]]:
        if latest := _LATEST.fullmatch(text):
            count = int(latest[1] or 1)
            found = [one for one in self._current(package, until) if not one.yanked][-count:] if count else []
        elif ago := _AGO.fullmatch(text):
            then = (until or datetime.now(timezone.utc)) - timedelta(days=int(ago[1]) * _DAYS[ago[2].lower()])
            released = [one for one in self._current(package, until) if one.date and not one.yanked]
            found = [one for one in released if one.date and one.date <= then][-1:] or released[:1]
        elif text[0] in "<>=!~":
            found = [one for one in self._current(package, until) if matches(text, _name(one))]
        elif ".." in text:
            found = self._span(package, text, until)
        else:
            names = ranges.parse(text).names if "," in text else [text]
            return [self._one(package, name, until) for name in names]
        if not found:
            raise InputError(f"{text!r} selects no release of {package}{f' as of {until:%Y-%m-%d}' if until else ''}")
        return [(_name(one), one) for one in found]

    def _span(self, package: str, text: str, until: datetime | None) -> list[Candidate]:
        asked = ranges.parse(text)
        if not all(version_of(name) for name in asked.named):
            return versions.candidates(package, text, repo=self.repos.get(package), progress=self._progress)
        ends = [self._one(package, name, None)[1] for name in asked.named]
        if len(ends) == 2 and Version(_name(ends[0])) > Version(_name(ends[1])):
            raise ranges.reversed_range(asked)
        listed = self._current(package, until) if asked.moving else self._listed(package, refresh=False)
        return [*ends, *(one for one in listed if matches(text, _name(one)))]

    def _one(self, package: str, name: str, until: datetime | None) -> tuple[str, Candidate]:
        repo = self.repos.get(package)
        if (package, name) not in self._named:
            self._named[package, name] = versions.candidate(package, name, repo=repo, progress=self._progress)
        found = self._named[package, name]
        if not found.commit or version_of(name) or found.label.startswith(name):
            return _name(found), found
        if until and found.date and found.date > until:
            repository = Repository.open(package, repo, self._progress)
            head = repository.store.ask(
                "rev-list", "-1", "--first-parent", f"--before={until.isoformat()}", found.label
            )
            if not head:
                raise InputError(f"{name} has no commit as of {until:%Y-%m-%d}")
            found = repository.candidate(head)
        return name, found

    def _current(self, package: str, until: datetime | None) -> list[Candidate]:
        listed = self._listed(package, refresh=True)
        return [one for one in listed if not (until and one.date and one.date > until)]

    def _listed(self, package: str, *, refresh: bool) -> list[Candidate]:
        """The releases, oldest first. Those of a package that no index has are its repository's tags."""
        if (package, refresh) not in self._releases:
            found = None if package in GIT_ONLY else self._on_index(package, refresh)
            if found is None:
                found = Repository.open(package, self.repos.get(package), self._progress).releases(refresh=refresh)
            named = [(version_of(_name(one)), one) for one in found]
            self._releases[package, refresh] = [one for v, one in named if self._pre or not (v and v.is_prerelease)]
        return self._releases[package, refresh]

    def _on_index(self, package: str, refresh: bool) -> list[Candidate] | None:
        try:
            # An older list will not do for "latest": the night would pass without having seen the new release.
            return index.public(index.fetch(package).builds) if refresh else index.releases(package)
        except index.UnknownPackage:
            if package not in self.repos:
                raise
            return None

    def _passed_over(self, package: str, picks: Sequence[Pick]) -> dict[str, list[str]]:
        if sum(not pick.commit for pick in picks) < 2:
            return {}
        labels = [one.label for one in self._listed(package, refresh=False)]
        rank = {label: position for position, label in enumerate(labels)}
        known = [pick.label for pick in picks if pick.label in rank]
        gaps = {b: labels[rank[a] + 1 : rank[b]] for a, b in zip(known, known[1:], strict=False)}
        return {label: gap for label, gap in gaps.items() if gap}


def _name(candidate: Candidate) -> str:
    return candidate.tag or short(candidate.label) if candidate.commit else candidate.label
