"""From a repro and the versions under test to a lock. Only the thing under test moves."""

from __future__ import annotations

import copy
import functools
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime, timedelta, timezone
from functools import partial
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from .. import versions
from ..results.options import Options
from ..results.result import Moves, Note, moves_between
from ..support import cache, freshness, uv
from ..support.progress import Progress
from ..versions import contents
from ..versions.candidate import Candidate
from ..versions.git import Repository, trees
from ..versions.packages import DATING, GIT_ONLY, is_part_of_torch
from ..workloads.workload import Workload
from . import pythons, stand_ins
from .dates import first_release, index_has_dates, releases_meeting, start_of_today
from .folders import folder_of, working_tree
from .lock import TORCHES_VARIABLE, Lock, Source
from .locking import Request, TorchTarget, lock_for, pinned_names
from .request import UserRequirements, exact_version, instant, layered, name_of, parse_date, read_user_requirements


class _Resolution(Struct):
    lock: Lock | None = None
    conflict: str | None = None
    contents: dict[str, str] = {}  # of the packages whose files can be replaced, and their requirements with them


def differences(old: Lock, new: Lock, but: Sequence[str] = ()) -> Moves:
    """torch's own libraries are left out where torch differs, since they only follow it. So are a project's parts."""
    but = [*but, *(source.package for source in (*old.sources, *new.sources) if source.part_of)]
    moves = moves_between(old.versions | {"python": old.python}, new.versions | {"python": new.python})
    return {n: move for n, move in moves.items() if n not in but and not ("torch" in moves and is_part_of_torch(n))}


def _source(commit: Candidate) -> Source:
    lacking = trees.lacking(Repository.open(commit.package, commit.repo).store, commit.label)
    repo = commit.repo or ""
    return Source(package=commit.package, repo=repo, commit=commit.label, lacking=lacking, tag=commit.release)


