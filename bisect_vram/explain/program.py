"""One side's code as single statements, each with the conditions that it runs under and the names that it touches."""

from __future__ import annotations

import ast
import builtins
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

from .outline import MODULE
from .patches.names import SETTERS, Names, names_in
from .patches.sources import Line, Sources, words_of
from .patches.statements import DEFINITIONS, FUNCTIONS, IMPORTS, Statement, does_nothing, essence
from .side import Function

EXITS = (ast.Return, ast.Raise, ast.Continue, ast.Break)
_USE_THEIR_KEYWORDS = set(dir(builtins)) - {"dict"}  # The ``key`` of ``sorted`` reaches no other function.
_FILLS = ("append", "add", "extend", "update", "insert", "setdefault", "clear", "pop", "remove")


@dataclass(eq=False)
class Node:
    """A simple statement, a decorator, or the header of a block."""

    program: Program
    place: Function
    statement: Statement
    definition: Statement | None  # of the function that it is in
    guards: Sequence[Node]  # the headers that decide whether it runs; at the top of a function, the decorators

    @property
    def name(self) -> str:
        """Of its function, without the class."""
        return self.place.function.rpartition(".")[2]

    @property
    def is_signature(self) -> bool:
        return isinstance(self.statement.node, DEFINITIONS) and self.statement.kind == "header"

    @property
    def is_constant(self) -> bool:
        """Whether it only assigns something like ``None`` or ``[]``."""
        value = getattr(self.statement.node, "value", None)
        return value is not None and not names_in([value]).read

    @cached_property
    def ran(self) -> bool:
        """Without a trace, any line may have. A decorator or a signature counts if its function was called."""
        sources, file, node = self.program.sources, self.place.file, self.statement.node
        if not self.program.traced:
            return True
        if isinstance(node, FUNCTIONS) or (self.definition and isinstance(node, ast.expr)):
            return sources.ran(file, self.definition or self.statement)
        return sources.ran(file, self.statement) or sources.ran_on_import(file, self.statement)

    @cached_property
    def names(self) -> Names:
        return names_in([self.statement.node], in_function=True)

    @cached_property
    def sets(self) -> set[str]:
        return {*self.names.bound, *self.stores}

    @property
    def is_unread(self) -> bool:
        """Whether it only defines the version, or names outside any function that no function read."""
        names = set() if self.definition else self.names.bound
        unread = self.program.traced and names and names.isdisjoint(self.program.sources.words_run)
        return bool(unread) or names == {"__version__"}

    @cached_property
    def members(self) -> set[str]:
        """The attributes that it reads, and its strings, which may be keys."""
        nodes = (each for each in ast.walk(self.statement.node) if isinstance(each, ast.Attribute))
        return {*(each.attr for each in nodes if isinstance(each.ctx, ast.Load)), *_strings(self.statement.node)}

    @property
    def keeps(self) -> set[str]:
        """The variables whose values it stores as they are."""
        nodes = list(ast.walk(self.statement.node)) if self.stores else []
        worked_on = {each.value for each in nodes if isinstance(each, ast.Attribute | ast.Subscript)}
        return {each.id for each in nodes if isinstance(each, ast.Name) and each not in worked_on}

    @cached_property
    def settings(self) -> set[tuple[str, str]]:
        """What it gives to other functions: a name that they know it by, and the code of the value."""
        top = self.statement.node
        found: list[tuple[str, ast.AST]] = [(self.name, top)] if isinstance(top, ast.Return | ast.expr) else []
        found += [(name, top) for name in [*self.stores, *([] if self.definition else self.names.bound)]]
        for node in ast.walk(top):
            if isinstance(node, ast.Call) and getattr(node.func, "id", "") not in _USE_THEIR_KEYWORDS:
                found += [(each.arg, each.value) for each in node.keywords if each.arg]
            elif isinstance(node, ast.Dict):
                items = zip(node.keys, node.values, strict=True)
                found += [(name, value) for key, value in items for name in _strings(key)]
            elif isinstance(node, ast.arguments):
                last = [*node.posonlyargs, *node.args][::-1][: len(node.defaults)][::-1]
                pairs = zip([*last, *node.kwonlyargs], [*node.defaults, *node.kw_defaults], strict=True)
                found += [(each.arg, default) for each, default in pairs if default]
        return {(name, essence(value)) for name, value in found}

    @cached_property
    def stores(self) -> list[str]:
        """The attributes and containers that it writes to: ``a`` in ``x.a = 1``, ``a[0] = 1`` and ``x.a.append(1)``."""
        node, targets = self.statement.node, []
        if isinstance(node, ast.Expr) and isinstance(call := node.value, ast.Call):
            if getattr(call.func, "attr", getattr(call.func, "id", "")) in SETTERS:
                return [name for argument in call.args[:2] for name in _strings(argument)]
            targets = [call.func.value] if isinstance(call.func, ast.Attribute) and call.func.attr in _FILLS else []
        for each in ast.walk(node):
            if isinstance(each, ast.Attribute | ast.Subscript) and not isinstance(each.ctx, ast.Load):
                targets.append(each)
        found: list[str] = []
        for target in targets:
            while isinstance(target, ast.Subscript):
                found, target = [*found, *_strings(target.slice)], target.value
            found.append(getattr(target, "attr", getattr(target, "id", "")))
        return found

    @property
    def first_line(self) -> Line:
        """Of its function, by which a trace knows that."""
        node = self.definition.node if self.definition else None
        lines = [each.lineno for each in (node, *node.decorator_list)] if isinstance(node, FUNCTIONS) else [0]
        return self.place.file, min(lines) - 1

    def values(self, variable: str) -> set[tuple[str, int]]:
        return self.program.sources.values.get(self.first_line, {}).get(variable, set())


