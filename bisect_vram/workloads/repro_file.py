"""Reads ``repro.toml``, which docs/reference/scripts.md describes. Every mistake is named with its place."""

from __future__ import annotations

import datetime
import os
import re
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Annotated, Any, Literal, get_type_hints

from msgspec import Meta, Struct, field
from msgspec.structs import replace

from ..results.metrics import DEFAULT, check_metric
from ..support.errors import InputError
from ..support.text import suggest
from ..support.toml import TomlTable
from ..versions.packages import check_requirement, check_specifier, normalize
from . import launchers, stand_ins
from .fixtures.recipes import KINDS
from .workload import BUILT_IN_PLACES, PLACE, Fixture, Upstream, Workload, fill

FILE_NAME = "repro.toml"
_NAME = re.compile(r"[A-Za-z_][\w-]*", re.ASCII)
_VARIANT = re.compile(r"\w[\w.-]*", re.ASCII)

_Word = str | int | float


class _Upstream(Struct):
    package: str
    paths: list[str] = []


class _Settings(Struct):
    """The keys that the top of the file and a variant share."""

    description: str = ""
    script: str = ""
    command: str = ""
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
    metrics: Annotated[list[str], Meta(min_length=1)] = field(default_factory=lambda: list(DEFAULT))
    fixtures: dict[str, dict[str, Any]] = {}
    models: dict[str, str] = {}
    data: dict[str, str] = {}


class _Top(_Settings):
    variants: dict[str, Any] = {}


class _Variant(_Settings):
    extends: str = ""
    extra_args: list[_Word] = []
    extra_requirements: list[str] = []


def read(folder: Path) -> dict[str, Workload]:
    """The repro under ``""``, and each of its variants under its name."""
    file = TomlTable.read(folder / FILE_NAME)
    top, tables = _checked(file, _Top), file.table("variants")
    top.pop("variants", None)
    for name in tables.values:
        if not _VARIANT.fullmatch(name):
            raise file.mistake("variants", f"{name!r} is not a name of letters, digits, '.', '_' and '-'")
    variants = {name: _checked(tables.table(name), _Variant) for name in tables.values}
    workloads = {"": _workload(folder, folder.name, file.replaced(top))}
    for name in variants:
        merged = _merge(top, [variants[each] for each in _inheritance(tables, name)])
        workloads[name] = _workload(folder, f"{folder.name}:{name}", tables.table(name).replaced(merged))
    return workloads


def _checked(table: TomlTable, kind: type[Struct]) -> dict[str, Any]:
    """The keys that ``table`` sets, each converted to the type of that field of ``kind``."""
    types = get_type_hints(kind, include_extras=True)
    for key in table.values:
        if key not in types and key in _Top.__struct_fields__ and kind is not _Variant:
            raise table.mistake(key, "unknown key", f"Move {key} above the first [table].")
    table.only(types)
    return {key: table.convert(types[key], key) for key in table.values}


def _inheritance(variants: TomlTable, name: str) -> list[str]:
    """The variants that ``name`` extends, the most distant first, and then ``name`` itself."""
    chain = [name]
    while parent := (table := variants.table(chain[-1])).values.get("extends"):
        if parent in chain:
            raise table.mistake("extends", f"goes in a circle: {' -> '.join([*chain, parent])}")
        if parent not in variants.values:
            hint = suggest(parent, variants.values, "variants")
            raise table.mistake("extends", f"no variant is named {parent!r}", hint)
        chain.append(parent)
    return chain[::-1]


def _merge(top: dict[str, Any], variants: list[dict[str, Any]]) -> dict[str, Any]:
    merged = dict(top)
    for variant in variants:
        for key in variant.keys() & _Settings.__struct_fields__:
            is_table = key in ("env", "fixtures", "models", "data")
            merged[key] = merged.get(key, {}) | variant[key] if is_table else variant[key]
        for key in ("args", "requirements"):
            merged[key] = merged.get(key, []) + variant.get(f"extra_{key}", [])
    return merged | {"packages": variants[-1].get("packages", [])}  # Only one repro is a package's default.


