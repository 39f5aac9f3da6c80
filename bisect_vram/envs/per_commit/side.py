"""What one commit would really install: from its packaging, its requirements and lock files, and its repro."""

from __future__ import annotations

import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import replace
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from ...envfiles import Stated
from ...results.labels import short
from ...results.options import Options
from ...support import cache, freshness
from ...support.errors import InputError, Unresolvable
from ...support.index_settings import local_path
from ...support.toml import parse_toml
from ...versions.candidate import Candidate
from ...versions.git import Repository, trees
from ...versions.git.store import SUBDIRECTORY
from ...versions.packages import is_project, release_of
from ...workloads.workload import PerCommit, Workload
from .. import pythons
from ..commits import projects
from ..commits.metadata import read_metadata
from ..lock import Source
from ..locking import pinned_names
from ..request import UserRequirements, exact_version, layered, name_of, parse_requirement, read_user_requirements
from . import listings
from .repros import repro_at

#: The notes on a file that are worth repeating.
_LEFT_OUT = re.compile(r"not applied|not understood|left out")
#: A project in such a folder is a sample, whatever its name.
_SAMPLES = re.compile(r"(^|/)(tests?|docs?|examples?|fixtures|templates?)/")
_PYTHON = re.compile(r"(?m)^[^#\n]*?(3\.\d+)")


class Side(Struct, kw_only=True, frozen=True):
    repro: Workload
    requested: UserRequirements  # the user's, laid over the commit's own
    #: By package: each requirement on it, and each version that a file gives it, as ``NAME==VERSION``.
    says: dict[str, list[str]]
    optional: dict[str, list[str]]  # the requirements of its extras and dependency groups, by ``GROUP: NAME``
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


def files_of(repository: Repository, commit: str) -> trees.Tree:
    return freshness.once(("files", repository.store.place, commit), lambda: repository.files(commit))


