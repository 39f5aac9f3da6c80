"""The virtual GPU's side inside a measured process.

Kernels do nothing on the virtual GPU, so this package supplies the values that a script's control flow needs, and
keeps hollow (all-zero) weights out of RAM and off the disk.
"""

from types import ModuleType

from ..imports import after_import


def start(settings: None) -> None:
    def install(torch: ModuleType) -> None:
        from . import hooks

        hooks.install()

    after_import("torch", install)