def _workload(folder: Path, name: str, table: TomlTable) -> Workload:
    settings, env = _Settings(**table.values), table.table("env")
    fixtures = {key: _fixture(table.table("fixtures"), key) for key in settings.fixtures}
    if settings.launcher == "python" and (settings.processes > 1 or settings.launcher_args):
        key = "processes" if settings.processes > 1 else "launcher_args"
        raise table.mistake(key, "needs a launcher", 'Set launcher to "accelerate" or "torchrun".')
    for key in settings.env:
        if not key or "=" in key or "\0" in key:
            raise table.mistake("env", f"{key!r} cannot be the name of a variable")
    upstream = None if settings.upstream is None else _upstream(table, settings.script)
    if settings.command and (settings.script or upstream or settings.launcher != "python"):
        raise table.mistake("command", "takes the place of script, launcher and [upstream]")
    if not (settings.script or settings.command):
        raise table.mistake("script", "missing", 'Name the file to run, as in script = "train.py".')
    if settings.script and not upstream and not os.path.isfile(folder / settings.script):
        raise table.mistake("script", f"there is no file {settings.script!r} in {folder}")

    def word(value: _Word) -> str:
        return _check_placeholders(str(value), [*fixtures, *BUILT_IN_PLACES])

    models, data = table.table("models"), table.table("data")
    substitutes = {key: models.need(key, partial(stand_ins.model, key, folder=folder)) for key in models.values}
    workload = Workload(
        name=name,
        description=settings.description,
        folder=str(folder),
        script=settings.script if upstream else str(folder / settings.script),
        upstream=upstream,
        args=table.each("args", word),
        env={key: env.need(key, word) for key in env.values},
        launcher=settings.launcher,
        launcher_args=table.each("launcher_args", word),
        processes=settings.processes,
        devices=settings.devices,
        stop_after_steps=settings.stop_after_steps or None,
        requirements=table.each("requirements", check_requirement),
        requires_python=table.get("requires_python", check_specifier),
        as_of=settings.as_of.isoformat() if settings.as_of else None,
        packages=table.each("packages", normalize),
        fixtures=fixtures,
        stand_ins=substitutes | {key: data.need(key, partial(stand_ins.text, key)) for key in data.values},
        metrics=list(dict.fromkeys(table.each("metrics", check_metric) or settings.metrics)),
    )
    if settings.command:
        return _with_command(workload, settings.command)
    given = [fill(word, {"repro": str(folder)}) for word in workload.launcher_args]
    config = {} if "processes" in table.values else launchers.config_named(given)
    flags = {name: value for name, value in launchers.flags(given).items() if name != "gpu_ids"}
    return replace(workload, processes=launchers.processes(flags, config) or workload.processes)


def _with_command(workload: Workload, line: str) -> Workload:
    """It starts in the repro's folder. Requirements are inferred only if the file states none."""
    from .command import load_command

    read = load_command(line, workload.args, Path(workload.folder), workload.name)
    inferred = {name: getattr(read, name) for name in ("requirements", "guessed", "unmet", "notes")}
    return replace(
        workload,
        script=None,
        command=read.command,
        command_scripts=[os.path.relpath(f"{read.folder}/{name}", workload.folder) for name in read.command_scripts],
        data_folders=[workload.folder],
        processes=read.processes,
        devices=max(workload.devices, read.devices),
        **({} if workload.requirements else inferred),
    )


def _check_placeholders(text: str, known: list[str]) -> str:
    if "\0" in text:
        raise InputError(f"{text!r} holds a NUL character")
    for match in PLACE.finditer(text):
        if (name := match["name"]) and name not in known:
            hint = f"{suggest(name, known, 'names here')} Write {{{match[0]}}} to pass the braces on."
            raise InputError(f"{match[0]} is not a fixture", hint)
    return text


def _upstream(repro: TomlTable, script: str) -> Upstream:
    table = repro.table("upstream")
    _checked(table, _Upstream)
    paths = table.each("paths", _inner_path)
    if not any(PurePosixPath(script).is_relative_to(path) for path in paths):
        paths.insert(0, PurePosixPath(script))
    repro.need("script", _inner_path)
    return Upstream(package=table.need("package", normalize), paths=[str(path) for path in paths])


def _inner_path(path: str) -> PurePosixPath:
    if not path or path[0] in "/-:" or "\0" in path or ".." in PurePosixPath(path).parts:
        raise InputError(f"{path!r} is not a path inside the repository")
    return PurePosixPath(path)


def _fixture(fixtures: TomlTable, name: str) -> Fixture:
    if not _NAME.fullmatch(name) or name in (*BUILT_IN_PLACES, "hub"):
        hint = "Use letters, digits and '_'; not repro, scratch or hub."
        raise fixtures.mistake(name, "cannot be a fixture's name", hint)
    table = fixtures.table(name)
    options = dict(table.values)
    if (kind := str(options.pop("kind", ""))) not in KINDS:
        raise table.mistake("kind", f"unknown kind {kind!r}" if kind else "missing", suggest(kind, KINDS, "kinds"))
    _checked(table.replaced(options), KINDS[kind])
    table.replaced(options).convert(KINDS[kind])  # for the rules that tie one option to another
    return Fixture(kind=kind, options=options)
