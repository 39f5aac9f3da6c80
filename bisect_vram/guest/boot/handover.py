"""Modules imported ahead of the script, hidden from it until it imports them itself.

A forked run must measure what a cold start would. So it gives up, and is made again cold, in two cases:
the script changes a variable before its import (torch reads some as it is imported), or it uses the device before
the last of these imports (a real import at that point could keep tensors alive or set off a garbage collection).
"""

from __future__ import annotations

import copy
import importlib
import importlib.machinery
import os
import re
import signal
import sys
from contextlib import contextmanager
from typing import Any, Collection, Iterator, NoReturn

from .. import imports
from ..protocol import FORK_STAGES

_exit, _kill_group = os._exit, os.killpg  # the real ones: the probe's stand-ins would write a measurement
#: The start of a name in site-packages. Whatever looks for plug-ins reads every package's entry points.
_INSTALLED = re.compile(r"/site-packages/([^/.]+)(?!.*/entry_points\.txt$)")


class Preloaded:
    def __init__(self, stages: list[str]) -> None:
        self.stages: list[str] = []
        self.expected: dict[str, str] = {}  # the variables, as they are if the script has set none
        self.sought: set[str] = set()
        self.loaded: set[str] = set()  # imported, or opened in site-packages, as a package's metadata is
        self._apart: Collection[str] | None = None  # None unless it is watching
        self.parts: dict[str, list[str]] = {}  # each stage's modules
        self.hidden: dict[str, dict[str, Any]] = {}
        self.exported: dict[str, dict[str, str]] = {}  # variables that each import set
        self.brought: set[str] = set()  # stages that an earlier one imported, as torch 2.0 does sympy
        self.after_a_variable: set[str] = set()  # further stages, which the script imported once it had set one
        sys.addaudithook(self._audit)
        self.add(stages)

    def add(self, stages: list[str]) -> None:
        with self.watching():
            for stage in stages:
                before = dict(os.environ)
                self.stages.append(stage)
                self.brought |= {stage} & sys.modules.keys()
                importlib.import_module(stage)
                self.exported[stage] = dict(os.environ.items() - before.items())

    @contextmanager
    def watching(self, apart: Collection[str] = ()) -> Iterator[None]:
        """Note what is ``sought`` and ``loaded`` in the block. A process that loads what is ``apart`` ends."""
        sys.meta_path.insert(0, self)
        self._apart = apart
        yield
        self._apart = None
        sys.meta_path.remove(self)
        self.loaded |= {name.partition(".")[0] for name in sys.modules}
        self.parts = {
            stage: [name for name in sys.modules if f"{name}.".startswith(f"{stage}.")] for stage in self.stages
        }

    def _audit(self, event: str, args: tuple[Any, ...]) -> None:
        if self._apart is None:
            return
        if event == "socket.connect":  # Only a run has the guests that watch what is sent and fetched.
            _exit(1)
        if event == "open" and (found := _INSTALLED.search(str(args[0]))):
            if found[1] in self._apart:
                _exit(1)
            self.loaded.add(found[1])

    def hide(self, refused: str, reached: str) -> None:
        self.refused, self.reached, self.expected = refused, reached, dict(os.environ)
        self.after_a_variable.clear()
        self.group = os.getpid()  # A forked run leads its own process group.
        for stage in reversed([stage for stage in self.stages if stage not in self.brought]):
            self.hidden[stage] = {name: sys.modules.pop(name) for name in self.parts[stage] if name in sys.modules}
            parent, _, child = stage.rpartition(".")
            if parent:
                delattr(sys.modules[parent], child)
        # Behind the watcher in ``guest.imports``, which must see these imports too.
        sys.meta_path.insert(sys.meta_path.index(importlib.machinery.BuiltinImporter), self)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name not in self.hidden:
            self.sought.add(name.partition(".")[0])
            if name in FORK_STAGES and name not in self.stages and dict(os.environ) != self.expected:
                self.after_a_variable.add(name)
            return None
        spec = copy.copy(self.hidden[name][name].__spec__)
        spec.loader = self
        return spec

    def create_module(self, spec: Any) -> Any:
        self.original = self.hidden[spec.name][spec.name].__spec__
        return self.hidden[spec.name][spec.name]

    def exec_module(self, module: Any) -> None:
        stage = module.__name__
        if dict(os.environ) != self.expected:
            self._refuse(self.stages.index(stage), f"the script sets a variable before it imports {stage}")
        module.__spec__, module.__loader__ = self.original, self.original.loader
        sys.modules.update(self.hidden.pop(stage))
        for name, value in self.exported[stage].items():
            os.environ.setdefault(name, value)
        self.expected = dict(os.environ)
        for earlier in self.stages if stage == FORK_STAGES[-1] else ():
            importlib.import_module(earlier)
        if stage == "torch":
            if module._C._cuda_isInBadFork():
                self._refuse(len(self.stages) - 1, "torch cannot use the device after a fork")
            module.cuda._lazy_call(self._device_in_use)
        imports.catch_up()

    def _device_in_use(self) -> None:
        missing = [stage not in sys.modules or stage in self.after_a_variable for stage in FORK_STAGES]
        reached = [*missing, True].index(True)
        if self.hidden:
            self._refuse(reached, "the script does not import all that was preloaded")
        with open(self.reached, "w") as file:
            file.write(str(reached))

    def _refuse(self, stages_that_would_do: int, reason: str) -> NoReturn:
        with open(self.refused, "w") as file:
            file.write(f"{stages_that_would_do} {reason}")
        _kill_group(self.group, signal.SIGKILL)  # This may be a worker, for which the script would wait for ever.
        _exit(1)
