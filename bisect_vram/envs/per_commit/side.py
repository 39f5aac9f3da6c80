"""What one commit would really install: from its packaging, its requirements and lock files, and its repro."""

from __future__ import annotations

import os
import posixpath
import re

from msgspec import Struct
from msgspec.structs import replace
from packaging.requirements import Requirement

from ...envfiles import Stated
from ...envfiles.mentions import Mention
from ...results.labels import short
from ...results.options import Options
from ...support import cache, freshness
from ...support.errors import InputError, Unresolvable
from ...versions.candidate import Candidate
from ...versions.git import Repository, trees
from ...versions.git.store import SUBDIRECTORY
from ...workloads.workload import PerCommit, Workload
from .. import pythons
from ..lock import Source
from ..request import UserRequirements, exact_version, layered, name_of, read_user_requirements
from . import listings, setup_files
from .local_projects import LocalProjects
from .repros import repro_at
from .wishes import Wishes, pin, with_extras

#: The notes on a file that are worth repeating.
_LEFT_OUT = re.compile(r"not applied|not understood|left out")
_PYTHON = re.compile(r"(?m)^[^#\n]*?(3\.\d+)")


class Side(Struct, kw_only=True, frozen=True):
    repro: Workload
    requested: UserRequirements  # the user's, laid over the commit's own
    #: By package: each requirement on it, and each version that a file gives it, as ``NAME==VERSION``.
    says: dict[str, list[str]]
    #: What holds only if the change moves it, as an extra's or a Dockerfile's versions do, by ``FILE: PLACE: NAME``.
    optional: dict[str, list[Mention]]
    files: list[str]  # the requirements and lock files that were read, with those that they include
    held: list[str]  # packages whose version ``--with``, or a file outside the repository, sets for every commit

    def differs_from(self, other: Side) -> set[str]:
        return {name for name in {*self.says, *other.says} if self.says.get(name) != other.says.get(name)}

    def versions_of(self, name: str) -> set[str]:
        return {version for line in self.says.get(name, []) if (version := exact_version(Requirement(line)))}


def side_of(workload: Workload, commit: Candidate | Source, options: Options) -> Side:
    """Raises ``Unresolvable``: a mistake in one commit's files is no mistake in the command."""
    plan = workload.per_commit
    assert plan and commit.repo
    name = commit.commit if isinstance(commit, Source) else commit.label
    repository = Repository.open(plan.package, commit.repo)

    def read() -> Side:
        try:
            return _Reader(repository, name, plan, options).read()
        except InputError as error:
            raise Unresolvable(str(error), error.hint) from None

    return freshness.once(("side", commit.repo, name, cache.digest(plan)), read)


