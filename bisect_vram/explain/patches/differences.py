"""What it takes to turn one version of a file into the other, in whole statements.

A line diff would cut through brackets and blocks. Nearly any subset of these differences is valid Python.
"""

from __future__ import annotations

import ast
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher

from ..outline import MODULE
from .sources import Sources
from .statements import DEFINITIONS, FUNCTIONS, IMPORTS, SourceFile, Statement

_ALIKE = 0.6  # Two blocks whose headers differ are one block, edited, if this much of their code is the same.


@dataclass(eq=False)
class Difference:
    """The *base* is the side that is edited, and the *donor* the side that the new lines come from."""

    file: str
    owners: tuple[tuple[Statement, Statement], ...]  # the classes and functions around it, in the base and the donor
    removed: Sequence[Statement]
    added: Sequence[Statement]
    at: int  # the line of the base before which ``text`` goes
    text: list[bytes] = field(default_factory=list)

    @property
    def scope(self) -> str:
        return ".".join(base.name or "" for base, _ in self.owners) or MODULE

    @property
    def in_function(self) -> bool:
        return any(isinstance(base.node, FUNCTIONS) for base, _ in self.owners)


def in_file(file: str, base: Sources, donor: Sources) -> list[Difference]:
    """A file that the base lacks is one difference. One that does not parse has none."""
    if base.data(file) == donor.data(file) or not (new := donor.parsed(file)):
        return []
    if base.data(file) is None:
        return [Difference(file, (), [], [Statement(new.module, range(len(new.lines)))], 0, new.lines)]
    old = base.parsed(file)
    return between(file, old, new) if old else []


def between(file: str, base: SourceFile, donor: SourceFile) -> list[Difference]:
    return list(_Comparison(file, base, donor).blocks(base.statements, donor.statements, 0, ()))


def lay(lines: Sequence[bytes], chosen: Collection[Difference]) -> bytes:
    """The base file with these differences made."""
    gone = {number for each in chosen for statement in each.removed for number in statement.lines}
    coming: dict[int, list[bytes]] = {}
    for each in sorted(chosen, key=lambda each: each.added[0].lines.start if each.added else 0):
        coming.setdefault(each.at, []).extend(each.text)
    result = []
    for number in range(len(lines) + 1):
        result += coming.get(number, []) + ([] if number in gone else list(lines[number : number + 1]))
    return b"".join([*(line if line.endswith(b"\n") else line + b"\n" for line in result[:-1]), *result[-1:]])