class Program:
    """Files are parsed when they are first asked for."""

    def __init__(self, sources: Sources) -> None:
        self.sources, self.traced = sources, bool(sources.files)
        self.functions, self._by_line, self._by_word = cache(self._functions), cache(self._lines), cache(self._words)

    def nodes(self, place: Function) -> list[Node]:
        """Of a function, or directly in a class or a module."""
        return self.functions(place.file).get(place.function, [])

    def at(self, line: Line) -> Node | None:
        return self._by_line(line[0]).get(line[1])

    def allocates_in(self, place: Function) -> bool:
        side = self.sources.side
        lines = ((place.file, line - 1) for file, line, _ in side.record.frames if side.relative(file) == place.file)
        return any(node.place == place for node in map(self.at, lines) if node)

    def mentioning(self, name: str, file: str) -> list[Node]:
        """The statements that ran and have that word, with all of a function that is called so."""
        found = [node for line in self._by_word(file).get(name, ()) if (node := self.at((file, line)))]
        found += [each for node in found if node.is_signature and node.name == name for each in self.nodes(node.place)]
        return [node for node in dict.fromkeys(found) if node.ran and not isinstance(node.statement.node, IMPORTS)]

    def _words(self, file: str) -> dict[str, list[int]]:
        found = defaultdict(list)
        for number, line in enumerate((self.sources.data(file) or b"").splitlines()):
            for word in words_of([line]):
                found[word].append(number)
        return found

    def _lines(self, file: str) -> dict[int, Node]:
        return {
            line: node for nodes in self.functions(file).values() for node in nodes for line in node.statement.lines
        }

    def _functions(self, file: str) -> dict[str, list[Node]]:
        found: dict[str, list[Node]] = defaultdict(list)

        def visit(block: list[Statement], scope: str, definition: Statement | None, guards: list[Node]) -> None:
            for each in block:
                if not each.parts:
                    if not (each.only_declares or does_nothing(each.node)):
                        found[scope].append(Node(self, Function(file, scope), each, definition, guards))
                        if isinstance(each.node, ast.expr):
                            guards = [*guards, found[scope][-1]]
                elif isinstance(each.node, DEFINITIONS):
                    name = each.node.name if scope == MODULE else f"{scope}.{each.node.name}"
                    visit(each.parts, name, each if isinstance(each.node, FUNCTIONS) else None, [])
                else:
                    headers: list[Node] = []  # An ``else`` depends on the conditions before it too.
                    for clause in each.parts:
                        headers = [*headers, Node(self, Function(file, scope), clause.parts[0], definition, guards)]
                        found[scope].append(headers[-1])
                        visit(clause.parts[1:], scope, definition, headers)

        source = self.sources.parsed(file)
        visit(source.statements if source else [], MODULE, None, [])
        return found


def _strings(tree: ast.AST | None) -> Iterator[str]:
    for node in ast.walk(tree) if tree else ():
        if isinstance(node, ast.Constant) and isinstance(node.value, str) and node.value.isidentifier():
            yield node.value
