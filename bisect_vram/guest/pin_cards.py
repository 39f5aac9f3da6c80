"""Keeps a script on the cards that were reserved for it, whatever it sets ``CUDA_VISIBLE_DEVICES`` to."""

from __future__ import annotations

import os

from .protocol import PinSettings

_VARIABLE, _ORDER = "CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER"


def within(settings: PinSettings, wanted: str) -> str:
    """A reserved card stays itself, and another number counts among them. Any other gives way to the first one left."""
    reserved, places = settings["cards"], [str(number) for number in range(len(settings["cards"]))]
    # A script may count from 0, or hand on the numbers that it was given. Either way, two numbers are two cards.
    beyond = (card for card in reserved if card not in places)
    by_place = [place if place in reserved else next(beyond) for place in places]
    known = {**dict(zip(settings["uuids"], reserved)), **dict(zip(reserved, reserved))}
    chosen: list[str] = []
    for entry in map(str.strip, wanted.split(",")):
        left = [card for card in reserved if card not in chosen]
        if not left or not (entry.isdecimal() or entry.startswith(("GPU-", "MIG-"))):
            break
        card = known.get(entry, by_place[int(entry) % len(reserved)] if entry.isdecimal() else entry)
        chosen.append(card if card in left else left[0])
    return ",".join(chosen)


def start(settings: PinSettings) -> None:
    class Environment(type(os.environ)):  # type: ignore[misc]
        def __setitem__(self, name: str, value: str) -> None:
            if name == _VARIABLE:
                value = within(settings, value)
            super().__setitem__(name, settings["order"] if name == _ORDER else value)

    os.environ.__class__ = Environment
    os.environ[_ORDER] = settings["order"]
    os.environ[_VARIABLE] = os.environ.get(_VARIABLE, ",".join(settings["cards"]))
