"""One side with some of the other's changed lines laid over it: which are worth trying, and the files that result."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection
from math import fsum

from ...results.result import Point
from . import differences, statements
from .differences import Difference
from .needs import Needs
from .sources import Sources, is_signature
from .statements import FUNCTIONS, IMPORTS, Statement

#: A line that calls a well-ranked function, or stops calling it, is nearly as likely as the function.
_INHERITED = 0.9
_LARGE = 0.1  # of the change
_FRAME = re.compile(r'File "([^"]+)", line \d+, in (\S+)')
_CALLED = re.compile(r"([\w.]+)\(\)")


#: What a difference can explain: for each clue in the recordings, a share of the change.
Shares = dict[int, float]


def merged(one: Shares, other: Shares, factor: float = 1) -> Shares:
    return {clue: max(one.get(clue, 0), factor * other.get(clue, 0)) for clue in sorted(one | other)}


class Overlay:
    def __init__(self, base: Sources, donor: Sources, blame: Callable[[Difference], Shares]) -> None:
        self.base, self.donor = base, donor
        found = [each for file in sorted(base.files | donor.files) for each in differences.in_file(file, base, donor)]
        live = dict.fromkeys(each for each in found if self._is_live(each))
        self.needs = Needs(base, donor, found, live)
        needs = {each: self.needs.of(each) for each in live}
        idle = self._only_serving(needs)
        shares = {each: blame(each) for each in live}
        for each in live.keys() - idle:
            for other in (other for other in idle if other in needs[each] or each in needs[other]):
                shares[each] = merged(shares[each], shares[other], _INHERITED)
        #: The differences that can bear on the run, in the order in which to try them.
        self.hunks = self._ordered({each: shares[each] for each in live if each not in idle})

    def _ordered(self, shares: dict[Difference, Shares]) -> list[Difference]:
        """After the best comes the best for each large clue, since a change may have parts that only work together."""
        order = sorted(shares, key=lambda each: (self._is_unread(each), -fsum(shares[each].values())))
        best: dict[int, tuple[float, Difference]] = {}
        for each in order:
            best |= {clue: (size, each) for clue, size in shares[each].items() if size > best.get(clue, [_LARGE])[0]}
        parts = [each for _, each in sorted(best.values(), key=lambda pair: -pair[0])]
        return list(dict.fromkeys([*order[:1], *parts, *order]))

    def first(self, count: int | None) -> frozenset[Difference]:
        """That many of the best hunks, not counting those that come with another anyway."""
        chosen, laid = set[Difference](), set[Difference]()
        for each in self.hunks:
            if each not in laid and len(chosen) != count:
                chosen.add(each)
                laid |= self.needs.complete([each])
        return frozenset(chosen)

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
            if self.base.data(each.file) is None or all(part.only_declares for part in (statement, *others)):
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

        left = [each for each in self.hunks if each not in laid]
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
