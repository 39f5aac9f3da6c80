"""The code that the recordings point to, gathered for the choice of changed lines."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable

from .record import RecordedLink
from .side import Function, Side

_FADE = 0.6  # from a function to its caller
_FAINTEST = 0.1


class Suspects:
    """Weights are shares of the change, from 0 to about 1. ``differs`` tells which files may have changed."""

    def __init__(self, differs: Callable[[str], bool]) -> None:
        self.differs = differs
        self.functions: dict[Function, float] = defaultdict(float)
        self.lines: dict[tuple[Side, str], dict[int, float]] = defaultdict(lambda: defaultdict(float))
        #: Names that hold memory: each with its weight, and the function or class that it belongs to.
        self.names: list[tuple[str, float, Function]] = []

    @classmethod
    def nobody(cls) -> Suspects:
        """For a run that is compared with no other."""
        return cls(lambda file: False)

    def add_stack(self, side: Side, stack: int, weight: float) -> None:
        share, seen = 1.0, set()
        for frame in side.record.stack(stack):
            if not side.is_standard(frame[0]) and self.differs(side.relative(frame[0])):
                place = side.place(frame)
                self.lines[side, place.file][frame[1]] += weight * share
                if place not in seen:
                    seen.add(place)
                    self.functions[place] += weight * share
                    share = share if side.passes_on(frame) else max(_FAINTEST, share * _FADE)

    def add_step(self, side: Side, step: RecordedLink, weight: float) -> None:
        places = [Function(side.relative(file), scope or "<module>") for file, scope in step.scopes]
        if step.file and step.line:
            place = side.place((step.file, step.line, "<module>"))
            places.append(place)
            # A variable implicates the lines that name it, more than the rest of its function.
            self.functions[place] += weight * (0.2 if step.form == "variable" else 1)
            if step.form != "variable":
                self.lines[side, place.file][step.line] += weight
        if step.key.isidentifier():
            self.names += [(step.key, weight, place) for place in places]
            weight /= 2
        if step.attribute.isidentifier():
            self.names += [(step.attribute, weight, place) for place in places]
