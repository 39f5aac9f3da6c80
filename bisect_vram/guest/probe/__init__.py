"""Measures ``torch.cuda`` from inside a process. Standard library and torch only, Python 3.8+.

It starts in every Python process of a run, so that ranks and spawned workers are measured too. It allocates nothing
on the device and never initialises it. ``BISECT_VRAM_PROBE`` names a JSON file of settings, and each process that has
something to say writes ``probe-PID.json`` into ``BISECT_VRAM_OUT``.
"""

from __future__ import annotations

from types import ModuleType

from .events import listen

__all__ = ["listen", "peaks", "start"]


def peaks() -> tuple[int, int]:
    """The most allocated and the most reserved so far, whatever counters the script has reset."""
    from .session import meter

    meter.read()
    return meter.peak


def start(host: ModuleType) -> None:
    from . import session

    session.begin(host)
