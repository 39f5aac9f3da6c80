"""A source file as a tree of statements, each with the lines that it takes up."""

from __future__ import annotations

import ast
import copy
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
DEFINITIONS = (*FUNCTIONS, ast.ClassDef)
IMPORTS = (ast.Import, ast.ImportFrom)
_BODIES = ("body", "orelse", "handlers", "finalbody", "decorator_list")
_HEADER = "header"
_NOT_CODE = ("annotation", "returns", "type_comment", "type_params", "kind", "simple")


@dataclass(eq=False)
class Statement:
    """A statement, or a part of one: a decorator, a clause such as ``elif``, or the header of either."""

    node: ast.AST
    lines: range  # counted from 0, with the comments and blank lines above it
    kind: str = "statement"  # or "clause" or "header"
    parts: list[Statement] = field(default_factory=list)
    indent: int = 0  # of its body

    @cached_property
    def code(self) -> str:
        """Equal where only comments, layout, docstrings or annotations differ."""
        return ",".join(self.leaves) if self.kind == "clause" else essence(self.node)

    @property
    def leaves(self) -> list[str]:
        """The code of each header and simple statement in it."""
        return [leaf for part in self.parts for leaf in part.leaves if leaf] if self.parts else [self.code]

    @property
    def only_declares(self) -> bool:
        """An annotation with no value. It does nothing, though a dataclass needs it for a field."""
        return isinstance(self.node, ast.AnnAssign) and self.node.value is None

    @cached_property
    def name(self) -> str | None:
        """What a definition or a plain assignment defines."""
        node = self.node
        if self.kind != "statement":
            return None
        if isinstance(node, DEFINITIONS):
            return node.name
        targets = node.targets if isinstance(node, ast.Assign) else [getattr(node, "target", None)]
        plain = isinstance(node, ast.Assign | ast.AnnAssign) and isinstance(targets[0], ast.Name)
        return getattr(targets[0], "id", None) if plain else None

    @property
    def key(self) -> str:
        """Equal for the two versions of one statement, though what is inside it may differ."""
        if self.kind == _HEADER:
            return _HEADER
        if isinstance(self.node, DEFINITIONS):
            return f"def {self.name}"
        if not self.parts:
            return self.code
        return self.parts[0].code if self.kind == "clause" else self.parts[0].key


@dataclass(eq=False)
class SourceFile:
    lines: list[bytes]  # with their ends, so that a patch fits the file byte for byte
    module: ast.Module
    statements: list[Statement]


def does_nothing(node: ast.AST) -> bool:
    return isinstance(node, ast.Pass) or (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant))


def _is_about_docstrings(node: ast.AST) -> bool:
    """Libraries also set them in code: ``f.__doc__``, ``_add_docstr`` and ``INPUTS_DOCSTRING``."""
    name = getattr(node, "attr", getattr(node, "id", "")).lower()
    return "docstr" in name or name == "__doc__"


def essence(node: object) -> str:
    """A syntax tree as text, without its annotations and docstrings."""
    if isinstance(node, list):
        return ",".join(filter(None, map(essence, node)))
    if not isinstance(node, ast.AST):
        return repr(node)
    if does_nothing(node):
        return ""
    if isinstance(node, ast.AnnAssign) and node.value:
        node = ast.Assign([node.target], node.value)
    if isinstance(node, ast.Assign) and _is_about_docstrings(node.targets[0]):
        return essence(node.targets)
    if isinstance(node, ast.Call) and _is_about_docstrings(node.func):  # What is left is the thing that it documents.
        plain = (each for each in node.args if isinstance(each, ast.Name | ast.Attribute))
        return essence([each for each in plain if not _is_about_docstrings(each)])
    fields = (essence(getattr(node, name, None)) for name in node._fields if name not in _NOT_CODE)
    return f"{type(node).__name__}({';'.join(fields)})"


@lru_cache(maxsize=64)  # A survey compares the same files for many scenarios.
def parse(data: bytes) -> SourceFile | None:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            module = ast.parse(data)
    except (SyntaxError, ValueError, RecursionError):
        return None
    lines = data.splitlines(keepends=True)
    return SourceFile(lines, module, _block(module.body, 0, lines))


def _block(nodes: Sequence[ast.stmt], start: int, lines: list[bytes]) -> list[Statement]:
    found: list[Statement] = []
    for node in nodes:
        end = node.end_lineno or node.lineno
        if found and node.lineno <= start:  # After a semicolon: the line can only be taken whole.
            first = found.pop()
            found.append(Statement(ast.Module([first.node, node], []), range(first.lines.start, end)))  # type: ignore[list-item]
        else:
            found.append(_statement(node, range(start, end), lines))
        start = end
    return found


def _statement(node: ast.stmt, span: range, lines: list[bytes]) -> Statement:
    clauses = list(_clauses(node))
    if not clauses or any(lines[body[0].lineno - 1][: body[0].col_offset].strip() for _, body in clauses):
        return Statement(node, span)  # It has no body, or has one on the line of its header.
    start, made = span.start, []
    for head, body in clauses:
        parts = []
        for decorator in getattr(node, "decorator_list", []):
            parts.append(Statement(decorator, range(start, start := decorator.end_lineno)))
        end = min(each.lineno for each in (body[0], *getattr(body[0], "decorator_list", []))) - 1
        while lines[end - 1].lstrip()[:1] in (b"", b"#"):
            end -= 1
        parts += [Statement(_without_body(head), range(start, end), _HEADER), *_block(body, end, lines)]
        start = parts[-1].lines.stop
        made.append(Statement(head, range(parts[0].lines.start, start), "clause", parts, body[0].col_offset))
    if isinstance(node, DEFINITIONS):
        return Statement(node, span, parts=made[0].parts, indent=made[0].indent)
    return Statement(node, span, parts=made)


def _clauses(node: ast.AST) -> Iterator[tuple[ast.AST, list[ast.stmt]]]:
    """Each header with its body. ``else`` and ``finally`` have no node of their own, so a constant stands for them."""
    if not (body := getattr(node, "body", None)):
        return
    yield node, body
    for handler in getattr(node, "handlers", []):
        yield handler, handler.body
    for name in ("orelse", "finalbody"):
        rest = getattr(node, name, [])
        if rest and isinstance(node, ast.If) and isinstance(rest[0], ast.If) and rest[0].col_offset == node.col_offset:
            yield from _clauses(rest[0])  # elif
        elif rest:
            yield ast.Constant(name), rest


def _without_body(node: ast.AST) -> ast.AST:
    header = copy.copy(node)
    for name in set(_BODIES) & set(node._fields):
        setattr(header, name, [])
    return header