class _Reader:
    def __init__(self, repository: Repository, commit: str, plan: PerCommit, options: Options) -> None:
        self.repository, self.store, self.commit, self.plan = repository, repository.store, commit, plan
        outside = [path for path in options.requirement_files if str(path) not in plan.given_files]
        self.with_ = plan.with_.get(commit, options.with_)
        self.user = read_user_requirements(replace(options, requirement_files=outside, with_=self.with_))
        self.wishes = Wishes()
        self.local = LocalProjects(repository, commit, plan, self.user, self.wishes)
        self.tree, self.top, self.folder = self.local.tree, self.local.top, self.local.folder
        self.users_python = pythons.parse(options.python)[0] if options.python else self.user.python
        self.python = self.users_python or self._python_file()
        self.files: dict[str, Stated] = {}

    def read(self) -> Side:
        assert self.plan.repro
        wishes, repro = self.wishes, repro_at(self.repository, self.tree, self.local.newest, self.plan.repro)
        wishes.say(line for line in repro.requirements if line not in repro.guessed)
        wishes.offer_lines("the repro", "", [f"python{repro.requires_python or ''}"])
        places = () if repro.shipped else (repro.folder, *repro.data_folders)
        starts = [self.folder, *(os.path.relpath(each, self.top) for each in places if self.local.is_inside(each))]
        self._read_usual_files(repro, starts)
        given = list(filter(None, map(self.local.placed, self.user.requirements)))
        wishes.on_hand |= self.user.on_hand
        self.local.read([*repro.requirements, *repro.unmet, *wishes.install, *given])
        self._read_other_files(starts)
        self.python = self.python or next(filter(None, (each.python for each in reversed(self.files.values()))), None)
        self._take_what_moved()
        wishes.say(self.with_ if self.plan.with_ else [])
        # A repro's own pin would hide a move of that package.
        asked = {name_of(line) for line in map(Requirement, repro.requirements) if line.specifier}
        wishes.install += [
            pin(name, wishes.locked[name]) for name in asked.intersection(self.plan.moved, wishes.locked)
        ]
        requested = replace(
            self.user,
            requirements=layered([self._at_locked_version(line) for line in wishes.install], given),
            preferred=wishes.locked | self.user.preferred,
            locked=wishes.locked,
            constraints=[*wishes.constraints, *self.user.constraints],
            on_hand={},
            parts=list(self.local.parts.values()),
            python=self.users_python or self.python,
            notes=[note for stated in self.files.values() for note in stated.notes if _LEFT_OUT.search(note.message)],
            own_files=list(self.files.values()),
        )
        held = {name_of(line) for line in map(Requirement, given) if line.specifier or line.url}
        return Side(
            repro=replace(repro, per_commit=self.plan),
            requested=requested,
            says={name: sorted(lines) for name, lines in wishes.says.items() if name != self.plan.package},
            optional=dict(wishes.optional),
            files=[each for name in self.files for each in listings.with_includes(self.store, self.tree, name)],
            held=sorted({*held, *self.user.preferred, *self.user.revisions}),
        )

    def _read_usual_files(self, repro: Workload, folders: list[str]) -> None:
        given = [name for name in self.plan.given_files.values() if name in self.tree]
        scripts = [os.path.relpath(script, self.top) for script in repro.scripts]
        usual, others = (given, []) if given else listings.find(self.tree, folders, scripts)
        changed = self.plan.changed_files
        next_best = () if usual or setup_files.is_library(self.plan.package) else listings.NEXT_BEST
        nearby = [posixpath.normpath(f"{folder}/{name}") for folder in (".", *folders) for name in next_best]
        others = [name for name in dict.fromkeys([*nearby, *others]) if name in others and name in (*nearby, *changed)]
        for name in sorted([*usual, *others], key=changed.__contains__):
            # A canonical repro states all that it needs, so the project's files only say which versions.
            installs = name in given or (name in usual and not repro.shipped)
            self._take(name, installs and not name.endswith(listings.PROJECT_LOCKS))

    def _read_other_files(self, folders: list[str]) -> None:
        """The files that the change edits, unless they set up something else."""
        only_own = bool(self.plan.given_files) or setup_files.is_library(self.plan.package)
        parts = [part.repo.partition(SUBDIRECTORY)[2] for part in self.local.parts.values()]
        for name in self.plan.changed_files:
            if name not in self.tree:
                continue
            is_ours = name in self.files or posixpath.dirname(name) in parts
            if not (is_ours or setup_files.sets_up(name, self.tree, [*folders, *parts], only_own)):
                continue
            if name not in self.files and listings.is_listing(name):
                self._take(name, installs=False)
            self.wishes.offer(name, setup_files.read(self.store, self.tree, name))

    def _take(self, file: str, installs: bool) -> None:
        wishes = self.wishes
        stated = listings.read(self.store, self.tree, file, self.folder, self.top, short(self.commit), self.python)
        self.files[file] = stated
        pins = [pin(*item) for item in stated.packages.items()]
        wishes.hold([*stated.constraints, *stated.requirements, *pins])
        wishes.offer_lines(file, "", [*stated.conda_only, *([f"python=={stated.python}.*"] if stated.python else [])])
        for name, why in stated.unclear.items():
            wishes.says[name].add(f"{name} @ unclear:{cache.digest(why.replace(short(self.commit), ''))}")
        local = [self.local.named(text) for text in stated.local]
        wishes.on_hand |= {name_of(Requirement(line)): line for line in local}
        if not installs:
            return
        lines = [*stated.requirements, *pins, *stated.unclear]
        if stated.inventory:  # Of a whole environment: what the repro needs, and what the change moves.
            lines = [line.name for line in map(Requirement, lines) if name_of(line) in self.plan.moved]
        wishes.install = layered(wishes.install, lines, list(filter(None, map(self.local.placed, local))))

    def _take_what_moved(self) -> None:
        has_uv_lock = any(name.endswith("uv.lock") for name in self.files)
        moved = [
            (key, each) for key in self.plan.optional for each in self.wishes.optional.get(key, []) if each.readable
        ]
        for key, mention in sorted(moved, key=lambda pair: pair[1].name != "python"):
            marker = Requirement(mention.line).marker
            if marker and not marker.evaluate({"python_version": self.python} if self.python else {}):
                continue
            if mention.name == "python":
                self._fit_python(mention.line)
            elif mention.name not in (self.plan.package, *self.local.parts):
                self.wishes.hold([mention.line])
                if setup_files.installs(key.partition(": ")[0], mention, has_uv_lock):
                    self.wishes.install.append(mention.line)

    def _fit_python(self, line: str) -> None:
        """Keep the Python that the commit would get if ``line`` allows it, or else take one that it does."""
        allowed = re.sub(r"==(3\.\d+)\.\d+", r"==\1.*", str(Requirement(line).specifier))
        if not pythons.allows(allowed, self.python or pythons.fitting(None, [])[0]):
            self.python = next(iter([*pythons.fitting(None, [allowed]), *_PYTHON.findall(allowed)]), self.python)

    def _at_locked_version(self, text: str) -> str:
        """Where two files pin a package, the version is that of the one that wins."""
        line = Requirement(text)
        version = self.wishes.locked.get(name_of(line))
        return pin(with_extras(line), version) if version and exact_version(line) else text

    def _python_file(self) -> str | None:
        for name in (posixpath.normpath(f"{self.folder}/.python-version"), ".python-version"):
            if name in self.tree and (found := _PYTHON.search(trees.text(self.store, self.tree, name))):
                self.wishes.offer_lines(name, "", [f"python=={found[1]}.*"])
                return found[1]
        return None
