"""What ``fit`` needs of a whole run: its progress, its settings, what it holds, and the steps that can be left out."""

from __future__ import annotations

import os
from typing import Any

from .. import output
from ..imports import after_import
from ..probe import events, process
from ..protocol import WHOLE_RUN_FILE, WholeRunSettings
from . import holdings, progress, seen

_left_out: dict[str, Any] = {}


def start(settings: WholeRunSettings) -> None:
    progress.watch()
    if settings["settings"]:
        seen.watch(settings["settings"])
        holdings.watch()
    if settings["leave_out"]:
        after_import("transformers.trainer", _leave_out_steps)
    events.listen(_write)


def _leave_out_steps(module: Any) -> None:
    from . import training  # It needs numpy, which transformers brings.

    training.watch(module.Trainer, _left_out)


def _write(event: str, detail: Any) -> None:
    if event == "finished" and process.meter.cards:
        content = {**_left_out, **holdings.found, "planned": progress.planned(), "seen": seen.found}
        output.write(WHOLE_RUN_FILE.format(os.getpid()), content)
