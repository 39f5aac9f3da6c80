"""Keeps a script on the cards that were reserved for it, whatever it sets ``CUDA_VISIBLE_DEVICES`` to."""

from __future__ import annotations

import os

from .protocol import PinSettings

_VARIABLE = "CUDA_VISIBLE_DEVICES"


def within(reserved: list[str], wanted: str) -> str:
    """An index counts among the reserved cards. Any other card gives way to the first that is left."""
    chosen: list[str] = []
    for entry in map(str.strip, wanted.split(",")):
        left = [card for card in reserved if card not in chosen]
        if not left or not (entry.isdecimal() or entry.startswith(("GPU-", "MIG-"))):
            break
        card = reserved[int(entry) % len(reserved)] if entry.isdecimal() else entry
        chosen.append(card if card in left else left[0])
    return ",".join(chosen)


def start(settings: PinSettings) -> None:
    reserved = settings["cards"]

    class Environment(type(os.environ)):  # type: ignore[misc]
        def __setitem__(self, name: str, value: str) -> None:
            super().__setitem__(name, within(reserved, value) if name == _VARIABLE else value)

    os.environ.__class__ = Environment
    os.environ[_VARIABLE] = os.environ.get(_VARIABLE, ",".join(reserved))
