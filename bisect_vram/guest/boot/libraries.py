"""Libraries that a fork server imports after torch, for scripts that are known to begin by importing them.

They are not hidden as torch is, so the script must do nothing before those imports.
"""

from __future__ import annotations

import importlib
import os
import sys
import types

from .. import imports


class Libraries:
    def __init__(self, statement: str) -> None:
        """Run the ``import`` statements, in the server."""
        binding, known, before = sys.modules["torch"]._C, set(sys.modules), dict(os.environ)
        # Libraries ask whether there is a card as they are imported. If CUDA answered, no fork could use one.
        count_cards, cards = binding._cuda_getDeviceCount, len(os.environ["CUDA_VISIBLE_DEVICES"].split(","))
        binding._cuda_getDeviceCount = lambda: cards
        exec(statement, {})
        binding._cuda_getDeviceCount = count_cards
        self._exported = dict(os.environ.items() - before.items())
        modules = [module for name, module in list(sys.modules.items()) if name not in known]
        # Indexed here, once, since a fork that went through every module would have to copy every page.
        self._holders: dict[int, list[tuple[dict[str, object], str]]] = {}
        for names in (vars(module) for module in modules if issubclass(type(module), types.ModuleType)):
            for name, value in list(names.items()):
                if type(value) is types.FunctionType:
                    self._holders.setdefault(id(value), []).append((names, name))

    def hand_over(self, stages: list[str]) -> None:
        """In a fork whose guests have started: leave things as if the libraries had been imported after them."""
        for stage in stages:
            importlib.import_module(stage)
        for name, value in self._exported.items():
            os.environ.setdefault(name, value)
        for old, new in imports.replaced_late:  # Such as a ``from safetensors.torch import save_file``.
            for names, name in self._holders.pop(id(old), []):
                names[name] = new
                self._holders.setdefault(id(new), []).append((names, name))
