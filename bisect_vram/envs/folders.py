"""A folder on this machine as the source of a package."""

from __future__ import annotations

import re
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import parse_qs, urlsplit

from msgspec.structs import replace
from packaging.utils import canonicalize_name

from ..support.errors import InputError, Unresolvable
from ..support.index_settings import local_path
from ..support.progress import Progress
from ..versions.candidate import Candidate
from ..versions.packages import GIT_ONLY, is_project

if TYPE_CHECKING:
    from ..versions.git import Repository


def folder_of(url: str | None) -> Path | None:
    """The folder that a requirement's URL names, if it names one."""
    path = local_path(url or "")
    if path is None or not path.is_dir():
        return None
    return path / parse_qs(urlsplit(url or "").fragment).get("subdirectory", [""])[0]


def working_tree(folder: Path, package: str | None = None, progress: Progress | None = None) -> Candidate:
    """The folder as it stands, as a commit. ``package`` defaults to the name in its packaging."""
    from ..versions.git import Repository
    from ..versions.git.snapshots import snapshot

    folder = folder.expanduser().resolve()
    if package:
        return snapshot(package, folder, progress)
    if not is_project(folder):
        raise InputError(f"{folder} is not a Python project: it has no pyproject.toml, setup.py or setup.cfg.")
    guess = name_from_folder(folder)
    found = snapshot(guess, folder, progress)
    if guess in GIT_ONLY:
        return found
    try:
        return replace(found, package=name_in(Repository.open(guess, found.repo), found.label))
    except Unresolvable as error:
        raise InputError(f"{folder} cannot be installed: {error}") from None


def name_from_folder(folder: Path) -> str:
    """For a project that states no name, or whose name is yet to be read."""
    return canonicalize_name(re.sub(r"[^A-Za-z0-9]+", "-", folder.name)[:100].strip("-") or "project")


def name_in(repository: Repository, commit: str) -> str:
    """The name that a commit's packaging states. Raises ``Unresolvable``."""
    from .commits.metadata import read_metadata

    return canonicalize_name(read_metadata(repository, commit, check_name=False).name)
