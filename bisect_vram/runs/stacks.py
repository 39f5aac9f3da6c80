"""Where a run stood when its time ran out."""

from __future__ import annotations

import os
import re
import time
from contextlib import suppress
from pathlib import Path

from ..guest.protocol import FOLDER, STACKS_FILE, STACKS_SIGNAL
from . import incidents

_PATIENCE_SECONDS = 1.0
_MOST_PROCESSES = 16
_FRAME = re.compile(r'  File "(.*)", line (\d+) in .*')


def collect(folder: Path, running: list[int]) -> str:
    """The stacks of all threads of each Python process. A process writes them even if its interpreter is stuck."""
    ours = {entry.pid for entry in incidents.read(folder) if entry.event == "started"}
    path, parts = folder / STACKS_FILE, []
    for pid in [pid for pid in running if pid in ours][:_MOST_PROCESSES]:
        with suppress(OSError):
            start = size = path.stat().st_size
            os.kill(pid, STACKS_SIGNAL)
            deadline = time.monotonic() + _PATIENCE_SECONDS
            while time.monotonic() < deadline:
                time.sleep(0.05)
                before, size = size, path.stat().st_size
                if size == before > start:
                    break
            threads = path.read_bytes()[start:].decode(errors="replace").split("\n\n")
            parts.append(f"\nProcess {pid} stood here:\n" + "\n".join(filter(None, map(_without_ours, threads))))
    return "".join(parts)


def _without_ours(thread: str) -> str:
    lines = [line for line in thread.splitlines() if FOLDER not in line]
    only_ours = FOLDER in thread and all("threading.py" in line for line in lines[1:])
    return "" if only_ours else "".join(f"{line}\n" for line in lines)


def script_line(stacks: str, script_folder: str) -> str | None:
    """The innermost line of the user's own, in the first process that has one. Its main thread is listed last."""
    for process in stacks.split("\nProcess "):
        for thread in reversed(process.split("\n\n")):
            for path, line in _FRAME.findall(thread):
                if Path(path).is_relative_to(script_folder) and "site-packages" not in path:
                    return f"{Path(path).relative_to(script_folder)}:{line}"
    return None