class Resolver:
    def __init__(self, options: Options, device: TorchTarget, progress: Progress) -> None:
        self.options, self.device, self.progress = options, device, progress
        self.requested = read_user_requirements(options)
        self.python = pythons.parse(options.python) if options.python else None
        self.as_of = parse_date(options.as_of) if options.as_of else None
        self._advised: set[str] = set()
        self._preferences = UserRequirements()  # those of ``preferring``

    def preferring(self, preferred: Mapping[str, str], python: str | None) -> Resolver:
        """A resolver that also keeps these versions, and this Python, wherever they fit."""
        other = copy.copy(self)
        other.requested, other._preferences = (
            replace(requested, preferred={**requested.preferred, **preferred}, python=python or requested.python)
            for requested in (self.requested, self._preferences)
        )
        return other

    def resolve(
        self,
        workload: Workload,
        pins: Sequence[Candidate] = (),
        *,
        as_of: datetime | None = None,
        hold: Lock | None = None,
        extra: Sequence[str] = (),
        reuse_torch: bool = True,
        at: datetime | None = None,
    ) -> Lock:
        """``pins`` are the versions under test. Other packages keep their versions in ``hold`` where they can.

        ``--as-of`` replaces the date ``as_of``. A remedy's date, ``at``, replaces both.
        """
        package = workload.per_commit.package if workload.per_commit else None
        commit = next((pin for pin in pins if pin.package == package and pin.commit), None)
        if commit is None:
            return self._resolve(workload, pins, as_of, hold, extra, reuse_torch, at)
        from .per_commit import own_environment

        repro, requested, still_held = own_environment.wanted(workload, commit, hold, self.options)
        own = copy.copy(self)
        own.requested = requested
        own = own.preferring(self._preferences.preferred, self._preferences.python)
        if hold and hold.as_of and not (still_held or at):
            at = parse_date(hold.as_of)
        lock = own._resolve(repro, pins, as_of, still_held, extra, reuse_torch, at)
        return own_environment.checked(
            lock, requested, hold, differences(hold or lock, lock, [p.package for p in pins])
        )

    def _resolve(
        self,
        workload: Workload,
        pins: Sequence[Candidate],
        as_of: datetime | None,
        hold: Lock | None,
        extra: Sequence[str],
        reuse_torch: bool,
        at: datetime | None,
    ) -> Lock:
        subjects = [pin.package for pin in pins]
        listed = [name for name in workload.unmet if name in self.requested.preferred]
        asked = {*workload.unmet, *(name_of(Requirement(line)) for line in workload.requirements)}
        listed += [line for name, line in self.requested.on_hand.items() if name in asked]
        under_test = {*subjects, *self.requested.revisions}
        of_project = [line for line in workload.of_project if name_of(Requirement(line)) not in under_test]
        stated = layered(workload.requirements, of_project, listed, extra, self.requested.requirements)
        named = [
            versions.candidate(package, revision, repo=self.options.repos.get(package), progress=self.progress)
            for package, revision in self.requested.revisions.items()
            if package not in subjects
        ]
        if at or (as_of is None and hold and (hold.as_of or self.as_of is None)):
            date = at or (parse_date(hold.as_of) if hold and hold.as_of else None)
        else:
            date = self.as_of or self._date(workload, stated, pins, named, as_of)
        chosen = [*pins, *named]
        chosen += self._folders(stated, but=[candidate.package for candidate in chosen])
        chosen += (default := self._upstream_default(workload, chosen, hold, date))
        sources = [_source(candidate) for candidate in chosen if candidate.commit]
        sources += [part for part in self.requested.parts if all(part.package != each.package for each in chosen)]
        replaced = self._stand_ins(workload, stated, chosen, hold)
        request = self._request(workload, stated, chosen, sources, replaced, date, hold, reuse_torch)
        title = ", ".join(pin.shown() for pin in pins) or workload.name
        try:
            lock = replace(self._answer(request, title), sources=sources)
        except uv.Conflict:
            self._check_files([name_of(Requirement(line)) for line in request.requirements], subjects, published=True)
            raise
        notes = [*lock.notes, *stand_ins.notes_on_versions(stated, replaced)]
        for each in () if hold else default:
            notes.append(Note("version", f"{each.shown()} is used. For another, pass --with {each.package}@TAG."))
        held = hold.stand_ins if hold else []
        replaced = stand_ins.with_releases(replaced, stated, self.requested.preferred, held, date)
        lock = replace(lock, stand_ins=replaced, notes=list(dict.fromkeys(notes)))
        listed_version_moved = any(note.kind == "moved" for note in lock.notes) and hold is None
        self._check_files(lock.versions, subjects, published=listed_version_moved)
        return replace(lock, moved=differences(hold, lock, but=subjects)) if hold else lock

    def _stand_ins(
        self, workload: Workload, stated: list[str], chosen: list[Candidate], hold: Lock | None
    ) -> list[str]:
        names = stand_ins.wanted(stated, [*workload.unmet, *(hold.stand_ins if hold else [])])
        if self.device.info.kind == "virtual":
            stand_ins.refuse_to_compare([candidate.package for candidate in chosen])
            return names
        for name in set(names) - self._advised:
            self._advised.add(name)
            self.progress.warn(stand_ins.how_to_install(name))
        return []

    def _folders(self, stated: list[str], but: list[str]) -> list[Candidate]:
        """Each is read once, so that an edit made while a search runs cannot pass for a change between versions."""
        return [
            freshness.once((name, folder), partial(working_tree, folder, name, self.progress))
            for name, folder in {name_of(line): folder_of(line.url) for line in map(Requirement, stated)}.items()
            if folder and name not in but
        ]

    def _check_files(self, needed: Iterable[str], subjects: list[str], published: bool) -> None:
        """A vague or invented version in a ``-r`` file is an error only where it would be used."""
        names = set(needed) - {*subjects, *self.requested.overridden}
        for stated in self.requested.files:
            stated.require_clear(names)
            if published:
                stated.require_published(names)

    def _date(
        self,
        workload: Workload,
        stated: list[str],
        pins: Sequence[Candidate],
        named: list[Candidate],
        given: datetime | None,
    ) -> datetime | None:
        """The date to resolve at: that of the newest version under test, else of the newest pin or the repro."""
        dates = [given] if given else [pin.date for pin in pins]
        if not dates:
            exact = {name: text for name, text in self.requested.preferred.items() if "://" not in text} | {
                name_of(line): version for line in map(Requirement, stated) if (version := exact_version(line))
            }
            dates = [candidate.date for candidate in named]
            dates += [
                first_release(Requirement(f"{name}=={exact[name]}"))
                for name in exact.keys() & DATING.difference(GIT_ONLY)
            ]
            dates += [parse_date(workload.as_of)] if workload.as_of else []
            if not any(dates):
                return start_of_today() if index_has_dates(stated) else None
        known = [date for date in dates if date]
        return max(known) + timedelta(seconds=1) if known else None

    def _upstream_default(
        self, workload: Workload, chosen: list[Candidate], hold: Lock | None, date: datetime | None
    ) -> list[Candidate]:
        """The revision of a git-only package when the user named none: the one in ``hold``, or its newest tag."""
        package = workload.upstream.package if workload.upstream else None
        if package is None or package not in GIT_ONLY or any(pin.package == package for pin in chosen):
            return []
        for source in hold.sources if hold else []:
            if source.package == package:
                return [versions.candidate(package, source.commit, repo=source.repo)]
        return [Repository.open(package, self.options.repos.get(package)).newest_tag(date or start_of_today())]

    def _request(
        self,
        workload: Workload,
        stated: list[str],
        chosen: list[Candidate],
        sources: list[Source],
        replaced: list[str],
        date: datetime | None,
        hold: Lock | None,
        reuse_torch: bool,
    ) -> Request:
        declared: list[str] = []
        edited: list[str] = []  # A folder may have been edited today, so it may need what is newer than the date.
        specifiers = [workload.requires_python, *(candidate.requires_python for candidate in chosen)]
        for source in sources:
            from .commits.metadata import read_metadata

            metadata = read_metadata(Repository.open(source.package, source.repo), source.commit)
            lines = [line for line in map(Requirement, stated) if name_of(line) == source.package]
            groups = metadata.extras
            extras = {canonicalize_name(extra) for line in lines for extra in line.extras}
            more = [line for key in groups if canonicalize_name(key) in extras for line in groups[key]]
            declared += [*metadata.requires, *more]
            if any(candidate.folder for candidate in chosen if candidate.package in (source.package, source.part_of)):
                edited += [*metadata.requires, *more]
            specifiers.append(metadata.requires_python)
        provided = sorted([*replaced, *(source.package for source in sources)])
        releases = [f"{candidate.package}=={candidate.label}" for candidate in chosen if not candidate.commit]
        # A commit's own requirements give way to an exact pin, and otherwise hold beside what was stated.
        stated = layered(stated, releases)
        pinned = pinned_names(stated)
        wanted = {*stated, *(line for line in declared if name_of(Requirement(line)) not in pinned)}
        stated += [line for line in edited if line in wanted]

        def unpinned(lines: list[str]) -> list[str]:
            return [line for line in lines if name_of(Requirement(line)) not in {*pinned, *provided}]

        constraints = unpinned(self.requested.constraints)
        stated += [*constraints, *unpinned(self.requested.admitted)]
        upstream = [workload.upstream.package] if workload.upstream else []
        wanted.update(upstream)
        if "sd-scripts" in provided or workload.sd_scripts:  # Its OpenCV needs libGL, which servers lack, for windows.
            wanted = {re.sub(r"^opencv-python(?![\w-])", "opencv-python-headless", line) for line in wanted}
        return Request(
            requirements=sorted(line for line in wanted if name_of(Requirement(line)) not in {*provided, *GIT_ONLY}),
            stated=[line for line in stated if name_of(Requirement(line)) not in {*provided, *GIT_ONLY}],
            provided=provided,
            requires_python=sorted({specifier for specifier in specifiers if specifier}),
            as_of=instant(date) if date else None,
            python=self.python,
            wanted_python=hold.python if hold else self.requested.python,
            preferred=self.requested.locked if hold else self.requested.preferred,
            hold=hold and replace(hold, sources=[], moved={}),
            reuse_torch=reuse_torch,
            constraints=constraints,
            lowest=unpinned(self.requested.lowest),
        )

    def _answer(self, request: Request, title: str) -> Lock:
        # A resolution at a past date is cached for good; any other only until tomorrow.
        today = instant(start_of_today())
        settled = request.as_of is not None and request.as_of <= instant(datetime.now(timezone.utc))
        card = self.device.info.capability, self.device.info.driver
        torches = os.environ.get(TORCHES_VARIABLE)
        key = cache.digest(_rules(), request, contents.offer_key(), card, torches, None if settled else today)
        path = cache.area("resolutions") / key
        urls = {name_of(line): line.url for line in map(Requirement, request.requirements) if line.url}

        def contents_of(answer: _Resolution) -> dict[str, str]:
            return contents.digests(answer.lock.packages if answer.lock else urls)

        def solve() -> _Resolution:
            with self.progress.task(f"Resolving {title}"):
                try:
                    answer = _Resolution(lock=lock_for(request, self.device))
                except uv.Conflict as conflict:
                    named = [line for line in map(Requirement, request.stated) if name_of(line) in str(conflict)]
                    published = all(line.url or releases_meeting(line) for line in named)
                    if not published or isinstance(conflict, uv.Lacking):
                        raise  # Not cached, since what the user asks for may yet be published.
                    answer = _Resolution(conflict=str(conflict))
            answer.contents = contents_of(answer)
            cache.store(path, answer)
            return answer

        answer = cache.load(path, _Resolution) if freshness.trusts() else freshness.once(path, solve)
        if answer is None or answer.contents != contents_of(answer):
            answer = solve()
        if answer.lock is None:
            raise uv.Conflict(answer.conflict or "")
        return answer.lock


@functools.cache
def _rules() -> str:
    """A name for our code that decides what a request resolves to."""
    return cache.digest_files(Path(__file__).parent)
