"""Housekeeping inside the processes of a run. Standard library only, Python 3.8+."""

from __future__ import annotations

import json
import os
from types import ModuleType

from . import bytecode, reads


def start(host: ModuleType) -> None:
    with open(os.environ["BISECT_VRAM_PROBE"], encoding="utf-8") as file:
        settings = json.load(file)
    if settings["bytecode"]:
        bytecode.share(settings["bytecode"])
    reads.watch(host, settings["work"], settings["not_inputs"])
