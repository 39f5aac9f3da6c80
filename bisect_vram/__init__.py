"""Find the package, release and commit that changed your GPU memory use."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .commands.blame import blame
    from .commands.check import check
    from .commands.compare import compare
    from .commands.finish import exit_code
    from .commands.fit import fit
    from .commands.history import history
    from .commands.measure import measure
    from .commands.run import run
    from .commands.triage import triage
    from .results.check import Check
    from .results.history import Finding, History
    from .results.options import Options
    from .results.result import Change, Point, Result, Threshold
    from .results.saved import load
    from .support.errors import Error, InputError
    from .support.progress import Progress

__version__ = "0.1.0"
__all__ = [
    "Change", "Check", "Error", "Finding", "History", "InputError", "Options", "Point", "Progress", "Result",
    "Threshold", "blame", "check", "compare", "exit_code", "fit", "history", "load", "measure", "run", "triage",
]  # fmt: skip

_HOMES = {
    "commands.blame": ("blame",),
    "commands.check": ("check",),
    "results.check": ("Check",),
    "commands.compare": ("compare",),
    "commands.finish": ("exit_code",),
    "commands.fit": ("fit",),
    "commands.history": ("history",),
    "results.history": ("Finding", "History"),
    "commands.measure": ("measure",),
    "commands.run": ("run",),
    "commands.triage": ("triage",),
    "support.errors": ("Error", "InputError"),
    "results.options": ("Options",),
    "support.progress": ("Progress",),
    "results.saved": ("load",),
    "results.result": ("Change", "Point", "Result", "Threshold"),
}


def __getattr__(name: str) -> Any:
    """Imported on first use, which keeps ``--help`` quick."""
    for module, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(f".{module}", __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
