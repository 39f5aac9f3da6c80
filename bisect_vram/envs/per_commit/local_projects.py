"""The projects and wheels in a commit that it would install, and what their packaging asks for."""

from __future__ import annotations

import os
import posixpath
import re
from pathlib import Path
from typing import Any

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from ...results.labels import short
from ...results.options import Options
from ...support import freshness
from ...support.errors import InputError
from ...support.index_settings import local_path
from ...support.toml import parse_toml
from ...versions.git import Repository, trees
from ...versions.packages import is_project, release_of
from ...workloads.workload import PerCommit
from ..commits import projects
from ..commits.metadata import read_metadata
from ..lock import Source
from ..locking import pinned_names
from ..request import UserRequirements, exact_version, name_of, parse_requirement, read_user_requirements
from .listings import SAMPLES, files_of
from .wishes import Wishes, applying, pin, with_extras


class LocalProjects:
    def __init__(
        self, repository: Repository, commit: str, plan: PerCommit, user: UserRequirements, wishes: Wishes
    ) -> None:
        self.repository, self.store, self.commit = repository, repository.store, commit
        self.plan, self.user, self.wishes = plan, user, wishes
        self.tree, self.newest = files_of(repository, commit), files_of(repository, plan.newest)
        self.top = Path(plan.top or "/repository")
        self.folder = read_metadata(repository, commit).folder
        self.parts: dict[str, Source] = {}

    def is_inside(self, path: Path | str) -> bool:
        return Path(path).is_relative_to(self.top)

    def _names(self) -> dict[str, str]:
        question = "projects", self.store.place, self.commit
        return freshness.once(question, lambda: projects.names_by_folder(self.store, self.tree))

    def _folder_of(self, package: str) -> str | None:
        return next((folder for folder, name in self._names().items() if name == package), None)

    def named(self, text: str) -> str:
        """``PATH[extras]`` as ``NAME[extras] @ file:...``."""
        if " @ file:" in text:
            return text
        place, bracket, extras = text.partition("[")
        path, folder = Path(place), os.path.relpath(place, self.top)
        if release := release_of(path.name):
            name = release[0]
        elif folder == self.folder:
            name = self.plan.package
        elif self.is_inside(path) and self._has_project(self.tree, folder):
            part = Repository.open("project", self.store.place_of(folder))
            name = self._names().get(folder) or read_metadata(part, self.commit).name
        else:
            return read_user_requirements(Options(with_=[text])).requirements[0]
        return f"{name}{bracket}{extras} @ {path.as_uri()}"

    def _has_project(self, tree: trees.Tree, folder: str) -> bool:
        return any(posixpath.normpath(f"{folder}/{name}") in tree for name in projects.PACKAGING_FILES)

    def placed(self, text: str) -> str | None:
        """A requirement, with a path into the repository made this commit's. None if the change adds that path."""
        line = parse_requirement(text)
        path = local_path((line.url or "").partition("#")[0])
        if path is None or not self.is_inside(path):
            return text
        name, inner = name_of(line), os.path.relpath(path, self.top)
        if inner in self.tree:
            wheel = trees.extract(self.store, {path.name: self.tree[inner]}) / path.name
            text = f"{with_extras(line)} @ {wheel.as_uri()}"
            self.wishes.say([text])
            return text
        if folder := inner if self._has_project(self.tree, inner) else self._folder_of(name):
            self._add_part(name, folder)
            return with_extras(line)
        return None if inner in self.newest or self._has_project(self.newest, inner) else text  # git ignores it.

    def _add_part(self, name: str, folder: str) -> None:
        if name != self.plan.package:
            repo, lacking = self.store.place_of(folder), trees.lacking(self.store, self.commit)
            part = Source(package=name, repo=repo, commit=self.commit, part_of=self.plan.package, lacking=lacking)
            self.parts[name] = part
            self.wishes.says[name].add(name)

    def read(self, asked: list[str]) -> None:
        """The package, and in turn each local project that it, another of them or the repro asks for."""
        self._read_sources(".")  # A workspace's sources hold for its members.
        waiting, seen = list(applying([self.plan.package, *asked])), set()
        own = read_metadata(self.repository, self.commit)
        if own.only_scripts and not own.requires:  # the root of a workspace, which stands for its members
            waiting += applying(self.wishes.on_hand)
        while waiting:
            line = waiting.pop(0)
            name = name_of(line)
            if (name, *sorted(line.extras)) in seen:
                continue
            seen.add((name, *sorted(line.extras)))
            by_name = self._folder_of(name)
            if line.url and not re.match(r"(?!file)[\w+]+://", line.url) and by_name:  # such as {root:uri}/sub
                self._add_part(name, by_name)
            elif name in self.wishes.on_hand and name not in (self.plan.package, *self.parts):
                placed = self.placed(f"{with_extras(line)} @ {Requirement(self.wishes.on_hand[name]).url}")
                self.wishes.install += filter(None, [placed])
            elif by_name and not (name in self.parts or self._has_version(line) or SAMPLES.search(by_name)):
                self._add_part(name, by_name)  # An index's copy would hide what the change does to it.
            if name == self.plan.package or name in self.parts:
                self.wishes.install.append(with_extras(line))
                waiting += self._read_project(line)

    def _has_version(self, line: Requirement) -> bool:
        """Whether a file or the user names one release or URL for it."""
        name, given = name_of(line), pinned_names(self.user.requirements)
        return bool(line.url or exact_version(line)) or name in (*self.wishes.locked, *given, *self.user.revisions)

    def _read_project(self, line: Requirement) -> list[Requirement]:
        """Its requirements, with those of the extras that ``line`` asks for."""
        part = self.parts.get(name_of(line))
        metadata = read_metadata(Repository.open(part.package, part.repo) if part else self.repository, self.commit)
        extras = set(map(canonicalize_name, line.extras))
        chosen = [
            each for extra, lines in metadata.extras.items() if canonicalize_name(extra) in extras for each in lines
        ]
        self.wishes.say([*metadata.requires, *chosen])
        self._read_sources(metadata.folder)
        for extra, lines in metadata.extras.items():
            self.wishes.offer_lines(metadata.name, extra, lines)
        self.wishes.offer_lines(metadata.name, "", [f"python{metadata.requires_python or ''}"])
        return list(applying([*metadata.requires, *chosen]))

    def _read_sources(self, folder: str) -> None:
        """Take in where a folder's pyproject.toml has uv get packages from."""
        file = posixpath.normpath(f"{folder}/pyproject.toml")
        uv = _table(self._toml(file), "tool", "uv") | self._toml(posixpath.normpath(f"{folder}/uv.toml"))
        for key, source in _table(uv, "sources").items():
            name = canonicalize_name(key)
            source = source[0] if isinstance(source, list) and source else source
            if not isinstance(source, dict):
                raise InputError(f"{short(self.commit)}:{file}: the source of {key} is not a table")
            if source.get("workspace") and (member := self._folder_of(name)):
                self.wishes.on_hand[name] = f"{name} @ {(self.top / member).as_uri()}"
            elif "path" in source:
                path = Path(os.path.normpath(self.top / folder / source["path"]))
                if not (self.is_inside(path) or is_project(path) or path.is_file()):
                    raise InputError(f"{short(self.commit)}:{file} takes {key} from {path}, where there is no project")
                self.wishes.on_hand[name] = f"{name} @ {path.as_uri()}"
            elif url := _url(source):
                self.wishes.locked.setdefault(name, url)
                self.wishes.say([pin(name, url)])
        for line in applying(uv.get("constraint-dependencies", [])):
            self.wishes.say([str(line)])
            self.wishes.constraints.append(str(line))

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
