"""``[tool.bisect-vram]`` in a checkout's pyproject.toml: what ``compare`` takes when the command line does not say."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from ...results.metrics import check_metric
from ...results.options import Options
from ...results.result import Threshold
from ...support.errors import InputError
from ...support.toml import TomlTable, parse_toml
from ...versions.git import Repository, trees
from ...versions.packages import check_requirement
from ...workloads.workload import COMMAND
from ..finish import package_of
from ..thresholds import read_threshold

_NAME = "bisect-vram"
_KEYS = ("repro", "repros", "command", "args", "metrics", "with", "threshold", "base")


class Settings(Struct, kw_only=True, frozen=True):
    folder: Path = Path()  # of the pyproject.toml
    place: str = ""  # of the table, for messages
    repros: list[str] = []
    args: list[str] = []
    metrics: list[str] = []
    with_: list[str] = []
    threshold: Threshold | None = None
    base: str | None = None  # the branch that changes are made against

    def applied_to(self, options: Options) -> Options:
        """The command line wins."""
        named = set(map(package_of, options.with_))
        return replace(
            options,
            with_=[*(line for line in self.with_ if package_of(line) not in named), *options.with_],
            threshold=options.threshold if options.sets("threshold") else self.threshold or options.threshold,
        )


def read_settings(top: Path) -> Settings:
    if not (top / "pyproject.toml").is_file():
        return Settings()
    tools = TomlTable.read(top / "pyproject.toml").table("tool")
    for name in tools.values:
        if name != _NAME and package_of(name.replace(" ", "-")) == _NAME:
            raise tools.mistake(name, "unknown table", f"Write [tool.{_NAME}].")
    table = tools.table(_NAME)
    table.only(_KEYS)
    commands = [COMMAND + line for line in table.each("command", _text)]
    return Settings(
        folder=top,
        place=table.place(),
        repros=[*table.each("repro", _text), *table.each("repros", _text), *commands],
        args=table.convert(list[str], "args") if "args" in table.values else [],
        metrics=table.each("metrics", lambda value: check_metric(_text(value))),
        with_=table.each("with", lambda value: check_requirement(_text(value))),
        threshold=read_threshold(table, None),
        base=table.get("base", _text),
    )


def settings_for(project: Path, top: Path) -> Settings:
    """The nearest table, from the project's folder up to the checkout's top."""
    folders = [folder for folder in (project, *project.parents) if folder.is_relative_to(top)]
    found = (read_settings(folder) for folder in folders)
    return next((each for each in found if each != Settings(folder=each.folder, place=each.place)), Settings())


def with_at(repository: Repository, commit: str, file: str) -> list[str] | None:
    """``with`` as a commit has it in ``file``. None if it has no table there, and so borrows the working tree's."""
    tree = repository.files(commit)
    with suppress(ValueError, LookupError, TypeError, AttributeError):
        lines = parse_toml(trees.text(repository.store, tree, file))["tool"][_NAME].get("with", [])
        return [check_requirement(_text(line)) for line in ([lines] if isinstance(lines, str) else lines)]
    return None


def _text(value: object) -> str:
    if not isinstance(value, str) or not value.strip():
        raise InputError(f"expected some text, not {str(value)[:60]!r}")
    return value.strip()
