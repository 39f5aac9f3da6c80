"""Compiles a script's imports on an idle core, while its first run starts."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from ..envs.lock import Environment
from ..support.processes import supervised
from . import variables
from .launch import COMPILER, bytecode_guest, guest_variables
from .scratch import scratch_folder


@contextmanager
def compiling_imports(environment: Environment, scripts: Sequence[Path]) -> Iterator[None]:
    """Nothing waits for it, and it ends with the block."""
    with scratch_folder() as (folder, _):
        given = variables.inherited(environment.executable) | guest_variables([bytecode_guest()], folder / "out")
        # It is not isolated, so it must run none of the environment's code. -S keeps even ``.pth`` files from running.
        command: list[str | Path] = [environment.executable, "-S", COMPILER, environment.site_packages[0], *scripts]
        with supervised(command, env=given, cwd=folder, quiet=True):
            yield
