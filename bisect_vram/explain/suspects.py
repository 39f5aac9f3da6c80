"""The code that the recordings point to. ``blame`` follows it from there to the changed lines."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Callable

from .record import RecordedLink
from .side import Function, Side

_MOST_STACKS = 12


class Suspects:
    """Weights are shares of the change, from 0 to about 1. ``differs`` tells which files may have changed."""

    def __init__(self, differs: Callable[[str], bool]) -> None:
        self.differs = differs
        self.stacks: dict[tuple[Side, int], float] = defaultdict(float)  # that allocated the memory
        self.functions: dict[Function, float] = defaultdict(float)  # any line of which may have caused it
        #: Names that hold memory, each with its weight and the functions or classes that it belongs to.
        self.names: list[tuple[str, float, list[Function]]] = []

    @classmethod
    def nobody(cls) -> Suspects:
        """For a run that is compared with no other."""
        return cls(lambda file: False)

    def add_stack(self, side: Side, stack: int, weight: float) -> None:
        self.stacks[side, stack] += weight

    def add_gains(self, more: tuple[Side, Counter[int]], less: tuple[Side, Counter[int]], weight: float) -> None:
        """Shares a site's weight among its stacks, by what each has over the same chain of calls on the other side."""

        def route(side: Side, stack: int) -> tuple[str, ...]:
            return tuple(frame[2] for frame in side.record.stack(stack))

        mine, theirs = Counter[tuple[str, ...]](), Counter[tuple[str, ...]]()
        for (side, stacks), totals in ((more, mine), (less, theirs)):
            for stack, size in stacks.items():
                totals[route(side, stack)] += size
        gains = mine - theirs
        side, stacks = more
        shares = {
            stack: gains[own] * size / mine[own] for stack, size in stacks.items() if gains[own := route(side, stack)]
        }
        for stack in sorted(shares, key=lambda stack: -shares[stack])[:_MOST_STACKS]:
            self.add_stack(side, stack, weight * shares[stack] / gains.total())

    def add_step(self, side: Side, step: RecordedLink, weight: float) -> None:
        """One link of a chain of references."""
        owners = [Function(side.relative(file), scope or "<module>") for file, scope in step.scopes]
        if step.file and step.line:
            owners.append(side.place((step.file, step.line, "<module>")))
            if step.form != "variable":
                self.functions[owners[-1]] += weight
        keys = re.findall(r"\['(\w+)'\]", step.name) or [step.key]
        for name in filter(str.isidentifier, (keys[-1], step.attribute)):
            self.names.append((name, weight, owners))
            weight /= 2  # A key says more than the dictionary that it is in.
