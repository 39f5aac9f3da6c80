"""Follows the memory back to the changed lines.

From each clue, blame goes to whatever can have made a statement run or act differently, and fades with each step.
A changed statement scores the shares of the change that reach it.
"""

from __future__ import annotations

import ast
import heapq
from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from itertools import count
from math import fsum

from ..results.result import Change
from . import clues
from .clues import POSSIBLE, SEEN, UNLIKELY, Clue, Steps, by_name
from .outline import MODULE
from .pair import Pair
from .patches.differences import Difference
from .patches.overlay import Shares, merged
from .program import EXITS, Node

#: Blame is followed until it is this little of its clue, or this little of the whole change.
_FAINTEST, _LEAST_SHARE = 0.05, 0.001


class Blame:
    def __init__(self, change: Change, pair: Pair) -> None:
        self.pair = pair
        self._steps, self._setters = cache(self._find_steps), cache(self._find_setters)
        self.shares: dict[Node, Shares] = defaultdict(dict)  # of the changed statements
        self._numbers = count()
        for clue in clues.gather(change, pair):
            self.follow(clue)

    def follow(self, clue: Clue) -> None:
        number = next(self._numbers)
        for node, strength in self._spread(clue).items():
            if node.ran and self.pair.is_changed(node):
                self.shares[node][number] = clue.share * strength * (1 if self.pair.is_new(node) else UNLIKELY)

    def score(self, nodes: Iterable[Node | None]) -> float:
        """The share of the change that those statements can explain. No clue counts twice."""
        return fsum(self._reaching(nodes).values())

    def on(self, base: int, one: Difference) -> Shares:
        """Of a difference that is laid over the earlier side (0) or the later one (1)."""
        sides = (self.pair.programs[base], one.removed), (self.pair.programs[1 - base], one.added)
        return self._reaching({side.at((one.file, line)) for side, own in sides for each in own for line in each.lines})

    def _reaching(self, nodes: Iterable[Node | None]) -> Shares:
        best: Shares = {}
        for node in filter(None, nodes):
            best = merged(best, self.shares.get(node, {}))
        return best

    def _spread(self, clue: Clue) -> dict[Node, float]:
        """The strongest way to each statement."""
        order, reached = count(), dict[Node, float]()
        waiting = sorted((-strength, next(order), node) for node, strength in clue.statements)
        while waiting:
            minus, _, node = heapq.heappop(waiting)
            if node not in reached and -minus >= _FAINTEST and -minus * clue.share >= _LEAST_SHARE:
                reached[node] = -minus
                for other, left in self._steps(node):
                    heapq.heappush(waiting, (minus * left, next(order), other))
        return reached

    def _find_steps(self, node: Node) -> list[tuple[Node, float]]:
        if node.is_signature:
            return []
        steps = [*self._versions(node), *self._why_it_ran(node), *(self._inputs(node) if node.ran else ())]
        # A new statement explains itself, so less goes on to the functions that were changed to serve it.
        onward = POSSIBLE if self.pair.is_new(node) else 1
        return [(each, left * (1 if each.place == node.place else onward)) for each, left in steps]

    def _versions(self, node: Node) -> Steps:
        """The statement on the other side, or else those that set the same thing there."""
        if twin := self.pair.twin(node):
            yield twin, 1
            return
        for each in self.pair.across(node):
            if node.sets & each.sets and not (each.is_signature or self.pair.twin(each)):
                yield each, POSSIBLE

    def _why_it_ran(self, node: Node) -> Steps:
        """Where a statement ran on one side only, this leads to the place at which the two paths part."""
        pair, parted = self.pair, self.pair.is_one_sided(node)
        for guard in node.guards:
            surrounds = isinstance(guard.statement.node, ast.With | ast.expr)
            yield guard, SEEN if parted else POSSIBLE if surrounds or not pair.traced else UNLIKELY
        if parted and node.ran and not pair.called_on_both(node):
            yield from _callers(node, SEEN)
            name = node.place.function.partition(".")[0]  # Some line chose this class, or this function.
            users = (each for each in pair.mentioning(name) if each.program is node.program and name in each.names.read)
            yield from by_name(list(filter(pair.is_one_sided, users)), SEEN)
            # Or a switch beside it did, by a way that no name shows, which counts as two uncertain steps.
            yield from by_name(pair.switches(node.program, node.place.file), POSSIBLE**2)
        elif parted and node.ran and (twin := pair.twin(node)):  # The other side may have left before it.
            for each in pair.across(node)[: pair.across(node).index(twin)]:
                if each.ran and isinstance(each.statement.node, EXITS) and pair.is_one_sided(each):
                    yield each, SEEN

    def _inputs(self, node: Node) -> Steps:
        """What set the names that it reads. A variable matters most where the traces show it to differ."""
        nodes = node.program.nodes(node.place)
        earlier = [each for each in reversed(nodes[: nodes.index(node)]) if each.ran]
        for name in node.names.read - {"self"}:
            differs = self.pair.value_differs(node, name)
            left = POSSIBLE if differs is None else SEEN if differs else UNLIKELY
            binders = [each for each in earlier if name in each.sets]
            for each in (each for each in binders if not each.is_signature):
                yield each, left
                left *= SEEN
            if not binders:  # A global, or a function.
                found = [step for step in self._setters(name) if _defines(step[0], name)]
            elif binders[-1].is_signature:  # A parameter. Another function's default for that name is nothing to it.
                found = [step for step in self._setters(name) if step[0] is binders[-1] or not step[0].is_signature]
                found += _callers(node, 1) if differs else ()
            else:
                found = []
            yield from ((each, left * strength) for each, strength in found)
        for name in node.members:
            yield from ((each, POSSIBLE * strength) for each, strength in self._setters(name))

    def _find_setters(self, name: str) -> list[tuple[Node, float]]:
        """A function's changed ``return`` counts a little less than an assignment."""
        found = by_name(list(self.pair.setters(name)), 1)
        return [(node, left * (SEEN if node.name == name else 1)) for node, left in found]


def _defines(node: Node, name: str) -> bool:
    """Whether it is part of the function of that name, or gives that global a value. A key of a table does not."""
    return node.place.function == name or (node.place.function == MODULE and name in node.sets)


def _callers(node: Node, strength: float) -> Steps:
    """They share the blame, since any one of them may have made the call that matters."""
    callers = list(filter(None, map(node.program.at, sorted(node.program.sources.callers.get(node.first_line, ())))))
    return ((each, strength / len({each.place for each in callers})) for each in callers)
