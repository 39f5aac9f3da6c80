"""The virtual GPU's side inside a measured process.

Kernels do nothing on the virtual GPU, so this package supplies the values that a script's control flow needs, and
keeps hollow (all-zero) weights out of RAM and off the disk.
"""

import sys
from types import ModuleType

from ..imports import after_import


def start(settings: None) -> None:
    """A fork finds the layer installed by its server, which spares it a thousand registrations."""

    def install(torch: ModuleType) -> None:
        from . import hooks

        hooks.install()

    if f"{__name__}.hooks" not in sys.modules:
        after_import("torch", install)
