"""Reads ``repro.toml``, which docs/repros.md describes. Every mistake is named with its place."""

from __future__ import annotations

import datetime
import os
import re
import sys
from collections.abc import Iterable
from pathlib import Path, PurePosixPath
from typing import Annotated, Any, Literal, NoReturn, TypeVar, get_args, get_origin, get_type_hints

import msgspec
from msgspec import Meta, Struct, field
from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import InvalidName, canonicalize_name

from ..support.errors import InputError
from ..support.text import decode, read_bytes, suggest
from .fixtures.recipes import KINDS
from .workload import BUILT_IN_PLACES, PLACE, Fixture, Upstream, Workload

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

FILE_NAME = "repro.toml"
_MOST_BYTES = 2**20
_NAME = re.compile(r"[A-Za-z_][\w-]*", re.ASCII)
_VARIANT = re.compile(r"\w[\w.-]*", re.ASCII)
_METRIC = re.compile(r"peak|reserved|residual|uncollected|growth|process|(allocated|reserved|cached)@.+")

T = TypeVar("T")
Table = dict[str, Any]
_Word = str | int | float


class _Upstream(Struct):
    package: str
    paths: list[str] = []


class _Settings(Struct):
    """The keys that the top of the file and a variant share."""

    description: str = ""
    script: str = ""
    upstream: dict[str, Any] | None = None
    args: list[_Word] = []
    env: dict[str, _Word] = {}
    launcher: Literal["python", "accelerate", "torchrun"] = "python"
    launcher_args: list[_Word] = []
    processes: Annotated[int, Meta(ge=1, le=64)] = 1
    devices: Annotated[int, Meta(ge=1, le=64)] = 1
    stop_after_steps: Annotated[int, Meta(ge=0)] = 0
    requirements: list[str] = []
    requires_python: str | None = None
    as_of: datetime.date | None = None
    packages: list[str] = []
    metrics: Annotated[list[str], Meta(min_length=1)] = field(default_factory=lambda: ["peak", "residual"])
    fixtures: dict[str, dict[str, Any]] = {}


class _Top(_Settings):
    variants: dict[str, Any] = {}


class _Variant(_Settings):
    extends: str = ""
    extra_args: list[_Word] = []
    extra_requirements: list[str] = []


def read(folder: Path) -> dict[str, Workload]:
    """The repro under ``""``, and each of its variants under its name."""
    return _Reader(folder).read()


