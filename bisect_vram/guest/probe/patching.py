"""Stands in for a function of Python's or a library's, without showing in tracebacks."""

from __future__ import annotations

import functools
import sys
from types import FrameType, ModuleType, TracebackType
from typing import Any, Callable

from ..protocol import FOLDER


def replace(owner: Any, name: str, stand_in: Callable[..., Any]) -> None:
    """``stand_in`` is called with the original, and then the arguments."""
    original = getattr(owner, name)

    @functools.wraps(original)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        try:
            return stand_in(original, *args, **kwargs)
        except BaseException as error:
            hide_our_frames(error)
            raise

    if isinstance(owner, ModuleType):  # Pickle finds a function by these.
        wrapper.__module__, wrapper.__qualname__ = owner.__name__, name
    setattr(owner, name, wrapper)


def hide_our_frames(error: BaseException) -> None:
    kept: list[TracebackType] = []
    entry = error.__traceback__
    while entry:
        if not entry.tb_frame.f_code.co_filename.startswith(FOLDER):
            kept.append(entry)
        entry = entry.tb_next
    for outer, inner in zip(kept, [*kept[1:], None]):
        outer.tb_next = inner
    error.__traceback__ = kept[0] if kept else None


def caller() -> FrameType:
    """The innermost frame that is not ours."""
    frame = sys._getframe()
    while frame.f_back and frame.f_code.co_filename.startswith(FOLDER):
        frame = frame.f_back
    return frame
