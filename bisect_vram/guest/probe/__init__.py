"""Measures ``torch.cuda`` from inside a process.

It starts in every Python process of a run, so that ranks and spawned workers are measured too. It allocates nothing
on the device and never initialises it. Each process that has something to say writes a ``PROBE_FILE``.
"""

from ..protocol import ProbeSettings
from . import process
from .events import listen
from .process import peaks

__all__ = ["listen", "peaks", "start"]


def start(settings: ProbeSettings) -> None:
    process.start(settings)
    if settings["command_prefix"]:
        from . import command

        command.start(settings["command_prefix"])
