"""Moments of a run, offered to other code in the process (the recorder).

``mark`` (its name), ``step`` (its number), ``phase ended`` (which), ``oom`` (the exception), ``last line`` (the latest
one counts), ``returned`` (the script's globals), ``dropped`` (its names are gone and nothing is collected yet; how many
of cuBLAS's workspaces were just freed), ``collected``, ``stopped`` (cut short on purpose), ``saving`` (a worker may be
about to be killed) and ``finished``.
"""

from __future__ import annotations

from typing import Any, Callable

_listeners: list[Callable[[str, Any], None]] = []


def listen(callback: Callable[[str, Any], None]) -> None:
    _listeners.append(callback)


def emit(event: str, detail: Any = None) -> None:
    for callback in _listeners:
        callback(event, detail)
