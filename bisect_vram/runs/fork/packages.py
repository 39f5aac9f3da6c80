"""Which modules a fork server may import, and whether those that it has are another environment's too."""

from __future__ import annotations

import ast
import csv
import sys
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct

from ...envs.lock import Lock
from ...versions import contents
from ...workloads.script_imports import parse

if TYPE_CHECKING:
    from importlib.metadata import Distribution


class Installed(Struct, frozen=True):
    folder: Path  # site-packages
    lock: Lock | None  # None for the user's own environment


def modules_in(folder: Path, names: Collection[str], *, namespaces: bool = True) -> set[str]:
    """Those of the top-level modules that the folder has. A folder without ``__init__.py`` is a namespace."""
    return {
        name
        for path in folder.glob("*")
        if (name := path.name.partition(".")[0]) in names
        if path.suffix in (".py", ".so") or (path.is_dir() if namespaces else (path / "__init__.py").exists())
    }


def leading_imports(script: Path, own_folder: Path) -> str:
    """The statements that it begins with, up to one that imports a module of the user's. torch must be among them."""
    statements, modules = [], set[str]()
    with suppress(OSError, SyntaxError, ValueError):
        tree = parse(script.read_bytes())
        for node in tree.body[ast.get_docstring(tree) is not None :]:
            if not isinstance(node, ast.Import | ast.ImportFrom) or (isinstance(node, ast.ImportFrom) and node.level):
                break
            names = [node.module or ""] if isinstance(node, ast.ImportFrom) else [alias.name for alias in node.names]
            tops = {name.partition(".")[0] for name in names}
            if modules_in(own_folder, tops):
                break
            statements.append(ast.unparse(node))
            modules |= tops
    return "\n".join(statements) if "torch" in modules and modules - {"torch", *sys.stdlib_module_names} else ""


def alike(ours: Installed, theirs: Installed, loaded: Collection[str], sought: Collection[str]) -> bool:
    """The ``loaded`` modules must come from equal entries of the two locks. The ``sought`` must be in both or none."""
    if ours.lock is None or theirs.lock is None:
        return False
    differing = {name for name, _ in _entries(ours.lock).items() ^ _entries(theirs.lock).items()}
    files = {path for path, _ in ours.lock.patched.items() ^ theirs.lock.patched.items()}
    names = set(map(_top_name, files))
    for side, lock in ((ours, ours.lock), (theirs, theirs.lock)):
        for package in differing & lock.versions.keys():
            if not (own := names_of(package, side.folder)):
                return False
            names |= own
    return (
        names.isdisjoint(loaded)
        and _plug_ins(differing, ours.folder) == _plug_ins(differing, theirs.folder)
        and _path_files(ours.folder) == _path_files(theirs.folder)
        and modules_in(ours.folder, sought) == modules_in(theirs.folder, sought)
    )


def _entries(lock: Lock) -> dict[str, tuple[object, ...]]:
    digests, sources = contents.digests(lock.packages), {source.package: source for source in lock.sources}
    return {
        name: (version, digests.get(name), sources.get(name), lock.claims.get(name))
        for name, version in lock.versions.items()
    }


def names_of(package: str, folder: Path) -> set[str]:
    """What it has put in site-packages: its top-level modules, and the folder of its metadata."""
    records = (found.read_text("RECORD") or "" for found in _installed(package, folder))
    return {_top_name(row[0]) for record in records for row in csv.reader(record.splitlines()) if row} - {
        "",
        "__pycache__",
    }


def _top_name(path: str) -> str:
    return path.partition("/")[0].partition(".")[0]


def _plug_ins(packages: Collection[str], folder: Path) -> set[tuple[str, str, str]]:
    points = (point for package in packages for found in _installed(package, folder) for point in found.entry_points)
    return {(point.group, point.name, point.value) for point in points if not point.group.endswith("_scripts")}


def _installed(package: str, folder: Path) -> Iterable[Distribution]:
    from importlib.metadata import distributions

    return distributions(name=package, path=[str(folder)])


def _path_files(folder: Path) -> dict[str, bytes]:
    return {path.name: path.read_bytes() for path in folder.glob("*.pth")}
