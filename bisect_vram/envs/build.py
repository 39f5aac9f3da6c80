"""Building a lock into an environment, and reading an environment that the user made."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from packaging.utils import canonicalize_name

from .. import cache
from ..errors import Error, InputError
from ..progress import Progress
from ..tools import ToolError, run_tool
from ..versions import index
from . import pythons, uv
from .lock import Environment, Lock
from .solver import pin

_INVENTORY = "inventory.json"
_checked: dict[Path, list[tuple[str, int]]] = {}
_DESCRIBE = """
import importlib.metadata, json, os, sys
packages = {d.metadata["Name"]: d.version for d in reversed(list(importlib.metadata.distributions()))
            if d.metadata.get("Name")}
folders = [p for p in sys.path if os.path.basename(p) in ("site-packages", "dist-packages") and os.path.isdir(p)]
print(json.dumps(["%d.%d" % sys.version_info[:2], folders, packages]))
"""


def build(lock: Lock, progress: Progress, title: str = "") -> Environment:
    """The cached environment of a lock. Its files are hard links into uv's cache, so each wheel is on disk once."""
    folder = cache.area("envs") / lock.key
    executable = folder / "venv" / "bin" / "python"
    site_packages = folder / "venv" / "lib" / f"python{lock.python}" / "site-packages"

    def fill(_: Path) -> None:
        with progress.task(f"Building the environment{title and ' for ' + title}") as show:
            uv.run("venv", "--no-project", f"--python={lock.interpreter or pythons.find(lock.python)}", folder / "venv")
            _install(lock, folder, executable, show)
            for source in lock.sources:
                from ..versions import git

                git.install(source, site_packages, executable)
            cache.store(folder / _INVENTORY, _inventory(site_packages))

    def intact(_: Path) -> bool:
        if not executable.exists():
            return False
        return _checked.get(folder) == _glance(site_packages) or cache.load(folder / _INVENTORY, str) == _inventory(
            site_packages
        )

    cache.build_once(folder, fill, intact)
    _checked[folder] = _glance(site_packages)
    return Environment(executable=executable, python=lock.python, site_packages=[site_packages], packages=lock.versions)


def _install(lock: Lock, folder: Path, executable: Path, show: Callable[[str], None]) -> None:
    """Only what is new comes from the index: one that sends no cache headers would have uv fetch torch again."""

    def install(packages: dict[str, str], *words: str) -> None:
        requirements = folder / "requirements.txt"
        requirements.write_text("".join(f"{pin(*item)}\n" for item in packages.items()), encoding="utf-8")
        words += (f"--python={executable}", *index.settings().uv_args(), f"--requirements={requirements}")
        if lock.torch_backend:
            words += (f"--torch-backend={lock.torch_backend}",)
        if packages:
            uv.run("pip", "install", "--no-deps", "--link-mode=hardlink", *words, on_line=show)

    install({name: version for name, version in lock.packages.items() if not _at_hand(name, version, lock.python)})
    try:
        install(lock.packages, "--offline")
    except Error:
        install(lock.packages)


def _at_hand(name: str, version: str, python: str) -> bool:
    suits = re.compile(rf"-(cp{python.replace('.', '')}-|py[\d.py]+-none-|cp\d+-abi3-|[0-9a-f]{{16}}$)")
    return "://" not in version and any(map(suits.search, uv.unpacked(name, f"{version}-*")))


def _glance(site_packages: Path) -> list[tuple[str, int]]:
    """Once an environment has been checked in full, a look at its top level will do."""
    with suppress(OSError), os.scandir(site_packages) as listing:
        return sorted((entry.name, entry.stat().st_mtime_ns) for entry in listing)
    return []


def _inventory(site_packages: Path) -> str:
    """Changes when a file is added, lost or resized, as by a script that runs pip, or a careless clean-up."""
    entries, folders = [], [os.fspath(site_packages)]
    try:
        while folders:
            with os.scandir(folders.pop()) as listing:
                for entry in listing:
                    if not entry.is_dir(follow_symlinks=False):
                        entries.append((entry.path, entry.stat(follow_symlinks=False).st_size))
                    elif entry.name not in ("__pycache__", "include"):
                        folders.append(entry.path)
    except OSError:
        return ""
    return cache.digest(sorted(entries))


def existing(path: Path) -> Environment:
    """``--env``: a virtual or conda environment, or its interpreter. Nothing is written to it."""
    path = path.expanduser().absolute()
    executable = next((file for file in (path / "bin/python", path / "bin/python3", path) if file.is_file()), None)
    if executable is None:
        raise InputError(f"{path} is not an environment: it has no bin/python.")
    variables = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
    try:
        output = run_tool([executable, "-B", "-c", _DESCRIBE], cwd=cache.area("scratch"), env=variables, timeout=120)
        python, folders, packages = json.loads(output.splitlines()[-1])
    except (ToolError, OSError, ValueError, IndexError):
        raise InputError(f"{executable} is not a working Python 3.{pythons.OLDEST_MINOR} or later.") from None
    return Environment(
        executable=executable,
        python=python,
        site_packages=[Path(folder) for folder in folders],
        packages=dict(sorted((str(canonicalize_name(name)), version) for name, version in packages.items())),
    )
