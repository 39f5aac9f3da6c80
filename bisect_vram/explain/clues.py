"""Where the search for a changed line begins: the statements that allocate the memory, hold it, or free it."""

from __future__ import annotations

import ast
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from ..results.result import Change
from .outline import MODULE
from .pair import Pair
from .program import EXITS, Node, Program
from .record import Moment, is_about_segments
from .side import Function

#: How much of the blame passes to a statement: one that is seen to matter, one that may, and one that hardly can.
SEEN, POSSIBLE, UNLIKELY = 0.9, 0.6, 0.2

Steps = Iterator[tuple[Node, float]]


class Clue(NamedTuple):
    share: float  # of the change
    statements: list[tuple[Node, float]]  # each with its part of the blame


def gather(change: Change, pair: Pair) -> Iterator[Clue]:
    suspects, programs = pair.leads.suspects, {each.sources.side: each for each in pair.programs}
    for (side, stack), share in suspects.stacks.items():
        yield Clue(share, list(_along(pair, programs[side], stack)))
    for place, share in suspects.functions.items():
        yield Clue(share, [(node, SEEN) for each in pair.programs for node in each.nodes(place)])
    for name, share, owners in suspects.names:
        inside = [step for owner in owners if pair.is_tested(owner.file) for step in _naming(pair, name, owner)]
        yield Clue(share, [*inside, *by_name(list(pair.setters(name)), POSSIBLE)])
    larger, size = pair.programs[change.direction == "regression"], abs(change.after_bytes - change.before_bytes) or 1
    yield Clue(1, [(node, min(1, freed / size)) for node, freed in _freeing(pair, pair.other[larger], change.metric)])
    for extra, nodes in _keeping(pair, larger, change.metric):
        yield Clue(min(1, extra / size), [(node, POSSIBLE) for node in nodes])


def of_switch(pair: Pair, setting: str) -> Clue:
    """A setting that was measured to undo the change points to the later side's statements that it turns on or off."""
    name = setting.partition("=")[0].lstrip("-").replace("-", "_")
    later, found = pair.programs[1], []
    files = (file for file in sorted({*pair.leads.tested, *later.sources.files}) if pair.is_tested(file))
    for test in (node for file in files if name in later.sources.words(file) for node in later.mentioning(name, file)):
        if isinstance(test.statement.node, ast.If) and name in test.names.read | test.members:
            nodes = later.nodes(test.place)
            decided = [each for each in nodes if test in each.guards]
            if any(isinstance(each.statement.node, EXITS) for each in decided):
                decided = nodes[nodes.index(test) + 1 :]
            found += [test, *(each for each in decided if each.ran)]
    return Clue(1, [(node, strength * (1 if node.stores else SEEN)) for node, strength in by_name(found, 1)])


def by_name(nodes: list[Node], strength: float) -> Steps:
    """The more functions use a name, the less it says which of them is meant."""
    functions = len({node.place for node in nodes})
    return ((node, strength / functions**0.5) for node in nodes)


def _along(pair: Pair, program: Program, stack: int) -> Steps:
    """The lines of a stack, the innermost most, and faintly the rest of their functions."""
    side, strength = program.sources.side, 1.0
    for frame in side.record.stack(stack):
        file = side.relative(frame[0])
        if pair.is_tested(file) and (node := program.at((file, frame[1] - 1))):
            yield node, strength
            near = [*program.nodes(node.place), *pair.across(node)]
            yield from ((each, strength * UNLIKELY) for each in near if not each.is_signature)
            if not side.passes_on(frame):
                strength *= SEEN if pair.is_decided_by_caller(node) and not pair.is_new(node) else POSSIBLE


def _naming(pair: Pair, name: str, owner: Function) -> Steps:
    """The statements of a holder's class or function that fill it, and less so those that only mention it."""
    for node in (node for program in pair.programs for node in program.mentioning(name, owner.file)):
        if owner.function == MODULE or f"{node.place.function}.".startswith(f"{owner.function}."):
            sets = name in {*node.names.bound, *dict(node.settings)}
            if sets or name in node.names.read | node.members:
                yield node, 1 if sets and not node.is_constant else POSSIBLE


def _freeing(pair: Pair, smaller: Program, metric: str) -> Iterator[tuple[Node, int]]:
    """The bytes that statements give back on the smaller side, and not on the larger."""
    freed = Counter[Node]()
    for program in pair.programs:
        for line, sizes in program.sources.freed.items():
            if node := program.at(line):
                freed[node] = max(freed[node], *(each[is_about_segments(metric)] for each in sizes))
    for node in (each for each in freed if each.program is smaller):
        instead = [twin] if (twin := pair.twin(node)) else filter(pair.is_changed, pair.across(node))
        yield node, freed[node] - max((freed[each] for each in instead), default=0)


def _keeping(pair: Pair, larger: Program, metric: str) -> list[tuple[int, list[Node]]]:
    """For each size of block of which the larger side has more: those bytes, and its new statements that store one."""
    extra = Counter[int]()
    for program in pair.programs:
        for group in (program.sources.side.record.moment(metric) or Moment()).groups:
            for size, total in group.sizes:
                extra[size] += total if program is larger else -total
    storing = defaultdict(list)
    for line, variables in larger.sources.values.items():
        sizes = [(name, size) for name, values in variables.items() for _, size in values if extra[size] > 0]
        for node in larger.nodes(first.place) if sizes and (first := larger.at(line)) else ():
            for name, size in sizes:
                if name in node.keeps and not pair.twin(node):
                    storing[size].append(node)
    return [(extra[size], nodes) for size, nodes in storing.items()]
