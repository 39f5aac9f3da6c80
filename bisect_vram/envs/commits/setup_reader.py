"""Run as a script beside a setup.py: writes what that passes to ``setup()`` as JSON, without building anything.

setuptools is replaced by a stand-in, so no build environment is needed. A setup.py that wants more fails here,
and its package is then built in the ordinary way.
"""

from __future__ import annotations

import json
import os
import runpy
import sys
import types
from collections.abc import Sequence
from fnmatch import fnmatchcase
from importlib.machinery import ModuleSpec
from typing import Any


class Anything:
    """Stands for the commands and extensions that a setup.py defines but that are not run."""

    def __init__(self, *args: object, **kwargs: object) -> None:
        pass


def find_packages(
    where: str = ".", exclude: Sequence[str] = (), include: Sequence[str] = ("*",), *, namespaces: bool = False
) -> list[str]:
    """Only the top-level packages, since those are installed whole."""
    return [
        name
        for name in sorted(os.listdir(where))
        if name.isidentifier()
        and (os.path.isdir(f"{where}/{name}") if namespaces else os.path.isfile(f"{where}/{name}/__init__.py"))
        and any(fnmatchcase(name, pattern.partition(".")[0]) for pattern in include)
        and not any(fnmatchcase(name, pattern) for pattern in exclude)
    ]


def setup(**arguments: object) -> None:
    with open(sys.argv[-1], "w", encoding="utf-8") as output:
        json.dump(arguments, output, default=lambda value: list(value) if hasattr(value, "__iter__") else repr(value))


class StandIn(types.ModuleType):
    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        if name == "find_namespace_packages":
            return lambda *args, **kwargs: find_packages(*args, **kwargs, namespaces=True)
        return {"setup": setup, "find_packages": find_packages}.get(name, Anything)


class Finder:
    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        wanted = name.partition(".")[0] in ("setuptools", "distutils")
        return ModuleSpec(name, self, is_package=True) if wanted else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> StandIn:
        return StandIn(spec.name)

    def exec_module(self, module: types.ModuleType) -> None:
        pass


if __name__ == "__main__":
    sys.meta_path.insert(0, Finder())
    sys.path.insert(0, os.getcwd())
    sys.argv.insert(1, "egg_info")
    runpy.run_path("setup.py", run_name="__main__")
