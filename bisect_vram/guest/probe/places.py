"""Tells the user's own files, the script and the modules beside it, from libraries."""

from __future__ import annotations

import os
import sys
import traceback
from types import CodeType, FrameType
from typing import Any, Iterable

from ..protocol import FOLDER

_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep
_PROGRAMS = os.path.join(sys.prefix, "bin", "")  # The environment may lie inside the user's folder.
folders: list[str] = []  # set when the probe starts


def is_ours(path: str) -> bool:
    return path.startswith(FOLDER)


def in_standard_library(path: str) -> bool:
    return path.startswith((_STANDARD_LIBRARY, "<frozen")) and "-packages" + os.sep not in path


def is_plumbing(path: str) -> bool:
    return is_ours(path) or in_standard_library(path)


def in_library(path: str) -> str:
    """The path as a result gives it, without this machine's folders."""
    _, installed, inside = path.rpartition("-packages" + os.sep)
    return inside if installed else os.path.basename(path)


def code_uses_torch(code: CodeType, names: dict[str, Any]) -> bool:
    """Whether code with these globals may work on the device. Of torch itself, only what trains is taken to."""
    module = str(names.get("__name__"))
    if module.partition(".")[0] == "torch":
        return module.startswith(("torch.nn.", "torch.optim.", "torch.autograd."))
    known = any(name in names or name in code.co_names for name in ("torch", "nn", "Tensor"))
    return bool(own_name(code.co_filename)) or (known and not is_ours(code.co_filename))


def uses_torch(frame: FrameType) -> bool:
    return code_uses_torch(frame.f_code, frame.f_globals)


def is_importing(frame: FrameType) -> bool:
    """Whether the frame runs as part of a library's import."""
    for outer, _ in traceback.walk_stack(frame):
        if own_name(outer.f_code.co_filename) or outer.f_code.co_name == "_call_with_frames_removed":
            return not own_name(outer.f_code.co_filename)
    return False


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
