"""Writes what a process has to tell the harness."""

from __future__ import annotations

import json
import os
from typing import Any

from .protocol import NOTES_FILE, NoteLine

_MOST_NOTES = 200
_noted: set[NoteLine] = set()
folder = ""  # set before any guest starts


def note(kind: str, message: str, cacheable: bool = True) -> None:
    """Attach a caveat to the measurement."""
    line = NoteLine(kind, " ".join(message.split()), cacheable)
    if line not in _noted and (len(_noted) < _MOST_NOTES or not cacheable):
        _noted.add(line)
        append(NOTES_FILE, line)


def append(name: str, *lines: object) -> None:
    with open(os.path.join(folder, name), "ab") as file:
        file.write(b"".join(encode(line) + b"\n" for line in lines))


def write(name: str, content: dict[str, Any] | bytes) -> None:
    """The file appears whole or not at all."""
    partial = os.path.join(folder, f"partial-{name}")
    with open(partial, "wb") as file:
        file.write(content if isinstance(content, bytes) else encode(content))
    os.replace(partial, os.path.join(folder, name))


def encode(content: object) -> bytes:
    # Lone surrogates, from undecodable bytes in a message, are not valid JSON.
    return json.dumps(content, ensure_ascii=False, default=str).encode("utf-8", "replace")