class _Reader:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._file = folder / FILE_NAME

    def read(self) -> dict[str, Workload]:
        top = self._table(self._parse(), _Top, "")
        variants = top.pop("variants", {})
        for name, table in variants.items():
            if not _VARIANT.fullmatch(name):
                self._refuse("variants", f"{name!r} is not a name of letters, digits, '.', '_' and '-'")
            variants[name] = self._table(table, _Variant, f"variants.{name}.")
        return {name: self._workload(name, self._merge(top, variants, name)) for name in ["", *variants]}

    def _refuse(self, place: str, problem: str, hint: str = "") -> NoReturn:
        raise InputError(f"{self._file}: {place + ': ' if place else ''}{problem}", hint)

    def _parse(self) -> Table:
        content = decode(read_bytes(self._file, _MOST_BYTES), self._file)
        try:
            return tomllib.loads(content)
        except (ValueError, RecursionError) as error:
            self._refuse("", f"not valid TOML: {error}")

    def _table(self, table: object, kind: type[Struct], prefix: str) -> Table:
        """The keys that ``table`` sets, each checked against the field of ``kind``."""
        if not isinstance(table, dict):
            self._refuse(prefix.rstrip("."), "expected a table")
        types = get_type_hints(kind, include_extras=True)
        for key in table.keys() - types.keys():
            misplaced = prefix and key in _Top.__struct_fields__ and kind is not _Variant
            hint = f"Move {key} above the first [table]." if misplaced else suggest(key, types, "keys here")
            self._refuse(prefix + key, "unknown key", hint)
        return {key: self._convert(value, types[key], prefix + key) for key, value in table.items()}

    def _convert(self, value: object, kind: type[T], place: str) -> T:
        try:
            return msgspec.convert(value, kind)
        except msgspec.ValidationError as error:
            problem, _, inner = str(error).partition(" - at `$")
            hint = suggest(str(value).lower(), get_args(kind), "choices") if get_origin(kind) is Literal else ""
            self._refuse(place + inner.rstrip("`").replace("[...]", ""), problem[0].lower() + problem[1:], hint)

    def _merge(self, top: Table, variants: dict[str, Table], name: str) -> _Settings:
        chain: list[str] = []
        while name:
            if name in chain:
                self._refuse(f"variants.{chain[-1]}.extends", f"goes in a circle: {' -> '.join([*chain, name])}")
            if name not in variants:
                hint = suggest(name, variants, "variants")
                self._refuse(f"variants.{chain[-1]}.extends", f"no variant is named {name!r}", hint)
            chain.append(name)
            name = variants[name].get("extends", "")
        merged = dict(top)
        for table in (variants[link] for link in reversed(chain)):
            for key, value in table.items():
                if key in ("env", "fixtures"):
                    merged[key] = merged.get(key, {}) | value
                elif key in _Settings.__struct_fields__:
                    merged[key] = value
            for key in ("args", "requirements"):
                merged[key] = merged.get(key, []) + table.get(f"extra_{key}", [])
        if chain and "packages" not in variants[chain[0]]:
            merged["packages"] = []
        return _Settings(**merged)

    def _workload(self, variant: str, settings: _Settings) -> Workload:
        prefix = f"variants.{variant}." if variant else ""
        fixtures = {name: self._fixture(name, table, prefix) for name, table in settings.fixtures.items()}
        upstream = self._upstream(settings, prefix)
        self._check_requirements(settings, prefix)
        for metric in settings.metrics:
            if not _METRIC.fullmatch(metric):
                hint = "Use peak, reserved, residual, uncollected, growth, process or allocated|reserved|cached@MARK."
                self._refuse(prefix + "metrics", f"unknown metric {metric!r}", hint)
        if settings.launcher == "python" and (settings.processes > 1 or settings.launcher_args):
            key = "processes" if settings.processes > 1 else "launcher_args"
            self._refuse(prefix + key, "needs a launcher", 'Set launcher to "accelerate" or "torchrun".')
        for name in settings.env:
            if not name or "=" in name or "\0" in name:
                self._refuse(prefix + "env", f"{name!r} cannot be the name of a variable")

        def word(value: _Word, key: str) -> str:
            return self._word(str(value), fixtures, prefix + key)

        return Workload(
            name=self._folder.name + (f":{variant}" if variant else ""),
            description=settings.description,
            folder=str(self._folder),
            script=settings.script if upstream else self._own_script(settings.script, prefix),
            upstream=upstream,
            args=[word(value, "args") for value in settings.args],
            env={name: word(value, f"env.{name}") for name, value in settings.env.items()},
            launcher=settings.launcher,
            launcher_args=[word(value, "launcher_args") for value in settings.launcher_args],
            processes=settings.processes,
            devices=settings.devices,
            stop_after_steps=settings.stop_after_steps or None,
            requirements=settings.requirements,
            requires_python=settings.requires_python,
            as_of=settings.as_of.isoformat() if settings.as_of else None,
            packages=[self._package(name, prefix + "packages") for name in settings.packages],
            fixtures=fixtures,
            metrics=list(dict.fromkeys(settings.metrics)),
        )

    def _word(self, text: str, fixtures: Iterable[str], place: str) -> str:
        if "\0" in text:
            self._refuse(place, f"{text!r} holds a NUL character")
        known = [*fixtures, *BUILT_IN_PLACES]
        for match in PLACE.finditer(text):
            if (name := match["name"]) and name not in known:
                hint = f"{suggest(name, known, 'names here')} Write {{{match[0]}}} to pass the braces on."
                self._refuse(place, f"{match[0]} is not a fixture", hint)
        return text

    def _own_script(self, script: str, prefix: str) -> str:
        if not script:
            self._refuse(prefix + "script", "missing", 'Name the file to run, as in script = "train.py".')
        if not os.path.isfile(self._folder / script):
            self._refuse(prefix + "script", f"there is no file {script!r} in {self._folder}")
        return str(self._folder / script)

    def _upstream(self, settings: _Settings, prefix: str) -> Upstream | None:
        if settings.upstream is None:
            return None
        table = self._table(settings.upstream, _Upstream, prefix + "upstream.")
        upstream = self._convert(table, _Upstream, prefix + "upstream")
        for key, path in [("script", settings.script), *(("upstream.paths", path) for path in upstream.paths)]:
            if not path or path[0] in "/-:" or "\0" in path or ".." in PurePosixPath(path).parts:
                self._refuse(prefix + key, f"{path!r} is not a path inside the repository")
        script, paths = PurePosixPath(settings.script), [PurePosixPath(path) for path in upstream.paths]
        if not any(script.is_relative_to(path) for path in paths):
            paths.insert(0, script)
        package = self._package(upstream.package, prefix + "upstream.package")
        return Upstream(package=package, paths=[str(path) for path in paths])

    def _package(self, name: str, place: str) -> str:
        try:
            return canonicalize_name(name, validate=True)
        except InvalidName:
            self._refuse(place, f"{name!r} is not a package name")

    def _check_requirements(self, settings: _Settings, prefix: str) -> None:
        for text in settings.requirements:
            try:
                Requirement(text)
            except InvalidRequirement as error:
                self._refuse(prefix + "requirements", f"{text!r} is not a requirement: {str(error).splitlines()[0]}")
        try:
            SpecifierSet(settings.requires_python or "")
        except InvalidSpecifier:
            self._refuse(prefix + "requires_python", f"{settings.requires_python!r} is not a range such as '>=3.10'")

    def _fixture(self, name: str, table: Table, prefix: str) -> Fixture:
        place = f"{prefix}fixtures.{name}"
        if not _NAME.fullmatch(name) or name in (*BUILT_IN_PLACES, "hub"):
            self._refuse(place, "cannot be a fixture's name", "Use letters, digits and '_'; not repro, scratch or hub.")
        options = dict(table)
        kind = str(options.pop("kind", ""))
        if kind not in KINDS:
            self._refuse(
                f"{place}.kind", f"unknown kind {kind!r}" if kind else "missing", suggest(kind, KINDS, "kinds")
            )
        self._convert(self._table(options, KINDS[kind], f"{place}."), KINDS[kind], place)
        return Fixture(kind=kind, options=options)
