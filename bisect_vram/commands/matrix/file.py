"""Reads a matrix file, which docs/reference/matrix.md describes."""

from __future__ import annotations

import datetime
import os
import re
from collections.abc import Collection
from functools import partial
from pathlib import Path

from msgspec import Struct

from ...results.metrics import check_metric
from ...results.result import Threshold
from ...support import shipped
from ...support.errors import InputError, placed
from ...support.text import suggest
from ...support.toml import TomlTable
from ...versions.packages import check_requirement, check_specifier, normalize
from ...workloads import scenarios, stand_ins
from ...workloads.workload import COMMAND
from ..thresholds import as_number, as_size, read_threshold

_MEASURING_KEYS = ["repros", "cards", "versions", "since", "with", "python", "as_of", "capacity", "timeout"]
_BLOCK_KEYS = [*_MEASURING_KEYS, "models", "metrics", "threshold", "budgets"]
_TOP_KEYS = [*_BLOCK_KEYS, "description", "proofs", "include", "exclude", "accept", "repos"]


class Wanted(Struct, frozen=True):
    """A word from the file, with the place to name if it turns out to be wrong."""

    text: str
    place: str


class Block(Struct, kw_only=True):
    """The top of the file, or one ``[[include]]``: each of its repros on each card and version."""

    repros: list[Wanted]
    cards: list[Wanted] = []
    versions: dict[str, list[Wanted]] = {}
    since: dict[str, Wanted] = {}  # by axis: what its newest version is compared with while it has no baseline
    with_: list[str] = []
    models: dict[str, str] = {}
    python: str | None = None
    as_of: datetime.date | None = None
    capacity: int | None = None
    timeout: float | None = None
    metrics: list[str] = []
    threshold: Threshold | None = None
    budgets: dict[str, int] = {}


class Exclude(Struct, kw_only=True):
    place: str
    repro: str | None = None
    card: str | None = None
    versions: dict[str, list[str]] = {}


class Accept(Struct, kw_only=True):
    package: str
    version: str
    reason: str
    repro: str | None = None
    metric: str | None = None
    up_to: int | None = None


class Spec(Struct, kw_only=True):
    name: str
    folder: Path | None = None  # where its commands start
    description: str = ""
    proofs: int | None = None  # how many of a night's findings get one, the largest first
    blocks: list[Block]
    excludes: list[Exclude] = []
    accepts: list[Accept] = []
    repos: dict[str, str] = {}


def read(reference: str) -> Spec:
    """``reference`` is a shipped matrix's name, or a path."""
    path = _find(reference)
    top = TomlTable.read(path)
    top.only(_TOP_KEYS)
    defaults = _block(top, Block(repros=[]), path.parent)
    blocks = [defaults] if defaults.repros else []
    if defaults.versions and not defaults.repros:
        raise top.mistake("versions", "there are no repros to run on these", 'Add repros = ["NAME"] above.')
    for table in top.tables("include"):
        table.only(_BLOCK_KEYS)
        blocks.append(_block(table, defaults, path.parent))
        if not blocks[-1].repros:
            raise table.mistake("repros", "missing")
    if not blocks:
        raise top.mistake("repros", "missing", 'A matrix begins like this: repros = ["tiny-lora"]')
    repos = top.table("repos")
    return Spec(
        folder=path.absolute().parent,
        name=path.stem,
        description="" if top.values.get("description", "") == "" else top.need("description", _text),
        proofs=top.get("proofs", _count),
        blocks=blocks,
        excludes=[_exclude(table, blocks, path.parent) for table in top.tables("exclude")],
        accepts=[_accept(table) for table in top.tables("accept")],
        repos={_package(repos, key): _repo_place(repos.need(key, _text), path.parent) for key in repos.values},
    )


def _find(reference: str) -> Path:
    known = {path.stem: path for path in shipped.folder("matrices").glob("*.toml")}
    if reference in known:
        return known[reference]
    if re.fullmatch(r"[\w-]*", reference) and not os.path.exists(reference):
        raise InputError(f"{reference!r} is not a shipped matrix or a file", suggest(reference, known, "matrices"))
    return Path(os.path.expanduser(reference))


def _block(table: TomlTable, defaults: Block, folder: Path) -> Block:
    """Everything but ``versions`` and ``since`` falls back on ``defaults``."""
    versions, budgets = table.table("versions"), table.table("budgets")
    for key in ("repros", "cards", "metrics"):
        if table.values.get(key) == []:
            raise table.mistake(key, "the list is empty")
    repros = [Wanted(_repro(text, folder), table.place("repros")) for text in table.each("repros", _repro_or_command)]
    cards = [Wanted(text.lower(), table.place("cards")) for text in table.each("cards", _text)]
    limits = {}
    for metric in budgets.values:
        with placed(budgets.place(metric)):
            limits[_metric(metric)] = as_size(budgets.values[metric])
    table_of_models = table.table("models")
    models = {name: table_of_models.need(name, partial(_source, name, folder)) for name in table_of_models.values}
    axes = {package: [Wanted(text, place) for text in texts] for package, texts, place in _axes(versions)}
    return Block(
        repros=list(dict.fromkeys(repros)) or defaults.repros,
        cards=list(dict.fromkeys(cards)) or defaults.cards,
        versions=axes,
        since=_since(table.table("since"), axes),
        with_=table.each("with", _requirement) if "with" in table.values else defaults.with_,
        models=defaults.models | models,
        python=table.get("python", _python) or defaults.python,
        as_of=table.get("as_of", _date) or defaults.as_of,
        capacity=table.get("capacity", as_size) or defaults.capacity,
        timeout=table.get("timeout", as_number) or defaults.timeout,
        metrics=table.each("metrics", _metric) or defaults.metrics,
        threshold=read_threshold(table, defaults.threshold),
        budgets=defaults.budgets | limits,
    )


