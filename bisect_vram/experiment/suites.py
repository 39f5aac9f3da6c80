"""What a pytest suite needs besides its imports: its project, that project's test requirements, and plug-ins."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

from msgspec.structs import replace
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from ..envs.commits.metadata import read_metadata
from ..envs.folders import working_tree
from ..envs.per_commit.wishes import applying
from ..envs.request import name_of
from ..results.result import Note
from ..support.errors import InputError, Unresolvable
from ..support.progress import Progress
from ..support.text import read_text, some
from ..support.toml import parse_toml
from ..versions.git import Repository
from ..versions.git.store import ask_in
from ..versions.packages import is_project
from ..workloads.script_imports import Needs, infer, parse
from ..workloads.workload import Workload

_GROUPS = ("test", "tests", "testing", "dev")  # The first that the project has is taken.
_SETTINGS_FILES = ("pytest.ini", "pytest.toml", "pyproject.toml", "tox.ini", "setup.cfg")
_SECTION = re.compile(r"(?ms)^\[(?:tool[.:])?pytest(?:\.ini_options)?\]$(.*?)(?=^\[[a-z][\w.:-]*\]$|\Z)")
#: What shows, in pytest's settings or arguments, that a plug-in is needed.
_PLUGINS = {
    "pytest-cov": r"--cov\b",
    "pytest-xdist": r"(?<![\w-])-n[ =\"',]*(\d|auto|logical)|--numprocesses|--dist\b",
    "pytest-timeout": r"--timeout\b|^timeout\s*=",
    "pytest-rerunfailures": r"--reruns\b",
    "pytest-asyncio": r"asyncio[_-]mode",
    "pytest-env": r"^env\s*=",
}


def with_project(workload: Workload) -> Workload:
    start = Path(workload.data_folders[0])
    nearest = [folder for folder in Path(workload.folder, "x").parents if folder.is_relative_to(start)]
    top = next((folder for folder in (*nearest, start) if is_project(folder)), start)
    lines, own = [*_plugins(workload, top)], ""
    if is_project(top):
        with suppress(InputError, Unresolvable):  # Its files may only hold the settings of tools.
            project = working_tree(top, None, Progress())
            metadata = read_metadata(Repository.open(project.package, project.repo), project.label, check_name=False)
            own = project.package
            if metadata.requires:
                roots = metadata.import_roots.values() or ["src", own.replace("-", "_")]
                workload = _without_guesses_from([top / path for path in roots], workload)
            lines += _used(_test_requirements(own, _groups(top) | metadata.extras), workload)
            lines += [f"{own} @ {top.as_uri()}"] * bool(metadata.import_roots or metadata.needs_build)
    met = {name_of(Requirement(line)) for line in lines}
    unmet = [name for name in workload.unmet if name not in met]
    notes = [note for note in workload.notes if note.kind != "not-installed"]
    if lacking := [name for name in unmet if name[0].isalpha()]:
        message = f"The tests may import {some(lacking)}, which only --with or -r installs."
        notes.append(Note("not-installed", message))
    if others := sorted(met - {own}):
        notes.append(
            Note("inferred", f"From the project's test requirements and pytest's settings: {', '.join(others)}.")
        )
    # A checkout's tests were written for the packages of its day.
    committed = ask_in(top, "log", "-1", "--format=%ct") if own else ""
    day = datetime.fromtimestamp(int(committed), timezone.utc).date().isoformat() if committed else None
    return replace(workload, as_of=day, of_project=lines, unmet=unmet, notes=notes)


def _without_guesses_from(package: list[Path], workload: Workload) -> Workload:
    """A library states what it needs. Its source also imports every optional package that it can use."""
    needs = Needs(found={"pytest": ""})
    for file in workload.scripts:
        with suppress(OSError, SyntaxError, ValueError):
            needs.add(infer(parse(file.read_bytes()), file.parent, [Path(workload.data_folders[0])], closed=package))
    needless = {*workload.guessed} - needs.found.keys()
    wanted = {*needs.on_request, *map(canonicalize_name, needs.unknown)}
    return replace(
        workload,
        requirements=[line for line in workload.requirements if line not in needless],
        guessed=[name for name in workload.guessed if name not in needless],
        unmet=[name for name in workload.unmet if name in wanted],
        notes=[note for note in workload.notes if note.kind != "inferred" or not needless],
    )


def _used(lines: list[str], workload: Workload) -> list[str]:
    """The plug-ins, and what these tests import or name. A whole group has linters, and packages that may not build."""
    text = " ".join(path.read_text(errors="replace") for path in workload.scripts if path.is_file())
    named = {*workload.guessed, *workload.unmet, *(word.lower().replace("_", "-") for word in re.findall(r"\w+", text))}
    return [line for line in lines if (name := name_of(Requirement(line))) in named or name.startswith("pytest")]


def _plugins(workload: Workload, top: Path) -> Iterator[str]:
    files = [top / name for name in _SETTINGS_FILES if (top / name).is_file()]
    sections = [section for file in files for section in _SECTION.findall(read_text(file).replace("\r\n", "\n"))]
    text = re.sub(r"(?m)^\s*#.*", "", "\n".join([*sections, " ".join([workload.command or "", *workload.user_args])]))
    yield from (name for name, sign in _PLUGINS.items() if re.search(sign, text, re.MULTILINE))
    for required in re.findall(r"(?ms)^required_plugins\s*=(.*?)(?=^\w|\Z)", text):
        yield from re.findall(r"pytest-[\w-]+", required)


def _groups(top: Path) -> dict[str, list[Any]]:
    with suppress(InputError, ValueError):
        return dict(parse_toml(read_text(top / "pyproject.toml")).get("dependency-groups", {}))
    return {}


def _test_requirements(own: str, groups: Mapping[str, list[Any]]) -> list[str]:
    """A group may include another, by ``include-group`` or as an extra of the project itself."""
    groups = {canonicalize_name(name): lines for name, lines in groups.items()}
    wanted, lines = [name for name in _GROUPS if name in groups][:1], []
    for name in wanted:
        entries = groups.get(canonicalize_name(name), [])
        included = [entry.get("include-group", "") for entry in entries if isinstance(entry, dict)]
        for line in applying(entries):
            included += line.extras if name_of(line) == own else ()
            lines += [str(line)] * (name_of(line) != own)
        wanted += [each for each in included if each not in wanted]
    return lines
