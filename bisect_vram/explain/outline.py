"""A source file as its functions and classes."""

from __future__ import annotations

import ast
import re
import warnings
from dataclasses import dataclass, field
from functools import cached_property

MODULE = "<module>"
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


@dataclass
class Scope:
    name: str  # qualified, without ``<locals>``
    start: int
    passes_on: bool = False  # a wrapper, which takes little but ``*args``
    lines: list[int] = field(default_factory=list)  # its own: decorators are, docstring and inner definitions are not


class Outline:
    """A file that does not parse is one module-level scope."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.lines = re.split(r"\r\n|\r|\n", text)

    def line(self, number: int) -> str:
        return self.lines[number - 1] if 0 < number <= len(self.lines) else ""

    @cached_property
    def _index(self) -> tuple[dict[str, Scope], list[Scope]]:
        scopes = {MODULE: Scope(MODULE, 1)}
        owners = [scopes[MODULE]] * (len(self.lines) + 1)
        documentation: set[int] = set()

        def visit(node: ast.AST, prefix: str) -> None:
            if isinstance(node, _DEFINITIONS):
                start, end = min(each.lineno for each in [node, *node.decorator_list]), node.end_lineno or node.lineno
                scope = scopes.setdefault(prefix + node.name, Scope(prefix + node.name, start))
                if not isinstance(node, ast.ClassDef):
                    scope.passes_on = node.args.vararg is not None and len(node.args.args) <= 1
                owners[start : end + 1] = [scope] * (end + 1 - start)
                prefix = scope.name + "."
            elif isinstance(node, ast.Expr) and isinstance(getattr(node.value, "value", None), str):
                documentation.update(range(node.lineno, (node.end_lineno or node.lineno) + 1))
            for child in ast.iter_child_nodes(node):
                if not isinstance(child, ast.expr):
                    visit(child, prefix)

        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                visit(ast.parse(self.text), "")
        except (SyntaxError, ValueError, RecursionError):
            pass
        for number in range(1, len(self.lines) + 1):
            if number not in documentation:
                owners[number].lines.append(number)
        return scopes, owners

    @property
    def scopes(self) -> dict[str, Scope]:
        return self._index[0]

    def scope_at(self, line: int) -> Scope:
        owners = self._index[1]
        return owners[line] if 0 < line < len(owners) else self.scopes[MODULE]

    def code(self, name: str) -> list[str]:
        return [self.line(number) for number in self.scopes[name].lines]

    def assignment(self, scope: str, name: str, *, inner: bool, before: int | None = None) -> int | None:
        """The line that best shows where a name gets its value; with ``inner``, an attribute set in any method."""
        prefix = r"(?:\w\.|^\s*)" if inner else r"(?<![\w.])"
        sets = re.compile(prefix + re.escape(name) + r"(?:\[.*\]|\s*:[^=]+|(?:\s*,\s*[\w.]+)*)\s*\+?=(?!=)\s*(.*)")
        fills = re.compile(prefix + re.escape(name) + r"\.(?:append|add|extend|update|insert|setdefault)\(")
        scopes = [each for key, each in self.scopes.items() if key == scope or (inner and key.startswith(scope + "."))]
        found = []
        for number in sorted(number for each in scopes for number in each.lines):
            text = self.line(number)
            if name in text and (before is None or number <= before) and not text.rstrip().endswith(","):
                if match := sets.search(text):
                    found.append((bool(_EMPTY.fullmatch(match[1].strip())), number))
                elif fills.search(text):
                    found.append((False, number))
        return min(found)[1] if found else None


_EMPTY = re.compile(r"None|\[(None)?\]|\{\}|\(\)|(\w+\.)?(dict|list|set|OrderedDict)\(\)")
