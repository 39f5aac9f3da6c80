"""The virtual GPU's side inside a measured process. Standard library and torch only, Python 3.8+.

Kernels do nothing on the virtual GPU, so this package supplies the values that a script's control flow needs, and
keeps hollow (all-zero) weights out of RAM and off the disk. ``BISECT_VRAM_VALUES=off`` leaves all that out.
"""

from __future__ import annotations

import os
from types import ModuleType
from typing import Any


def start(host: Any) -> None:
    def install(torch: ModuleType) -> None:
        from . import hooks

        hooks.install(host)

    if os.environ.get("BISECT_VRAM_VALUES") != "off":
        host.after_import("torch", install)
