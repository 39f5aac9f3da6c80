"""The good and the bad environment, resolved so that what nobody stated is the same in both where it can be."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from msgspec.structs import replace
from packaging.requirements import Requirement

from ..envfiles import Stated
from ..envs.lock import Lock
from ..envs.mend import torch_choices
from ..envs.request import exact_version, name_of, parse_date
from ..experiment.experiment import Experiment
from ..experiment.trial import Trial
from ..results.result import Note, Point
from ..support.errors import InputError, Unresolvable
from ..support.text import some
from ..versions.candidate import Candidate
from ..versions.packages import SUSPECTS, WELL_KNOWN
from ..workloads.workload import Workload
from .confirm import Runs

_GIT = re.compile(r"git\+(\w+://[^/]*/[^@#]+)@([^#]+)(#.*)?")


@dataclass
class End:
    name: str  # "good" or "bad"
    stated: Stated
    pins: dict[str, Candidate] = field(default_factory=dict)  # the stated versions that the repro asks for by name
    lock: Lock | None = None
    point: Point | None = None

    def __post_init__(self) -> None:
        """A ``-c`` file states versions too, but asks for no package."""
        stated = self.stated
        self.listed = {*self.named, *(name_of(Requirement(line)) for line in stated.requirements)}
        limits = [line for line in map(Requirement, stated.constraints) if name_of(line) not in stated.packages]
        pins = {name_of(line): version for line in limits if (version := exact_version(line))}
        ranges = [str(line) for line in limits if name_of(line) not in pins]
        lines = [line for line in stated.requirements if name_of(Requirement(line)) not in pins or "[" in line]
        self.stated = replace(stated, packages=pins | stated.packages, requirements=[*lines, *ranges])

    @property
    def lines(self) -> dict[str, Requirement]:
        """What is stated as a range or a URL."""
        return {
            name_of(line): line for line in map(Requirement, self.stated.requirements) if line.specifier or line.url
        }

    def runs(self, workload: Workload) -> Runs:
        assert self.lock and self.point
        return Runs(Trial(workload, self.lock, self.name), [self.point])

    @property
    def named(self) -> set[str]:
        return {*self.stated.packages, *self.stated.unclear, *self.lines}

    @property
    def date(self) -> datetime | None:
        return max((pin.date for pin in self.pins.values() if pin.date), default=None)


class Endpoints:
    def __init__(self, experiment: Experiment, workload: Workload, good: Stated, bad: Stated) -> None:
        self.experiment, self.good, self.bad = experiment, End("good", good), End("bad", bad)
        requested = experiment.requested
        fixed = (line for line in map(Requirement, requested.requirements) if line.specifier or line.url)
        self._overridden = {*map(name_of, fixed), *requested.revisions}
        self._python: str | None = None
        self.workload = _without_versions(workload, self.good.named | self.bad.named)

    def other(self, end: End) -> End:
        return self.bad if end is self.good else self.good

    def establish(self) -> None:
        """Resolve and measure both. An end that cannot be built is left with no lock and an ``unresolved`` point."""
        for note in self.workload.notes:
            self.experiment.note(note)
        for end in (self.good, self.bad):
            self._pin(end, self._wanted(end))
        self._resolve_both()
        built = [end for end in (self.good, self.bad) if end.lock]
        if len(built) < 2:
            return
        points = self.experiment.measure([Trial(self.workload, end.lock, end.name) for end in built if end.lock])
        for end, point in zip(built, points, strict=True):
            end.point = point
            if point.status == "failed":
                self._mend(end)
        self._note_gaps()

    def _wanted(self, end: End) -> set[str]:
        """The packages to install: the repro's, and those of a file that is not a dump of a whole environment."""
        workload, stated = self.workload, end.stated
        names = {
            name_of(Requirement(line)) for line in (*workload.requirements, *self.experiment.requested.requirements)
        }
        names |= {workload.upstream.package} if workload.upstream else set()
        return names | (end.listed & set(workload.unmet) if stated.inventory else end.listed)

    def _pin(self, end: End, names: Iterable[str]) -> None:
        """Look each version up, and refuse any that is ambiguous or was never published."""
        names = set(names) - self._overridden
        end.stated.require_clear(names)
        other = self.other(end)
        for name in sorted(names - end.pins.keys()):
            line = end.lines.get(name)
            commit = _GIT.fullmatch(line.url or "") if line else None
            if name in end.stated.packages:
                end.pins[name] = self._look_up(end, name, end.stated.packages[name])
            elif commit:
                end.pins[name] = self._look_up(end, name, commit[2], commit[1])
            if line and not commit and name in other.named and line != other.lines.get(name):
                raise InputError(
                    f"{end.stated.source}: {name} is given as {line.url or str(line.specifier)!r}, not as one version.",
                    f"State the version that was installed: `pip show {name}` prints it.",
                )

    def _look_up(self, end: End, name: str, version: str, repo: str | None = None) -> Candidate:
        try:
            return self.experiment.candidate(name, version, repo)
        except InputError as error:
            raise InputError(f"{end.stated.source}: {error}", error.hint) from None

    def _resolve_both(self) -> None:
        older, newer = sorted((self.good, self.bad), key=lambda end: end.date.timestamp() if end.date else 0)
        pythons = sorted({end.stated.python for end in (older, newer) if end.stated.python}, key=lambda v: int(v[2:]))
        self._python = pythons[0] if pythons else None
        for _ in range(2):  # The older may need an older Python, which the newer then has to share.
            shared = older.stated.packages
            for end in (newer, older):
                try:
                    end.lock = self._resolve(end, shared, newer.date)
                except Unresolvable as error:
                    end.lock, end.point = None, self.experiment.unresolved(self.workload, end.name, error)
                    return
                shared, self._python = end.lock.packages, end.lock.python
            if older.lock and newer.lock and older.lock.python == newer.lock.python:
                break
        if pythons and pythons != [self._python]:
            stated = " and ".join(pythons)
            self.experiment.note(
                Note("environment", f"The files state Python {stated}; both were run on {self._python}.")
            )

    def _resolve(
        self,
        end: End,
        shared: Mapping[str, str],
        date: datetime | None = None,
        at: datetime | None = None,
        kept: Iterable[str] = (),
    ) -> Lock:
        """``shared`` versions fill in what the end does not state."""
        inherited = {
            name: version for name, version in shared.items() if name not in end.lines and "://" not in version
        }
        preferred = {**inherited, **end.stated.packages}
        wanted = self._wanted(end)

        def resolve(names: set[str], exact: Iterable[str] = ()) -> Lock:
            lines = [line for line in map(Requirement, end.stated.requirements) if name_of(line) in names]
            extra = [str(line) for line in lines if not (line.url and name_of(line) in end.pins)]
            extra += [f"{name}=={end.stated.packages[name]}" for name in exact]
            return self.experiment.resolve(
                self.workload,
                list(end.pins.values()),
                as_of=date,
                at=at,
                extra=[*kept, *extra],
                preferred=preferred,
                python=self._python,
            )

        lock = resolve(wanted)
        if indirect := (lock.versions.keys() - wanted) & {*end.lines, *end.stated.unclear, *SUSPECTS} & end.named:
            self._pin(end, indirect)
            wanted |= indirect
            lock = resolve(wanted)
        if gave_way := self._gave_way(end, lock):
            end.stated.require_published(gave_way)
            with suppress(Unresolvable):  # It may have given way only to a version that nobody stated.
                lock = resolve(wanted, gave_way)
        return replace(lock, notes=[note for note in lock.notes if note.kind != "moved"])

    def _gave_way(self, end: End, lock: Lock) -> dict[str, str]:
        return {
            name: version
            for name, version in end.stated.packages.items()
            if name not in {*end.pins, *self._overridden} and lock.packages.get(name, version) != version
        }

    def _mend(self, end: End) -> None:
        """Old packages often fail beside the new dependencies that the other end brought."""
        assert end.lock is not None
        lock = end.lock
        if end.date and end.date != max(each.date or end.date for each in (self.good, self.bad)):
            at = min(end.date + timedelta(seconds=1), parse_date(lock.as_of or "9999-01-01"))
            for kept in [[]] if "torch" in end.named else torch_choices(lock):
                with suppress(Unresolvable):
                    lock = self._resolve(end, {}, at=at, kept=kept)
                    lock = replace(lock, torch_reused=bool(kept) or lock.torch_reused)
                    break
            if lock.key != end.lock.key:
                self.experiment.say(f"{end.name}: trying again with the packages of {at:%Y-%m-%d}.")
        trial, point = self.experiment.measure_mending(Trial(self.workload, lock, end.name), list(end.pins.values()))
        if point.ran:
            if lock.key != end.lock.key:
                message = f"The {end.name} versions fail beside newer dependencies, so they got those of their own day."
                self.experiment.note(Note("mended", message))
            end.lock, end.point = replace(trial.lock, moved={}), point

    def not_tried(self) -> list[str]:
        """Stated differences that the two environments, as they were built, do not have."""
        good, bad = self.good.stated, self.bad.stated
        assert self.good.lock and self.bad.lock
        same = {name for name, _ in self.good.lock.packages.items() & self.bad.lock.packages.items()} - self._overridden
        pairs = [(name, good.packages.get(name), bad.packages.get(name)) for name in sorted(same)]
        pairs += [(f"{name}'s build", good.builds.get(name), bad.builds.get(name)) for name in sorted(same)]
        pairs += [] if self.experiment.options.python else [("Python", good.python, bad.python)]
        return [f"{what} ({old} → {new})" for what, old, new in pairs if old and new and old != new]

    def _note_gaps(self) -> None:
        """Wherever what was measured is not what was stated."""
        used = {name for end in (self.good, self.bad) if end.lock for name in end.lock.versions}

        def note(message: str, items: Iterable[str]) -> None:
            if listed := some(items):
                self.experiment.note(Note("environment", f"{message}: {listed}."))

        for end in (self.good, self.bad):
            assert end.lock is not None
            have, source = end.lock.versions, end.stated.source
            moved = (f"{name} {have[name]} for {was}" for name, was in self._gave_way(end, end.lock).items())
            note(f"Some versions of {source} do not fit the rest, and were replaced", moved)
            silent = sorted(
                (self.other(end).named - end.named) & have.keys(), key=lambda name: (name not in SUSPECTS, name)
            )
            note(f"{source} does not state these, so they were taken as", (f"{name} {have[name]}" for name in silent))
        good, bad = self.good.stated.packages, self.bad.stated.packages
        differing = {name for name in good.keys() | bad.keys() if good.get(name) != bad.get(name)}
        note(
            "These differ, but the repro does not use them",
            sorted(differing - used, key=lambda n: (n not in WELL_KNOWN, n)),
        )
        note("These differ, but --with or -r holds them", sorted(differing & self._overridden))


def _without_versions(workload: Workload, names: set[str]) -> Workload:
    """The two environments, and not the repro's own pins, say which version of these is used."""
    lines = [Requirement(line) for line in workload.requirements]
    for line in lines:
        if name_of(line) in names:
            line.specifier, line.url = Requirement(line.name).specifier, None
    supplied = set(workload.unmet) <= names
    notes = [note for note in workload.notes if not (supplied and note.kind == "not-installed")]
    return replace(workload, requirements=[str(line) for line in lines], notes=notes)