def _axes(table: TomlTable) -> list[tuple[str, list[str], str]]:
    axes: dict[str, tuple[str, list[str], str]] = {}
    for key in table.values:
        if key in _TOP_KEYS:
            raise table.mistake(key, "this is a setting, not a package", "Move it above [versions].")
        package, texts = _package(table, key), table.each(key, _version)
        if package in axes or not texts:
            raise table.mistake(key, "named twice" if texts else "the list is empty")
        axes[package] = package, texts, table.place(key)
    return list(axes.values())


def _since(table: TomlTable, axes: Collection[str]) -> dict[str, Wanted]:
    since = {_package(table, key): Wanted(table.need(key, _version), table.place(key)) for key in table.values}
    for package, word in since.items():
        if package not in axes:
            raise InputError(f"{word.place}: no axis is named {package}", suggest(package, axes, "axes"))
    return since


def _exclude(table: TomlTable, blocks: list[Block], folder: Path) -> Exclude:
    table.only(["repro", "card", "versions"])
    packages = {package for block in blocks for package in block.versions}
    versions = {}
    for package, texts, place in _axes(table.table("versions")):
        if package not in packages:
            raise InputError(f"{place}: no axis is named {package}", suggest(package, packages, "axes"))
        versions[package] = texts
    repro, card = table.get("repro", _repro_or_command), table.get("card", _text)
    if not (repro or card or versions):
        raise InputError(f"{table.place()}: it is empty, so it would exclude everything")
    if repro:
        repro = _repro(repro, folder)
        names = {name for block in blocks for one in block.repros for name in (one.text, one.text.partition(":")[0])}
        if "survey" in names and scenarios.is_named_by(repro):
            with placed(table.place("repro")):
                scenarios.matching(repro)
        elif repro not in names:
            raise table.mistake("repro", f"{repro!r} is not in this matrix", suggest(repro, names, "repros"))
    return Exclude(place=table.place(), repro=repro, card=card and card.lower(), versions=versions)


def _accept(table: TomlTable) -> Accept:
    table.only(["package", "version", "reason", "repro", "metric", "up_to"])
    return Accept(
        package=table.need("package", lambda value: normalize(_text(value))),
        version=table.need("version", _version),
        reason=table.need("reason", _text),
        repro=table.get("repro", _text),
        metric=table.get("metric", _metric),
        up_to=table.get("up_to", as_size),
    )


def _package(table: TomlTable, key: str) -> str:
    with placed(table.place(key)):
        return normalize(key)


def _repro_or_command(value: object) -> str:
    is_command = isinstance(value, dict) and value.keys() == {"command"}
    return COMMAND + _text(value["command"]) if isinstance(value, dict) and is_command else _text(value)


def _repro(text: str, folder: Path) -> str:
    """A path is taken from the matrix file's folder. A canonical name wins over a folder of that name."""
    name = text.partition(":")[0]
    if text.startswith(COMMAND) or scenarios.is_named_by(text):
        return text
    if re.fullmatch(r"[\w-]+", name) and (shipped.folder("repros") / name).is_dir():
        return text
    if "/" in name or name.endswith((".py", ".ipynb")) or os.path.exists(folder / name):
        return os.path.abspath(folder / os.path.expanduser(text))
    return text


def _source(name: str, folder: Path, value: object) -> str:
    return stand_ins.model(name, _text(value), folder).source


def _repo_place(repo: str, folder: Path) -> str:
    return repo if ":" in repo else os.path.abspath(folder / os.path.expanduser(repo))


def _text(value: object) -> str:
    if not isinstance(value, str) or not value.strip() or "\0" in value:
        raise InputError(f"expected text in quotes, not {str(value)[:60]!r}")
    return value.strip()


def _count(value: object) -> int:
    if type(value) is not int or value < 0:
        raise InputError(f"expected a whole number, not {str(value)[:60]!r}")
    return value


def _version(value: object) -> str:
    if isinstance(value, int | float):
        raise InputError("a version must be in quotes", "Without them, TOML reads 0.20 as the number 0.2.")
    text = _text(value)
    return check_specifier(text, ">=4.45,<4.47") if text[0] in "<>=!~" else text


def _python(value: object) -> str:
    if not re.fullmatch(r"3\.\d+(\.\d+)?", text := _version(value)):
        raise InputError(f"{text[:60]!r} is not a Python version such as '3.11'")
    return text


def _requirement(value: object) -> str:
    return check_requirement(_text(value))


def _metric(value: object) -> str:
    return check_metric(_text(value))


def _date(value: object) -> datetime.date:
    if value == "today":
        return datetime.datetime.now(datetime.timezone.utc).date()
    try:
        return datetime.date.fromisoformat(str(value)[:10])
    except ValueError:
        raise InputError(f"{str(value)[:60]!r} is not a date", 'Write 2024-11-04 or "today".') from None
