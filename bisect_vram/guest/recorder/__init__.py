"""Records why memory is used, inside a recording run. Standard library and torch only, Python 3.8+.

``BISECT_VRAM_RECORD`` holds ``{"metrics": [...]}``, the metrics to be explained, or ``{"remedy_at": MARK}``. Each
process that uses the device writes ``record-PID.json`` and ``snapshot-PID.json`` into ``BISECT_VRAM_OUT``;
``bisect_vram.explain.record`` describes them.
"""

from __future__ import annotations

import json
import os
import sys
from types import ModuleType
from typing import Any


def start(host: Any) -> None:
    settings = json.loads(os.environ.get("BISECT_VRAM_RECORD") or "{}")

    def attach(torch: ModuleType) -> None:
        from .session import Recorder

        Recorder(torch, sys.modules["_bisect_vram_probe"], settings).install()

    host.after_import("torch", attach)
