"""Stand-ins, on the virtual GPU, for code that needs a CUDA compiler or would waste one's time.

Each file here is named after the top-level module that it is for, unless it begins with ``_`` and is a part of another.
There are two kinds:

- With a ``__version__``, it is that whole package. It appears only in a run that asks for the package, and only if the
  real one is not installed. Its ``SUBMODULES`` lists the modules below it, each of which gets all its names.
  Its ``LACKING`` lists names that libraries import whether or not they use them, and that fail only when called.
  Its ``EARLIER`` has the names that differ in a release which a run may ask for, as in ``flash-attn==2.6.3``.
- Without one, it alters the installed package. Its ``patch()`` is called just before that is first imported.
"""

from __future__ import annotations

import importlib
import importlib.machinery
import os
import re
import sys
from types import ModuleType
from typing import Any

from ..output import note
from ..protocol import STAND_IN, STAND_INS_FOLDER, StandInSettings, stand_in_versions


def start(settings: StandInSettings) -> None:
    versions = {name.replace("-", "_"): version for name, version in stand_in_versions().items()}
    modules = {name[:-3] for name in os.listdir(STAND_INS_FOLDER) if re.fullmatch(r"[a-z]\w*\.py", name)}
    sys.meta_path.insert(0, _Patcher(modules - set(versions)))
    for line in settings["asked"]:
        module, _, earlier = line.replace("-", "_").partition("==")
        if module in versions and not importlib.machinery.PathFinder.find_spec(module):
            sys.meta_path.append(_Package(module, earlier or versions[module]))


def _own(module: str) -> Any:
    return importlib.import_module(f"{__name__}.{module}")


class _Patcher:
    def __init__(self, modules: set[str]) -> None:
        self._waiting = modules
        for module in modules & set(sys.modules):  # A fork server has imported them already.
            self.find_spec(module)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> None:
        if name in self._waiting:
            self._waiting.remove(name)
            _own(name).patch()


class _Package:
    """Finds and loads one stand-in package, and answers ``importlib.metadata`` for it."""

    def __init__(self, module: str, version: str) -> None:
        self._module, self._version, self._name = module, version, module.replace("_", "-")

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> importlib.machinery.ModuleSpec | None:
        top, _, rest = name.partition(".")
        if top != self._module:
            return None
        if rest and rest not in _own(top).SUBMODULES:
            note(STAND_IN, f"The stand-in for {self._name} has no {name}, which the run looked for.")
            return None
        return importlib.machinery.ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]

    def create_module(self, spec: object) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        names = vars(_own(self._module))
        vars(module).update({name: value for name, value in names.items() if not name.startswith("_")})
        vars(module).update({name: self._lacking(name) for name in names.get("LACKING", ())})
        vars(module).update(names.get("EARLIER", {}).get(self._version, {}))
        vars(module).update(__version__=self._version, __file__=names["__file__"])
        follows = names["__version__"]
        note(
            STAND_IN, f"{self._name} is a stand-in, which allocates as its release {follows} does and computes nothing."
        )

    def _lacking(self, name: str) -> type:
        """A class, since some are subclassed."""

        def refuse(*_: object, **__: object) -> None:
            raise NotImplementedError(f"The virtual GPU's stand-in for {self._name} has no {name}. Run this on a card.")

        return type(name, (), {"__new__": refuse})

    def find_distributions(self, context: Any = None) -> list[Any]:
        import importlib.metadata
        import pathlib

        wanted = getattr(context, "name", None)
        if wanted and re.sub(r"[-_.]+", "-", wanted.lower()) != self._name:
            return []
        files = {
            "METADATA": f"Metadata-Version: 2.1\nName: {self._module}\nVersion: {self._version}\n",
            "top_level.txt": self._module,
        }

        class Distribution(importlib.metadata.Distribution):
            def read_text(self, filename: str) -> str | None:
                return files.get(filename)

            def locate_file(self, path: Any) -> Any:
                return pathlib.Path(STAND_INS_FOLDER, path)

        return [Distribution()]
