"""A virtual or conda environment on disk. Its metadata is read; its Python is never run."""

from __future__ import annotations

import json
import re
from importlib.metadata import Distribution, distributions
from pathlib import Path

from packaging.requirements import Requirement

from ..support.errors import InputError
from .stated import Gatherer


def prefix_of(path: Path) -> Path | None:
    """The environment that a folder, an interpreter or a ``pyvenv.cfg`` stands for."""
    if path.is_dir():
        return path / ".venv" if (path / ".venv").is_dir() and not (path / "pyvenv.cfg").exists() else path
    if re.fullmatch(r"python[\d.]*(\.exe)?", path.name) and path.absolute().parent.name in ("bin", "Scripts"):
        return path.absolute().parent.parent
    return path.parent if path.name == "pyvenv.cfg" else None


def read(prefix: Path, into: Gatherer) -> None:
    sites = _site_packages(prefix)
    if not sites:
        raise InputError(
            f"{into.path} is a folder, but not a virtual environment",
            "Give the folder that holds pyvenv.cfg, or a file such as requirements.txt or uv.lock.",
        )
    into.described = True
    settings = prefix / "pyvenv.cfg"
    config = settings.read_text(errors="replace") if settings.is_file() else ""
    python = re.search(r"(?m)^version(?:_info)? *= *(\S+)", config) or re.search(
        r"python(3\.\d+)", sites[0].parent.name
    )
    if python:
        into.version("python", python[1])
    home = re.search(r"(?m)^home *= *(.+)", config)
    if home and re.search(r"(?im)^include-system-site-packages *= *true", config):
        sites += [site for site in _site_packages(Path(home[1].strip()).parent) if f"{into.python}" in site.parent.name]

    owner: dict[str, Path] = {}
    for site in sites:
        for distribution in distributions(path=[str(site)]):
            name = distribution.metadata.get("Name")  # type: ignore[attr-defined]
            if name and distribution.version and owner.setdefault(name.lower(), site) == site:
                _distribution(name, distribution, into)


def _site_packages(prefix: Path) -> list[Path]:
    if prefix.name in ("site-packages", "dist-packages"):
        return [prefix]
    found = [*sorted(prefix.glob("lib*/python3*/site-packages")), *prefix.glob("Lib/site-packages")]
    return list(dict.fromkeys(site.resolve() for site in found))


def _distribution(name: str, distribution: Distribution, into: Gatherer) -> None:
    try:
        origin = json.loads(distribution.read_text("direct_url.json") or "{}")
        if vcs := origin.get("vcs_info"):
            into.requirement(Requirement(f"{name} @ {vcs['vcs']}+{origin['url']}@{vcs['commit_id']}"))
            return
        if origin.get("dir_info", {}).get("editable"):
            into.local(name, f"{distribution.version} (editable)")
            return
    except (ValueError, LookupError, AttributeError):
        pass  # The version in its metadata still stands.
    into.version(name, distribution.version, pinned=True)
