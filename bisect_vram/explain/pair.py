"""The two sides' code, set against each other: what was changed, what ran on one side only, and which values differ."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache

from .causes import Leads
from .moves import counterpart
from .patches import differences
from .patches.differences import Difference
from .patches.sources import Sources, words_of
from .program import Node, Program
from .side import Function, top_level

_MOST_FILES = 30


class Pair:
    """``sources`` are the earlier and the later side's, both with their traces or both without."""

    def __init__(self, leads: Leads, sources: Sequence[Sources]) -> None:
        self.leads, self.programs = leads, [Program(each) for each in sources]
        old, new = self.programs
        self.other, self.traced = {old: new, new: old}, old.traced and new.traced
        named = {place.file for _, _, owners in leads.suspects.names for place in owners}
        #: Where a name is looked up. Without a trace, nothing says which of its many uses ran.
        self._files = sorted(filter(self.is_tested, named | sources[0].files | sources[1].files))
        self.differences, self._changed_lines = cache(self._differences), cache(self._lines_given)
        self._counterpart, self.twin = cache(self._find_counterpart), cache(self._find_twin)
        self._changed_words, self.switches = cache(self._words_that_differ), cache(self._switches)

    def is_tested(self, file: str) -> bool:
        return file in self.leads.tested or top_level(file) in self.leads.blamed

    def _differences(self, donor: Program, file: str) -> list[Difference]:
        return differences.in_file(file, self.other[donor].sources, donor.sources)

    def _lines_given(self, donor: Program, file: str) -> set[int]:
        return {line for one in self.differences(donor, file) for each in one.added for line in each.lines}

    def is_changed(self, node: Node) -> bool:
        file = node.place.file
        return self.is_tested(file) and node.statement.lines[-1] in self._changed_lines(node.program, file)

    def is_new(self, node: Node) -> bool:
        """Changed, and neither just moved nor an edit to a function that the other side never calls."""
        unused, twin = self.across(node) and not self.called_on_both(node), self.twin(node)
        return self.is_changed(node) and not (unused or (twin and twin.ran))

    def changed_functions(self, most: int) -> dict[Function, list[Node]]:
        """Those with changed statements that ran. The search ends once there are more than ``most``."""
        found: dict[Function, list[Node]] = defaultdict(list)
        for file in sorted({*self._files, *self.leads.tested}):
            for program in self.programs:
                for node in dict.fromkeys(program.at((file, line)) for line in self._changed_lines(program, file)):
                    if node and node.ran and not node.is_unread:
                        found[node.place].append(node)
            if len(found) > most:
                break
        return found

    def unreadable(self) -> list[str]:
        """The files that differ and cannot be compared, such as those in newer syntax than our own Python's."""
        old, new = (each.sources for each in self.programs)
        changed = [file for file in sorted({*self._files, *self.leads.tested}) if old.data(file) != new.data(file)]
        return [file for file in changed if any(side.data(file) and not side.parsed(file) for side in (old, new))]

    def across(self, node: Node) -> list[Node]:
        """The statements of its function on the other side, wherever that has moved."""
        return self._counterpart(node.program, node.place)

    def _find_counterpart(self, program: Program, place: Function) -> list[Node]:
        other = self.other[program]
        moved = place if other.nodes(place) else counterpart(place, program.sources.side, other.sources.side)
        return other.nodes(moved) if moved else []

    def _find_twin(self, node: Node) -> Node | None:
        """The same statement on the other side."""
        mine, theirs = (
            [each for each in nodes if each.statement.code == node.statement.code]
            for nodes in (node.program.nodes(node.place), self.across(node))
        )
        if len(mine) == len(theirs):
            return theirs[mine.index(node)]
        return None if self.is_changed(node) else max(theirs, key=lambda each: each.ran, default=None)

    def is_one_sided(self, node: Node) -> bool:
        twin = self.twin(node)
        return self.traced and not (twin and twin.ran == node.ran)

    def called_on_both(self, node: Node) -> bool:
        return not node.definition or any(each.ran for each in self.across(node))

    def allocates_on_one_side(self, node: Node) -> bool:
        """Both sides have its function, and the recordings leave it open whether both call it."""
        allocates = {each.program.allocates_in(each.place) for each in (node, *self.across(node)[:1])}
        return len(allocates) > 1

    def value_differs(self, node: Node, variable: str) -> bool | None:
        """None if the traces do not tell. Of most objects they have only the class."""
        across = self.across(node)
        mine, theirs = node.values(variable), across[0].values(variable) if across else set()
        if not (mine and theirs) or (mine == theirs and any(sketch.isidentifier() for sketch, _ in mine)):
            return None
        return mine != theirs

    def is_decided_by_caller(self, node: Node) -> bool:
        """Whether only one side calls its function, or passes other arguments for it to read."""
        signatures = (each for each in node.program.nodes(node.place) if each.is_signature)
        parameters = [name for each in signatures for name in each.names.bound & node.names.read]
        one_sided = self.traced and not self.called_on_both(node)
        return one_sided or any(self.value_differs(node, name) for name in parameters)

    def setters(self, name: str) -> Iterator[Node]:
        """The statements that give a name a value which the other side does not give it there."""
        for node in self.mentioning(name):
            mine = {each for each in node.settings if each[0] == name}
            if mine and mine.difference(*(each.settings for each in self.across(node) if each.ran)):
                yield node

    def _switches(self, program: Program, file: str) -> list[Node]:
        """The file's changed constants and class attributes that were seen to send some ``if`` the other way."""
        lines = sorted(self._changed_lines(program, file)) if self.is_tested(file) else []
        changed = dict.fromkeys(node for line in lines if (node := program.at((file, line))))
        return [
            node
            for node in changed
            if node.ran and not node.definition and isinstance(node.statement.node, ast.Assign | ast.AnnAssign)
            if any(self._parts_at(test, name) for name in node.names.bound for test in self.mentioning(name))
        ]

    def _parts_at(self, test: Node, name: str) -> bool:
        if name not in test.names.read | test.members or self.is_one_sided(test):
            return False
        decided = (each for each in test.program.nodes(test.place) if test in each.guards)
        return any(each.ran and self.is_one_sided(each) for each in decided)

    def mentioning(self, name: str) -> Iterator[Node]:
        """Only files that have the word on a line that ran or changed are parsed. One that many have is no lead."""
        for program in self.programs:
            files = [
                file
                for file in self._files
                if name in self._changed_words(file) or name in program.sources.words_run_in(file)
            ]
            for file in files if len(files) <= _MOST_FILES else ():
                yield from program.mentioning(name, file)

    def _words_that_differ(self, file: str) -> set[str]:
        old, new = (set((each.sources.data(file) or b"").splitlines()) for each in self.programs)
        return words_of(old ^ new)