class _Reader:
    def __init__(self, repository: Repository, commit: str, plan: PerCommit, options: Options) -> None:
        self.repository, self.store, self.commit, self.plan = repository, repository.store, commit, plan
        self.tree, self.newest = files_of(repository, commit), files_of(repository, plan.newest)
        self.top = Path(plan.top or "/repository")
        self.folder = read_metadata(repository, commit).folder
        outside = [path for path in options.requirement_files if str(path) not in plan.given_files]
        self.with_ = plan.with_.get(commit, options.with_)
        self.user = read_user_requirements(replace(options, requirement_files=outside, with_=self.with_))
        self.python = pythons.parse(options.python)[0] if options.python else self.user.python or self._python_file()
        self.says: dict[str, set[str]] = defaultdict(set)
        self.install: list[str] = []
        self.constraints: list[str] = []
        self.locked: dict[str, str] = {}  # versions and URLs
        self.on_hand: dict[str, str] = {}  # local projects and wheels, installed only if something asks for them
        self.files: dict[str, Stated] = {}
        self.has_usual_files = False
        self.optional: dict[str, list[str]] = {}
        self.parts: dict[str, Source] = {}

    def read(self) -> Side:
        assert self.plan.repro
        repro = repro_at(self.repository, self.tree, self.newest, self.plan.repro)
        self._say(line for line in repro.requirements if line not in repro.guessed)
        self._read_files(repro)
        given = list(filter(None, map(self._placed, self.user.requirements)))
        self.on_hand |= self.user.on_hand
        self._read_projects([*repro.requirements, *repro.unmet, *self.install, *given])
        self._read_files_elsewhere()
        for key in self.plan.optional:
            for line in self.optional.get(key, []):
                self._take_optional(key.partition(": ")[0], line)
        self._say(self.with_ if self.plan.with_ else [])
        # A repro's own pin would hide a move of that package.
        asked = {name_of(line) for line in map(Requirement, repro.requirements) if line.specifier}
        self.install += [_pin(name, self.locked[name]) for name in asked.intersection(self.plan.moved, self.locked)]
        own = [self._at_locked_version(line) for line in self.install]
        requested = replace(
            self.user,
            requirements=layered(own, given),
            preferred=self.locked | self.user.preferred,
            locked=self.locked,
            constraints=[*self.constraints, *self.user.constraints],
            on_hand={},
            parts=list(self.parts.values()),
            python=self.python or next(filter(None, (stated.python for stated in reversed(self.files.values()))), None),
            notes=[note for stated in self.files.values() for note in stated.notes if _LEFT_OUT.search(note.message)],
            own_files=list(self.files.values()),
        )
        held = {name_of(line) for line in map(Requirement, given) if line.specifier or line.url}
        held |= {*self.user.preferred, *self.user.revisions}
        return Side(
            repro=replace(repro, per_commit=self.plan),
            requested=requested,
            says={name: sorted(lines) for name, lines in self.says.items() if name != self.plan.package},
            optional=self.optional,
            files=[each for name in self.files for each in listings.with_includes(self.store, self.tree, name)],
            held=sorted(held),
        )

    def _say(self, lines: Iterable[str]) -> None:
        for line in _applying(lines):
            self.says[name_of(line)].add(str(line))

    # Requirements and lock files

    def _read_files(self, repro: Workload) -> None:
        given = [name for name in self.plan.given_files.values() if name in self.tree]
        places = () if repro.shipped else (repro.folder, *repro.data_folders)
        starts = [os.path.relpath(each, self.top) for each in places if self._is_inside(each)]
        usual, others = listings.find(self.tree, [self.folder, *starts])
        if given:
            usual, others = given, []
        changed = self.plan.changed_files
        names = sorted([*usual, *(name for name in others if name in changed)], key=changed.__contains__)
        for name in names:
            # A canonical repro states all that it needs, so the project's files only say which versions.
            installs = name in given or (name in usual and not repro.shipped)
            self._take(name, installs and posixpath.basename(name) not in listings.PROJECT_LOCKS)
        scripts = [os.path.relpath(script, self.top) for script in repro.scripts]
        locks = [] if given else listings.script_locks(self.tree, scripts)
        for name in locks:
            self._take(name, installs=False)
        self.has_usual_files = bool(usual or locks)

    def _read_files_elsewhere(self) -> None:
        """A changed file also gives versions if it is an installed project's, or if the project has no usual one."""
        folders = {source.repo.partition(SUBDIRECTORY)[2] for source in self.parts.values()}
        for name in self.plan.changed_files:
            counts = posixpath.dirname(name) in folders or not (self.has_usual_files or _SAMPLES.search(name))
            if counts and name in self.tree and name not in self.files:
                self._take(name, installs=False)

    def _take(self, file: str, installs: bool) -> None:
        stated = listings.read(self.store, self.tree, file, self.folder, self.top, short(self.commit), self.python)
        self.files[file] = stated
        pins = [_pin(*item) for item in stated.packages.items()]
        self._say([*pins, *stated.requirements, *stated.constraints])
        for name, why in stated.unclear.items():
            self.says[name].add(f"{name} @ unclear:{cache.digest(why.replace(short(self.commit), ''))}")
        for line in map(Requirement, [*stated.constraints, *stated.requirements, *pins]):
            if version := line.url or exact_version(line):
                self.locked[name_of(line)] = version
            elif line.specifier:
                self.constraints.append(f"{line.name}{line.specifier}")
        self._hold_if_moved(stated.conda_only)
        local = [self._named(text) for text in stated.local]
        self.on_hand |= {name_of(Requirement(line)): line for line in local}
        if not installs:
            return
        lines = [*stated.requirements, *pins, *stated.unclear]
        if stated.inventory:  # Of a whole environment: what the repro needs, and what the change moves.
            lines = [line.name for line in map(Requirement, lines) if name_of(line) in self.plan.moved]
        self.install = layered(self.install, lines, list(filter(None, map(self._placed, local))))

    def _hold_if_moved(self, lines: Iterable[str]) -> None:
        """For versions that an installer may be unable to meet. That risk is taken only for what the change moves."""
        for line in _applying(lines):
            self._say([str(line)])
            if name_of(line) not in self.plan.moved:
                continue
            if version := line.url or exact_version(line):
                self.locked[name_of(line)] = version
            elif line.specifier:
                self.constraints.append(f"{line.name}{line.specifier}")

    def _take_optional(self, group: str, line: str) -> None:
        """The change moved it, so it holds wherever the package is installed. uv installs ``dev`` by default."""
        self._say([line])
        requirement = Requirement(line)
        if group == "dev" and any(name.endswith("uv.lock") for name in self.files):
            self.install.append(line)
        elif requirement.specifier:
            self.constraints.append(f"{requirement.name}{requirement.specifier}")

    def _at_locked_version(self, text: str) -> str:
        """Where two files pin a package, the version is that of the one that wins."""
        line = Requirement(text)
        version = self.locked.get(name_of(line))
        return _pin(_with_extras(line), version) if version and exact_version(line) else text

    def _python_file(self) -> str | None:
        for name in (posixpath.normpath(f"{self.folder}/.python-version"), ".python-version"):
            if name in self.tree and (found := _PYTHON.search(trees.text(self.store, self.tree, name))):
                return found[1]
        return None

    # Projects and wheels in the repository

    def _is_inside(self, path: Path | str) -> bool:
        return Path(path).is_relative_to(self.top)

    def _names(self) -> dict[str, str]:
        question = "projects", self.store.place, self.commit
        return freshness.once(question, lambda: projects.names_by_folder(self.store, self.tree))

    def _folder_of(self, package: str) -> str | None:
        return next((folder for folder, name in self._names().items() if name == package), None)

    def _named(self, text: str) -> str:
        """``PATH[extras]`` as ``NAME[extras] @ file:...``."""
        if " @ file:" in text:
            return text
        place, bracket, extras = text.partition("[")
        path, folder = Path(place), os.path.relpath(place, self.top)
        if release := release_of(path.name):
            name = release[0]
        elif folder == self.folder:
            name = self.plan.package
        elif self._is_inside(path) and self._has_project(self.tree, folder):
            part = Repository.open("project", self.store.place_of(folder))
            name = self._names().get(folder) or read_metadata(part, self.commit).name
        else:
            return read_user_requirements(Options(with_=[text])).requirements[0]
        return f"{name}{bracket}{extras} @ {path.as_uri()}"

    def _has_project(self, tree: trees.Tree, folder: str) -> bool:
        return any(posixpath.normpath(f"{folder}/{name}") in tree for name in projects.PACKAGING_FILES)

    def _placed(self, text: str) -> str | None:
        """A requirement, with a path into the repository made this commit's. None if the change adds that path."""
        line = parse_requirement(text)
        path = local_path((line.url or "").partition("#")[0])
        if path is None or not self._is_inside(path):
            return text
        name, inner = name_of(line), os.path.relpath(path, self.top)
        if inner in self.tree:
            wheel = trees.extract(self.store, {path.name: self.tree[inner]}) / path.name
            text = f"{_with_extras(line)} @ {wheel.as_uri()}"
            self._say([text])
            return text
        if folder := inner if self._has_project(self.tree, inner) else self._folder_of(name):
            self._add_part(name, folder)
            return _with_extras(line)
        return None if inner in self.newest or self._has_project(self.newest, inner) else text  # git ignores it.

    def _add_part(self, name: str, folder: str) -> None:
        if name != self.plan.package:
            repo, lacking = self.store.place_of(folder), trees.lacking(self.store, self.commit)
            part = Source(package=name, repo=repo, commit=self.commit, part_of=self.plan.package, lacking=lacking)
            self.parts[name] = part
            self.says[name].add(name)

    def _read_projects(self, asked: list[str]) -> None:
        """The package, and in turn each local project that it, another of them or the repro asks for."""
        self._read_sources(".")  # A workspace's sources hold for its members.
        waiting, seen = list(_applying([self.plan.package, *asked])), set()
        own = read_metadata(self.repository, self.commit)
        if own.only_scripts and not own.requires:  # the root of a workspace, which stands for its members
            waiting += _applying(self.on_hand)
        while waiting:
            line = waiting.pop(0)
            name = name_of(line)
            if (name, *sorted(line.extras)) in seen:
                continue
            seen.add((name, *sorted(line.extras)))
            by_name = self._folder_of(name)
            if line.url and not re.match(r"(?!file)[\w+]+://", line.url) and by_name:  # such as {root:uri}/sub
                self._add_part(name, by_name)
            elif name in self.on_hand and name not in (self.plan.package, *self.parts):
                placed = self._placed(f"{_with_extras(line)} @ {Requirement(self.on_hand[name]).url}")
                self.install += filter(None, [placed])
            elif by_name and not (name in self.parts or self._has_version(line) or _SAMPLES.search(by_name)):
                self._add_part(name, by_name)  # An index's copy would hide what the change does to it.
            if name == self.plan.package or name in self.parts:
                self.install.append(_with_extras(line))
                waiting += self._read_project(line)

    def _has_version(self, line: Requirement) -> bool:
        """Whether a file or the user names one release or URL for it."""
        name, given = name_of(line), pinned_names(self.user.requirements)
        return bool(line.url or exact_version(line)) or name in (*self.locked, *given, *self.user.revisions)

    def _read_project(self, line: Requirement) -> list[Requirement]:
        """Its requirements, with those of the extras that ``line`` asks for."""
        part = self.parts.get(name_of(line))
        metadata = read_metadata(Repository.open(part.package, part.repo) if part else self.repository, self.commit)
        extras = set(map(canonicalize_name, line.extras))
        chosen = [
            each for extra, lines in metadata.extras.items() if canonicalize_name(extra) in extras for each in lines
        ]
        self._say([*metadata.requires, *chosen])
        settings = self._read_sources(metadata.folder)
        groups = {**metadata.extras, **_table(settings, "dependency-groups")}
        groups["dev"] = [*groups.get("dev", []), *_table(settings, "tool", "uv").get("dev-dependencies", [])]
        for group, lines in groups.items():
            for each in _applying(lines):
                self.optional.setdefault(f"{group}: {name_of(each)}", []).append(str(each))
        return list(_applying([*metadata.requires, *chosen]))

    def _read_sources(self, folder: str) -> dict[str, Any]:
        """Take in where a folder's pyproject.toml has uv get packages from, and return all of that file."""
        file = posixpath.normpath(f"{folder}/pyproject.toml")
        settings = self._toml(file)
        uv = _table(settings, "tool", "uv") | self._toml(posixpath.normpath(f"{folder}/uv.toml"))
        for key, source in _table(uv, "sources").items():
            name = canonicalize_name(key)
            source = source[0] if isinstance(source, list) and source else source
            if not isinstance(source, dict):
                raise InputError(f"{short(self.commit)}:{file}: the source of {key} is not a table")
            if source.get("workspace") and (member := self._folder_of(name)):
                self.on_hand[name] = f"{name} @ {(self.top / member).as_uri()}"
            elif "path" in source:
                path = Path(os.path.normpath(self.top / folder / source["path"]))
                if not (self._is_inside(path) or is_project(path) or path.is_file()):
                    raise InputError(f"{short(self.commit)}:{file} takes {key} from {path}, where there is no project")
                self.on_hand[name] = f"{name} @ {path.as_uri()}"
            elif url := _url(source):
                self.locked.setdefault(name, url)
                self._say([_pin(name, url)])
        for line in _applying(uv.get("constraint-dependencies", [])):
            self._say([str(line)])
            self.constraints.append(str(line))
        self._hold_if_moved(uv.get("override-dependencies", []))
        return settings

    def _toml(self, file: str) -> dict[str, Any]:
        try:
            return parse_toml(trees.text(self.store, self.tree, file)) if file in self.tree else {}
        except ValueError as error:
            raise InputError(f"{short(self.commit)}:{file} is not valid TOML: {error}") from None


def _url(source: dict[str, Any]) -> str | None:
    revision = source.get("rev") or source.get("tag") or source.get("branch")
    url = f"git+{source['git']}{f'@{revision}' if revision else ''}" if "git" in source else source.get("url")
    return url and url + (f"#subdirectory={source['subdirectory']}" if "subdirectory" in source else "")


def _table(settings: dict[str, Any], *keys: str) -> dict[str, Any]:
    for key in keys:
        settings = found if isinstance(found := settings.get(key), dict) else {}
    return settings


def _applying(lines: Iterable[object]) -> Iterator[Requirement]:
    """Those that are requirements, and are meant for this platform."""
    for text in lines:
        try:
            line = Requirement(text) if isinstance(text, str) else None
        except InvalidRequirement:
            continue
        if line and (not line.marker or "python" in str(line.marker) or line.marker.evaluate({"extra": ""})):
            yield line


def _with_extras(line: Requirement) -> str:
    return line.name + (f"[{','.join(sorted(line.extras))}]" if line.extras else "")


def _pin(name: str, version: str) -> str:
    return f"{name} @ {version}" if "://" in version else f"{name}=={version}"
