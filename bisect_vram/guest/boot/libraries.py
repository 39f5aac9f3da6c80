"""Libraries that a fork server imports after torch, for scripts that are known to begin by importing them.

They are not hidden as torch is, so the script must do nothing before those imports.
"""

from __future__ import annotations

import ast
import importlib
import os
import sys
import threading
import types
from typing import Iterator

from .. import imports
from .handover import Preloaded

_CALLABLES = (types.FunctionType, types.MethodType)


class Libraries:
    def __init__(self, statements: str, apart: list[str], preloaded: Preloaded) -> None:
        """Run the ``import`` statements in the server, up to one that fails or opens a file of what is ``apart``."""
        binding, known, before = sys.modules["torch"]._C, set(sys.modules), dict(os.environ)
        # Libraries ask whether there is a card as they are imported. If CUDA answered, no fork could use one.
        count_cards, cards = binding._cuda_getDeviceCount, len(os.environ["CUDA_VISIBLE_DEVICES"].split(","))
        binding._cuda_getDeviceCount = lambda: cards
        with preloaded.watching(apart):
            for statement in _one_by_one(statements):
                if not _run_or_undo(statement):
                    break
        binding._cuda_getDeviceCount = count_cards
        self._stages, self._exported = list(preloaded.stages), dict(os.environ.items() - before.items())
        modules = [module for name, module in list(sys.modules.items()) if name not in known]
        # Indexed here, once, since a fork that went through every module would have to copy every page.
        self._holders: dict[int, list[tuple[dict[str, object], str]]] = {}
        for names in (vars(module) for module in modules if issubclass(type(module), types.ModuleType)):
            for name, value in list(names.items()):
                if type(value) in _CALLABLES:
                    self._holders.setdefault(id(value), []).append((names, name))

    def hand_over(self) -> None:
        """In a fork whose guests have started: leave things as if the libraries had been imported after them."""
        for stage in self._stages:
            importlib.import_module(stage)
        for name, value in self._exported.items():
            os.environ.setdefault(name, value)
        for old, new in imports.replaced_late:  # Such as a ``from safetensors.torch import save_file``.
            for names, name in self._holders.pop(id(old), []):
                names[name] = new
                self._holders.setdefault(id(new), []).append((names, name))


def _one_by_one(statements: str) -> Iterator[ast.stmt]:
    """``import a, b`` is two, so that ``a`` is kept if ``b`` cannot be."""
    for statement in ast.parse(statements).body:
        if isinstance(statement, ast.Import):
            yield from (ast.copy_location(ast.Import([name]), statement) for name in statement.names)
        else:
            yield statement


def _run_or_undo(statement: ast.stmt) -> bool:
    """Half an import cannot be taken back, so a child tries it. If all goes well, the child goes on as the server."""
    hear, tell = os.pipe()
    child = os.fork()
    if child:
        os.close(tell)
        if os.read(hear, 1):
            os._exit(0)
        os.waitpid(child, 0)
    else:
        try:
            exec(compile(ast.Module([statement], []), "<imports>", "exec"), {})
        except BaseException:
            os._exit(1)
        if threading.active_count() > 1:  # No fork would have the thread that it started.
            os._exit(1)
        os.write(tell, b"1")
        os.close(tell)
    os.close(hear)
    return not child
