"""What happens to the processes of a run, written as it happens to one file that they share."""

from __future__ import annotations

import os
from contextlib import suppress
from typing import Any

from .. import output
from ..protocol import INCIDENTS_FILE


def add(event: str, pid: int = 0, **details: Any) -> None:
    with suppress(OSError):  # A process may outlive its run's folder.
        output.append(INCIDENTS_FILE, {"event": event, "pid": pid or os.getpid(), **details})
