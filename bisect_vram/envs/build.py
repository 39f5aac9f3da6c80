"""Building a lock into an environment, and reading an environment that the user made."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Callable
from pathlib import Path

from packaging.utils import canonicalize_name

from ..support import cache, freshness, index_settings, uv
from ..support.errors import Error, InputError
from ..support.progress import Progress
from ..support.tools import ToolError, run_tool
from ..versions import contents
from . import integrity, patched, pythons
from .lock import Environment, Lock
from .solver import pin

_INVENTORY = "inventory.json"
_DESCRIBE = """
import importlib.metadata, json, os, sys
packages = {d.metadata["Name"]: d.version for d in reversed(list(importlib.metadata.distributions()))
            if d.metadata.get("Name")}
folders = [p for p in sys.path if os.path.basename(p) in ("site-packages", "dist-packages") and os.path.isdir(p)]
print(json.dumps(["%d.%d" % sys.version_info[:2], folders, packages]))
"""


def build(lock: Lock, progress: Progress, title: str = "") -> Environment:
    """The cached environment of a lock. Its files are hard links into uv's cache, so each wheel is on disk once."""
    # The indexes are in the key, since two of them can hold different code under one name and version.
    folder = cache.area("envs") / cache.digest(lock.key, contents.key_of(lock.packages))
    executable = folder / "venv" / "bin" / "python"
    site_packages = folder / "venv" / "lib" / f"python{lock.python}" / "site-packages"

    def fill(_: Path) -> None:
        with progress.task(f"Building the environment{title and ' for ' + title}") as show:
            uv.run("venv", "--no-project", f"--python={lock.interpreter or pythons.find(lock.python)}", folder / "venv")
            _install(lock, folder, executable, show)
            files = integrity.stamps(site_packages)
            if damaged := integrity.damaged(site_packages, files):
                progress.warn(f"Files of {', '.join(sorted(damaged))} were changed in uv's cache; fetching them again.")
                uv.run("cache", "clean", "--force", "--", *damaged)  # `uv run` holds the cache's lock while we run.
                uv.run("pip", "uninstall", f"--python={executable}", "--", *damaged)
                _install(lock, folder, executable, show)
                integrity.damaged(site_packages, integrity.stamps(site_packages), just_fetched=damaged)
            for source in lock.sources:
                from .commits.installing import install

                install(source, site_packages, executable)
            _claim_versions(site_packages, lock.claims)
            patched.lay_over(site_packages, lock.patched)
            files = integrity.stamps(site_packages) if damaged or lock.sources or lock.claims or lock.patched else files
            cache.store(folder / _INVENTORY, cache.digest(files))

    checked: dict[Path, object] = freshness.once("environments that were checked", dict)

    def intact(_: Path) -> bool:
        """Every file's stamp is checked once in a command; after that, only the top of site-packages."""
        if not (executable.exists() and (folder / "venv" / "pyvenv.cfg").is_file()):
            return False
        if checked.get(folder) == integrity.top_level(site_packages):
            return True
        return cache.load(folder / _INVENTORY, str) == cache.digest(integrity.stamps(site_packages))

    cache.build_once(folder, fill, intact)
    checked[folder] = integrity.top_level(site_packages)
    return Environment(executable=executable, python=lock.python, site_packages=[site_packages], packages=lock.versions)


def _install(lock: Lock, folder: Path, executable: Path, show: Callable[[str], None]) -> None:
    """Cached wheels are installed offline: if an index sends no cache headers, uv would fetch torch again."""

    def install(packages: dict[str, str], *words: str) -> None:
        requirements = folder / "requirements.txt"
        requirements.write_text("".join(f"{pin(*item)}\n" for item in packages.items()), encoding="utf-8")
        words += (f"--python={executable}", *index_settings.settings().uv_args(), f"--requirements={requirements}")
        if lock.torch_backend:
            words += (f"--torch-backend={lock.torch_backend}",)
        try:
            if packages:
                uv.run("pip", "install", "--no-deps", "--link-mode=hardlink", *words, on_line=show)
        except uv.Conflict as error:  # The index offered these very versions when the lock was made.
            raise uv.unfinished(str(error)) from None

    # Two builds at once would each fetch and keep a torch.
    with cache.locked(cache.area("envs") / cache.digest("downloads")):
        # uv goes by name and version, or by URL, so it is told when the file there is not the one that it last saw.
        for name, content in contents.digests(lock.packages).items():
            seen = cache.area("index") / f"unpacked-{cache.digest(name, lock.packages[name], lock.python)}"
            if cache.load(seen, str) != content:
                install({name: lock.packages[name]}, *uv.refreshing(name))
                cache.store(seen, content)
        install(to_download(lock.packages, lock.python))
    try:
        install(lock.packages, "--offline")
    except Error:
        install(lock.packages)


def _claim_versions(site_packages: Path, claims: dict[str, str]) -> None:
    for metadata in site_packages.glob("*.dist-info/METADATA"):
        if version := claims.get(canonicalize_name(metadata.parent.name.partition("-")[0])):
            text = re.sub(rb"(?m)^Version: .*$", f"Version: {version}".encode(), metadata.read_bytes(), count=1)
            cache.write_atomically(metadata, text)  # A new file: the old one is a link into uv's cache.
            listed = metadata.with_name("RECORD").read_text(encoding="utf-8", errors="replace")
            claim = f"\n__import__('sys').modules[__name__].__version__ = {version!r}\n".encode()
            for name in re.findall(r"(?m)^(?!torch/)(\w+(?:/__init__)?\.py),", listed):  # torch's is no plain string.
                if b"__version__" in (code := (site_packages / name).read_bytes()):
                    cache.write_atomically(site_packages / name, code + claim)


def to_download(packages: dict[str, str], python: str) -> dict[str, str]:
    """Those that uv's cache lacks. uv shortens a long name to the version and a hash, which hides its tags."""
    suits = re.compile(rf"-(cp{python.replace('.', '')}-|py[\d.py]+-none-|cp\d+-abi3-|[0-9a-f]{{16}}$)")
    wheels = uv.unpacked(*packages)
    return {
        name: version
        for name, version in packages.items()
        if not any(wheel.startswith(f"{version}-") and suits.search(wheel) for wheel in wheels[name])
    }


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
