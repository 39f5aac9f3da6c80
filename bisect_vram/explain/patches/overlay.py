"""One side with some of the other's changed lines laid over it: which are worth trying, and the files that result."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence

from ...results.result import Point
from . import differences, statements
from .differences import Difference
from .needs import Needs
from .sources import Sources, is_signature
from .statements import FUNCTIONS, IMPORTS, Statement

#: A line that calls a well-ranked function, or stops calling it, is nearly as likely as the function.
_INHERITED = 0.9
_FRAME = re.compile(r'File "([^"]+)", line \d+, in (\S+)')
_CALLED = re.compile(r"([\w.]+)\(\)")

Rank = Callable[[Sequence[Difference]], list[float]]


class Overlay:
    """``rank`` scores differences by how near they are to the memory."""

    def __init__(self, base: Sources, donor: Sources, rank: Rank) -> None:
        self.base, self.donor = base, donor
        found = [each for file in sorted(base.files | donor.files) for each in self._differences(file)]
        live = dict.fromkeys(each for each in found if self._is_live(each))
        self.needs = Needs(base, donor, found, live)
        scores = dict(zip(live, rank(list(live)), strict=True))
        needs = {each: self.needs.of(each) for each in live}
        idle = self._only_serving(needs)
        for each in live.keys() - idle:
            served = [other for other in idle if other in needs[each] or each in needs[other]]
            scores[each] = max([scores[each], *(_INHERITED * scores[other] for other in served)])
        groups: dict[object, list[Difference]] = defaultdict(list)
        worth_trying = (each for each in live if each not in idle)
        for each in sorted(worth_trying, key=lambda each: (self._is_unread(each), -scores[each])):
            groups[(each.file, each.scope) if each.in_function else each].append(each)
        #: The differences that can bear on the run, by function, the likeliest first.
        self.functions = [tuple(group) for group in groups.values()]

    def _differences(self, file: str) -> list[Difference]:
        if self.base.data(file) == self.donor.data(file) or not (donor := self.donor.parsed(file)):
            return []
        if self.base.data(file) is None:
            return [Difference(file, (), [], [Statement(donor.module, range(len(donor.lines)))], 0, donor.lines)]
        base = self.base.parsed(file)
        return differences.between(file, base, donor) if base else []

    def _is_live(self, one: Difference) -> bool:
        """Whether a run reached it. A function counts if it was called, and a class or an import if it was named."""
        for side, (sources, own) in enumerate(((self.base, one.removed), (self.donor, one.added))):
            for statement in own:
                of_owner = is_signature(statement) or (statement.kind == "header" and not one.in_function)
                subject = one.owners[-1][side] if of_owner and one.owners else statement
                if sources.ran(one.file, subject):
                    return True
                if sources.ran_on_import(one.file, statement) and not isinstance(subject.node, FUNCTIONS):
                    name = _imported_name(subject) or (subject.name if subject.parts else None)
                    if name is None or name in sources.words_run:
                        return True
        return False

    def _is_unread(self, one: Difference) -> bool:
        """A constant that no function named. The script may still read it, but most are messages and tables."""
        names = {statement.name for statement in (*one.removed, *one.added)}
        return (
            not one.owners and None not in names and not (names & self.base.words_run or names & self.donor.words_run)
        )

    def _only_serving(self, needs: dict[Difference, set[Difference]]) -> set[Difference]:
        """Files, imports and definitions that one side lacks, and that do nothing but for the lines which use them."""
        needed = frozenset[Difference]().union(*needs.values())
        idle = set()
        for each, own in needs.items():
            [statement, *others] = [*each.removed, *each.added]
            name = statement.name or _imported_name(statement)
            if self.base.data(each.file) is None:
                idle.add(each)
            elif others or each.in_function or not name:
                continue
            elif isinstance(statement.node, IMPORTS):
                idle |= set() if name in self.base.words(each.file) else {each}
            elif name not in (self.base if each.added else self.donor).words_run:
                idle |= {each} if (each in needed if each.added else own) else set()
        return idle

    def files(self, laid: Collection[Difference]) -> dict[str, bytes] | None:
        """The content of each file that changes, or None if one of them would not be Python."""
        made = {}
        for file in sorted({each.file for each in laid}):
            lines = (self.base.data(file) or b"").splitlines(keepends=True)
            made[file] = differences.lay(lines, [each for each in laid if each.file == file])
        return made if all(map(statements.parse, made.values())) else None

    def mended(self, failure: Point, chosen: frozenset[Difference]) -> frozenset[Difference]:
        """What to lay after ``chosen`` failed: the rest of the functions that the error names or passed through.

        If those are whole already, the innermost of them is given up instead.
        """
        laid, frames = self.needs.complete(chosen), _FRAME.findall(failure.log_tail)
        named = _CALLED.findall(failure.reason or "")

        def is_in(one: Difference, path: str, function: str) -> bool:
            return path.endswith(f"/{one.file}") and one.scope.rpartition(".")[2] == function

        left = [each for group in self.functions for each in group if each not in laid]
        more = {each for each in left if each.scope in named}
        for frame in reversed(frames):
            more = more or {each for each in left if each.in_function and is_in(each, *frame)}
        for frame in [] if more else reversed(frames):
            if less := {each for each in chosen if any(is_in(part, *frame) for part in self.needs.complete([each]))}:
                return chosen - less
        return chosen | more


def _imported_name(statement: Statement) -> str | None:
    node = statement.node
    return (node.names[0].asname or node.names[0].name.partition(".")[0]) if isinstance(node, IMPORTS) else None
