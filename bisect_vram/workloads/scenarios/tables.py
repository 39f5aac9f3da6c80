"""Reads each project's ``table.toml``, and fills a template for each row. See docs/internals/survey.md."""

from __future__ import annotations

import functools
import textwrap
from collections.abc import Iterator
from pathlib import Path
from string import Template

from msgspec import Struct

from ...support.toml import TomlTable
from .. import repro_file
from ..workload import Workload

PROJECTS = ("transformers", "peft", "trl", "diffusers", "sd-scripts")
_HERE = Path(__file__).parent


class Scenario(Struct, kw_only=True, frozen=True):
    name: str
    project: str
    script: str = ""
    requirements: list[str] = []
    shared_imports: str = ""
    metrics: list[str] = []
    repro: Workload | None = None  # in place of all four, where the project's own program is run

    @property
    def description(self) -> str:
        return self.script.partition("\n")[0].strip('".')

    @property
    def file_name(self) -> str:
        return f"{self.name}.py"


class _Group(Struct, forbid_unknown_fields=True):
    templates: list[str]  # each row makes the scenario ``TEMPLATE-ROW`` of each
    columns: list[str]
    rows: dict[str, list[str | int]]  # a row may leave out its last columns, which then come from ``values``
    values: dict[str, str | int] = {}
    extra_requirements: list[str] = []


class _Table(Struct, forbid_unknown_fields=True):
    requirements: list[str]  # the same for all its scenarios, so that a release needs one environment
    shared_imports: str
    metrics: dict[str, list[str]]  # by template: what is judged besides ``peak`` and ``residual``
    groups: list[_Group]
    values: dict[str, str | int] = {}


@functools.cache
def scenarios() -> dict[str, Scenario]:
    found: dict[str, Scenario] = {}
    for scenario in (scenario for project in PROJECTS for scenario in read(_HERE / project)):
        if found.setdefault(scenario.name, scenario) is not scenario:
            raise ValueError(f"two rows make the scenario {scenario.name}")
    return found


def read(folder: Path) -> Iterator[Scenario]:
    """A folder with a ``repro.toml`` has that repro's variants for scenarios."""
    if (folder / repro_file.FILE_NAME).exists():
        variants = repro_file.read(folder).items()
        yield from (Scenario(name=name, project=folder.name, repro=repro) for name, repro in variants if name)
        return
    table = TomlTable.read(folder / "table.toml").convert(_Table)
    templates = {file.name.removesuffix(".py.in"): file.read_text(encoding="utf-8") for file in folder.glob("*.py.in")}
    for group in table.groups:
        for row, cells in group.rows.items():
            own = dict(zip(group.columns[: len(cells)], cells, strict=True))
            values = {name: str(value).strip("\n") for name, value in (table.values | group.values | own).items()}
            for template in group.templates:
                yield Scenario(
                    name=f"{template}-{row}",
                    project=folder.name,
                    script=_filled(templates[template], values | {"row": row}),
                    requirements=[*table.requirements, *group.extra_requirements],
                    shared_imports=table.shared_imports,
                    metrics=["peak", "residual", *table.metrics.get(template, [])],
                )


def _filled(text: str, values: dict[str, str]) -> str:
    """Values may name other values. One that fills a line takes that line's indent, and drops it if it is empty."""
    lines = []
    for line in text.splitlines():
        filled = line
        if "$" in line:
            indent = line[: len(line) - len(line.lstrip())]
            filled = textwrap.indent(_filled(Template(line.lstrip()).substitute(values), values), indent).rstrip("\n")
        if filled or not line:
            lines.append(filled)
    return "\n".join(lines) + "\n"
