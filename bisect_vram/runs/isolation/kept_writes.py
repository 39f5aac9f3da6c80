"""The places where a run's writes last."""

from __future__ import annotations

import os
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ...support.errors import InputError

SHARED_VARIABLE = "BISECT_VRAM_SHARED"
HUB_NAMES = ("models--", "datasets--", "spaces--", "kernels--", ".locks/", "tmp", "version", "CACHEDIR.TAG")


def chosen(paths: Collection[str], origin: str) -> list[str]:
    """Paths that the user named. The kernel can only let writes through to what exists, so a folder is made."""
    for path in map(Path, paths):
        if not path.exists() and path.suffix[1:].isalpha():
            raise InputError(f"{origin} {path} does not exist.", "For a file that is yet to be made, name its folder.")
        try:
            if not path.exists():
                path.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"{origin} {path} cannot be made: {error.strerror}.") from None
    return list(paths)


def shared_paths() -> list[str]:
    """Caches of the user's own, which all runs share and whose content is not an input."""
    paths = filter(None, os.environ.get(SHARED_VARIABLE, "").split(os.pathsep))
    return [os.path.abspath(os.path.expanduser(path)) for path in paths]


def shared() -> list[str]:
    return chosen(shared_paths(), SHARED_VARIABLE)


class Downloads(NamedTuple):
    """A cache. People point several libraries at one folder, so only some of the names in it are downloads."""

    folder: str
    names: tuple[str, ...] = ("",)  # how those begin


def of_the_hub(folder: Path) -> Downloads:
    return Downloads(str(folder), HUB_NAMES)


def downloads(variables: Mapping[str, str], packages: Collection[str], cwd: Path) -> list[Downloads]:
    """Where the installed libraries keep what they fetch. What they compute from it lies elsewhere."""

    def setting(default: Path, *names: str) -> Path:
        return next((cwd / os.path.expanduser(variables[name]) for name in names if variables.get(name)), default)

    caches = setting(Path(variables.get("HOME") or os.path.expanduser("~"), ".cache"), "XDG_CACHE_HOME")
    home = setting(caches / "huggingface", "HF_HOME")
    datasets = setting(home / "datasets", "HF_DATASETS_CACHE")
    hub = setting(home / "hub", "HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE")
    users = {
        of_the_hub(hub): "huggingface-hub",
        of_the_hub(setting(hub, "TRANSFORMERS_CACHE")): "huggingface-hub",
        Downloads(str(setting(datasets / "downloads", "HF_DATASETS_DOWNLOADED_DATASETS_PATH"))): "datasets",
        Downloads(str(setting(caches / "torch", "TORCH_HOME") / "hub" / "checkpoints")): "torchvision",
    }
    for cache, package in users.items():
        if package in packages:
            with suppress(OSError):
                os.makedirs(cache.folder, exist_ok=True)
    return [cache for cache in users if os.path.isdir(cache.folder)]
