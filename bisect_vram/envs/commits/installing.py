"""Putting a commit's package into an environment."""

from __future__ import annotations

import csv
import importlib.metadata
import re
from pathlib import Path

from installer.scripts import Script

from ...versions.git import trees
from ...versions.git.repository import Repository
from ..lock import Source
from . import building, projects
from .metadata import Metadata, installed_files, read_metadata


def install(source: Source, site_packages: Path, python: Path) -> None:
    """Without its dependencies. Plain Python is linked in place; anything else is built by uv."""
    repository = Repository.open(source.package, source.repo)
    tree, metadata = repository.files(source.commit), read_metadata(repository, source.commit)
    if metadata.needs_build:
        project = repository.store, source.package, source.commit, metadata.folder
        wheel = building.wheel(*project, metadata.version, python, metadata.compiled)
        building.install_wheel(source.package, wheel, site_packages, python)
    else:
        files = installed_files(projects.below(tree, metadata.folder), metadata.import_roots)
        trees.link(repository.store, files, site_packages)
        _write_dist_info(metadata, list(files), site_packages)
    _write_programs(source.package, site_packages, python)


def _write_programs(package: str, site_packages: Path, python: Path) -> None:
    """Its console scripts, for a command such as ``accelerate launch``."""
    for distribution in importlib.metadata.distributions(name=package, path=[str(site_packages)]):
        for entry in distribution.entry_points.select(group="console_scripts"):
            program = python.with_name(Path(entry.name).name)
            if entry.attr and not program.exists():
                script = Script(program.name, entry.module, entry.attr, "console")
                program.write_bytes(script.generate(str(python), "posix")[1])
                program.chmod(0o755)


def _write_dist_info(metadata: Metadata, files: list[str], site_packages: Path) -> None:
    """Libraries read one another's versions from the .dist-info folder, so a linked package needs one too."""
    headers = [("Metadata-Version", "2.1"), ("Name", metadata.name), ("Version", metadata.version)]
    headers += [("Requires-Python", metadata.requires_python)] if metadata.requires_python else []
    headers += [("Requires-Dist", line) for line in metadata.requires]
    for extra, lines in metadata.extras.items():
        headers.append(("Provides-Extra", extra))
        for requirement, _, marker in (line.partition(";") for line in lines):
            condition = f"({marker.strip()}) and " if marker else ""
            headers.append(("Requires-Dist", f'{requirement.strip()} ; {condition}extra == "{extra}"'))
    texts = {
        "METADATA": [f"{key}: {' '.join(value.split())}" for key, value in headers],
        "WHEEL": ["Wheel-Version: 1.0", "Root-Is-Purelib: true", "Tag: py3-none-any"],
        "INSTALLER": ["bisect-vram"],
        "top_level.txt": [name.removesuffix(".py") for name in metadata.import_roots],
        "entry_points.txt": [line for name, lines in metadata.entry_points.items() for line in (f"[{name}]", *lines)],
    }
    version = metadata.version.strip().replace("-", "_")
    folder = site_packages / f"{re.sub(r'[-_.]+', '_', metadata.name).lower()}-{version}.dist-info"
    folder.mkdir(parents=True, exist_ok=True)
    for name, lines in texts.items():
        (folder / name).write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    with (folder / "RECORD").open("w", encoding="utf-8", errors="replace", newline="") as record:
        own = [f"{folder.name}/{name}" for name in (*texts, "RECORD")]
        csv.writer(record).writerows((name, "", "") for name in (*files, *own))
