"""Loads ``guest/`` in every Python process of a run, before the script: this folder is on ``PYTHONPATH``.

The package gets a private name, since the measured environment may have a ``bisect_vram`` of its own.
"""

from __future__ import annotations

import importlib.machinery
import importlib.util
import os
import sys


def _load(spec: importlib.machinery.ModuleSpec | None) -> None:
    assert spec is not None and spec.loader is not None
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)


def _start() -> None:
    here = os.path.dirname(os.path.abspath(__file__))
    _load(importlib.util.spec_from_file_location("_bisect_vram", os.path.join(os.path.dirname(here), "__init__.py")))
    importlib.import_module("_bisect_vram.imports").watch()
    importlib.import_module("_bisect_vram.boot").start_guests()
    sys.path[:] = [entry for entry in sys.path if entry != here]
    shadowed = importlib.machinery.PathFinder.find_spec("sitecustomize")
    if shadowed is not None:
        _load(shadowed)


if __name__ == "sitecustomize":
    try:
        _start()
    except Exception:
        # Python would print one line and carry on, and the run would be measured without us.
        import traceback

        traceback.print_exc()
        os._exit(70)