class _Comparison:
    def __init__(self, file: str, base: SourceFile, donor: SourceFile) -> None:
        self._file, self._base, self._donor = file, base, donor

    def blocks(
        self, old: list[Statement], new: list[Statement], start: int, owners: tuple[tuple[Statement, Statement], ...]
    ) -> Iterator[Difference]:
        in_function = any(isinstance(base.node, FUNCTIONS) for base, _ in owners)
        in_order = _aligned(old, new)
        pairs = in_order | ({} if in_function else _namesakes(old, new, in_order))
        for one, other in pairs.items():
            yield from self._pair(old[one], new[other], owners)
        partners = set(pairs.values())
        bounds = [(-1, -1), *sorted(in_order.items()), (len(old), len(new))]
        for (one, other), (one_end, other_end) in zip(bounds, bounds[1:], strict=False):
            removed = [old[index] for index in range(one + 1, one_end) if index not in pairs]
            added = [new[index] for index in range(other + 1, other_end) if index not in partners]
            at = old[one].lines.stop if one >= 0 else start
            if in_function:
                yield from self._made(owners, removed, added, at)
            else:
                yield from self._singly(owners, removed, added, at, old)

    def _pair(
        self, old: Statement, new: Statement, owners: tuple[tuple[Statement, Statement], ...]
    ) -> Iterator[Difference]:
        if _text(self._base, [old]) == _text(self._donor, [new]):
            return
        if old.parts and new.parts and old.indent == new.indent:
            defines = old.kind == "statement" and isinstance(old.node, DEFINITIONS)
            yield from self.blocks(old.parts, new.parts, old.lines.start, (*owners, (old, new)) if defines else owners)
        else:
            yield from self._made(owners, [old], [new], old.lines.start)

    def _singly(
        self,
        owners: tuple[tuple[Statement, Statement], ...],
        removed: list[Statement],
        added: list[Statement],
        at: int,
        block: list[Statement],
    ) -> Iterator[Difference]:
        """Outside functions, neighbouring definitions are independent.

        A module keeps its imports and definitions: unused they do nothing, and another module may still import them.
        """
        for statement in removed:
            if isinstance(statement.node, IMPORTS):
                at = statement.lines.stop
            elif statement.name and owners:
                yield from self._made(owners, [statement], [], at)
        imports = [statement.node for statement in block if added and isinstance(statement.node, IMPORTS)]
        known = {_imported(each) for node in imports for each in _single_imports(node)}
        for statement in added:
            for node in _single_imports(statement.node):
                if _imported(node) not in known:
                    line = self._donor.lines[node.lineno - 1]
                    text = line[: node.col_offset] + ast.unparse(node).encode() + line[len(line.rstrip(b"\r\n")) :]
                    yield Difference(self._file, owners, [], [Statement(node, statement.lines)], at, [text])
            if statement.name:
                yield from self._made(owners, [], [statement], at)
        rest = (
            [each for each in side if not (each.name or isinstance(each.node, IMPORTS))] for side in (removed, added)
        )
        yield from self._made(owners, next(rest), next(rest), at)

    def _made(
        self, owners: tuple[tuple[Statement, Statement], ...], old: list[Statement], new: list[Statement], at: int
    ) -> Iterator[Difference]:
        if [each.code for each in old if each.code] != [each.code for each in new if each.code]:
            yield Difference(self._file, owners, old, new, old[0].lines.start if old else at, _text(self._donor, new))


def _text(source: SourceFile, statements: Sequence[Statement]) -> list[bytes]:
    return [line for each in statements for line in source.lines[each.lines.start : each.lines.stop]]


def _single_imports(node: ast.AST) -> list[ast.Import | ast.ImportFrom]:
    if isinstance(node, ast.ImportFrom):
        return [ast.copy_location(ast.ImportFrom(node.module, [name], node.level), node) for name in node.names]
    return [ast.copy_location(ast.Import([name]), node) for name in node.names] if isinstance(node, ast.Import) else []


def _imported(node: ast.Import | ast.ImportFrom) -> tuple[object, ...]:
    return getattr(node, "level", 0), getattr(node, "module", None), node.names[0].name, node.names[0].asname


def _aligned(old: list[Statement], new: list[Statement]) -> dict[int, int]:
    """The statements of two blocks that are versions of each other, by their places, in the same order in both."""
    if old and old[0].kind == "clause":  # An ``if`` can only stand for an ``if``, whatever its condition.
        keys = [["first", *(each.key for each in side[1:])] for side in (old, new)]
    else:
        keys = [[each.key for each in side] for side in (old, new)]
    pairs = {}
    for tag, start, end, other, other_end in SequenceMatcher(None, keys[0], keys[1], autojunk=False).get_opcodes():
        for one in range(start, end):
            match = next((at for at in range(other, other_end) if tag == "equal" or _alike(old[one], new[at])), None)
            if match is not None:
                pairs[one], other = match, match + 1
    return pairs


def _alike(old: Statement, new: Statement) -> bool:
    if not (old.parts and new.parts) or type(old.node) is not type(new.node) or isinstance(old.node, DEFINITIONS):
        return False
    return SequenceMatcher(None, old.leaves, new.leaves).quick_ratio() >= _ALIKE


def _namesakes(old: list[Statement], new: list[Statement], taken: dict[int, int]) -> dict[int, int]:
    """Definitions that moved within their file or class, and names that were given another value."""

    def named(block: list[Statement], but: Collection[int]) -> dict[tuple[str, int], int]:
        seen, found = Counter[str](), {}
        for index, statement in enumerate(block):
            if statement.name and index not in but:
                seen[statement.name] += 1
                found[statement.name, seen[statement.name]] = index
        return found

    ours, theirs = named(old, taken), named(new, taken.values())
    return {index: theirs[name] for name, index in ours.items() if name in theirs}
