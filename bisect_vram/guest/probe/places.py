"""Tells the user's own files, the script and the modules beside it, from libraries."""

from __future__ import annotations

import os
import sys
import traceback
from typing import Iterable

from ..protocol import FOLDER

_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep
_PROGRAMS = os.path.join(sys.prefix, "bin", "")  # The environment may lie inside the user's folder.
folders: list[str] = []  # set when the probe starts


def is_ours(path: str) -> bool:
    return path.startswith(FOLDER)


def in_standard_library(path: str) -> bool:
    return path.startswith((_STANDARD_LIBRARY, "<frozen")) and "-packages" + os.sep not in path


def own_name(path: str) -> str | None:
    """The path from the script's folder, for one of the user's files."""
    if path.startswith((FOLDER, _STANDARD_LIBRARY, _PROGRAMS)) or "-packages" + os.sep in path:
        return None
    return next((path[len(folder) :] for folder in folders if path.startswith(folder)), None)


def innermost(lines: Iterable[tuple[str, int]]) -> str | None:
    """The first of the user's lines among paths and line numbers, as ``train.py:12``."""
    return next((f"{name}:{line}" for path, line in lines for name in [own_name(path)] if name), None)


def here() -> str | None:
    return innermost((frame.f_code.co_filename, line) for frame, line in traceback.walk_stack(sys._getframe()))


def of_error(error: BaseException) -> str | None:
    lines = [(frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(error.__traceback__)]
    return innermost(reversed(lines))
