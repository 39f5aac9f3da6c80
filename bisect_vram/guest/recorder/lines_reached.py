"""Lists the lines that a run reaches, so that a proof tries only changes which can bear on it.

Tracing keeps a function's arguments alive for longer, so this takes a run of its own, from which no figure is used.
"""

from __future__ import annotations

import os
import sys
import threading
from functools import lru_cache
from inspect import CO_OPTIMIZED
from types import FrameType
from typing import Any

from .. import output
from ..imports import after_import
from ..protocol import FOLDER, LINES_FILE


def watch(installed: list[str]) -> None:
    """Those folders and modules of site-packages, and all code that is neither installed, Python's nor ours.

    Each line is written when it is first reached, since a process may be killed.
    """
    others = ("<", os.path.dirname(os.__file__), FOLDER)
    reached: set[tuple[str, int, str]] = set()

    @lru_cache(maxsize=None)
    def is_watched(path: str) -> bool:
        _, found, inside = path.rpartition("/site-packages/")
        return inside.partition("/")[0] in installed if found else not path.startswith(others)

    def on_call(frame: FrameType, event: str, value: Any) -> Any:
        return on_line if is_watched(frame.f_code.co_filename) else None

    def on_line(frame: FrameType, event: str, value: Any) -> Any:
        code = frame.f_code
        place = (code.co_filename, frame.f_lineno, code.co_name)
        if event == "line" and place not in reached:
            reached.add(place)
            output.append(LINES_FILE, [code.co_filename, frame.f_lineno, bool(code.co_flags & CO_OPTIMIZED)])
        return on_line

    def backward_in_this_thread(torch: Any) -> None:
        """The threads of the backward pass are not Python's, and would go untraced."""
        if hasattr(torch.autograd, "set_multithreading_enabled"):
            torch.autograd.set_multithreading_enabled(False)

    after_import("torch", backward_in_this_thread)
    threading.settrace(on_call)
    sys.settrace(on_call)
