"""Compiles a second, watched copy of a file's code, with the same names, lines and variables.

Each statement of the copy runs inside ``with __bisect_vram__[KEY]``, and each call ``f(x)`` becomes
``__bisect_vram__.returned(__bisect_vram__.follow(f)(x))``. The functions and classes that the copy defines keep their
original code, so ``torch.compile``, TorchScript, numba and pickle never see the copy. Only a call from watched code
reaches watched code.
"""

from __future__ import annotations

import ast
import inspect
import warnings
from collections import Counter
from types import CodeType
from typing import Any, Iterator, NamedTuple

from .. import handlers

NAME = "__bisect_vram__"
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_UNWATCHED = (*_DEFINITIONS, ast.Pass, ast.Break, ast.Continue, ast.Global, ast.Nonlocal, ast.Try)
_OWN_SCOPES = (ast.Lambda, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_RESUMABLE = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR


class Statement(NamedTuple):
    key: str
    label: str  # its line; ``12.1`` is the second statement on line 12
    inner: list[str]  # the labels of the statements inside it
    in_while: bool


class Body(NamedTuple):
    """Of a function, or of the module, whose line is 0."""

    key: str
    line: int
    statements: list[Statement]
    is_main: bool  # it is the function ``main``, which ends most scripts


class _Calls(ast.NodeTransformer):
    """Rewrites the calls in one statement, but not those of the statements inside it."""

    def visit(self, node: ast.AST) -> Any:
        if isinstance(node, (ast.stmt, *_OWN_SCOPES)):
            return node
        self.generic_visit(node)
        # Python gives a method call that spans lines the line of the method's name, and would not give ours that.
        if isinstance(node, ast.Call) and node.func.end_lineno == node.lineno:
            follow = ast.Attribute(ast.Name(NAME, ast.Load()), "follow", ast.Load())
            node.func = ast.copy_location(ast.Call(follow, [node.func], []), node.func)
        if isinstance(node, ast.Call):
            returned = ast.Attribute(ast.Name(NAME, ast.Load()), "returned", ast.Load())
            return ast.copy_location(ast.Call(returned, [node], []), node)
        return node


def _within(key: str, body: list[ast.stmt]) -> ast.stmt:
    index = ast.parse(f"{NAME}[{key!r}]", mode="eval").body
    for node in ast.walk(index):
        ast.copy_location(node, body[0])
    return ast.copy_location(ast.With([ast.withitem(index, None)], body), body[0])


def _must_come_first(node: ast.stmt) -> bool:
    docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    return docstring or (isinstance(node, ast.ImportFrom) and node.module == "__future__")


def _watch_body(owner: Any, prefix: str) -> Body:
    line = getattr(owner, "lineno", 0)
    body = Body(f"{prefix}/{line}", line, [], getattr(owner, "name", "") == "main" and owner.col_offset == 0)
    on_line: Counter[int] = Counter()

    def watch(node: ast.stmt, in_while: bool, wrap: bool = True) -> ast.stmt:
        if isinstance(node, _DEFINITIONS):
            return node
        label = f"{node.lineno}.{on_line[node.lineno]}" if on_line[node.lineno] else str(node.lineno)
        on_line[node.lineno] += 1
        first, in_while = len(body.statements), in_while or isinstance(node, ast.While)
        _Calls().generic_visit(node)
        for part in (node, *getattr(node, "handlers", ()), *getattr(node, "cases", ())):
            for field in ("body", "orelse", "finalbody"):
                block = getattr(part, field, [])
                # Python allows 20 nested blocks, which a chain of ``elif`` would use up.
                chained = field == "orelse" and len(block) == 1 and type(part) is type(block[0]) is ast.If
                block[:] = [watch(inner, in_while, not chained) for inner in block]
        if isinstance(node, _UNWATCHED) or not wrap:
            return node
        inner = [statement.label for statement in body.statements[first:]]
        body.statements.append(Statement(f"{body.key}/{label}", label, inner, in_while))
        return _within(body.statements[-1].key, [node])

    start = next((index for index, node in enumerate(owner.body) if not _must_come_first(node)), None)
    if start is not None:
        owner.body[start:] = [_within(body.key, [watch(node, False) for node in owner.body[start:]])]
    return body


def _codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _codes(constant)


def watched_copies(source: bytes, path: str, prefix: str) -> tuple[dict[CodeType, CodeType], list[Body]]:
    """The copy of each of the file's code objects, and what the keys in them stand for."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Python has given them once already.
        tree = handlers.parse(source, path)
        original = handlers.compile_watched(source, path)
        functions = [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)]
        bodies = [_watch_body(owner, prefix) for owner in (tree, *functions)]
        ast.fix_missing_locations(tree)
        watched = handlers.finish(tree, source, path)
    originals = {(code.co_name, code.co_firstlineno): code for code in _codes(original)}

    def restore(constant: Any, in_module: bool) -> Any:
        if not isinstance(constant, CodeType) or not constant.co_name.isidentifier():
            return constant
        # Click, Fire and Hydra call ``main`` from code that is not watched, so it has to be watched from the start.
        if in_module and constant.co_name == "main" and not constant.co_flags & _RESUMABLE:
            return copy(constant)
        return originals.get((constant.co_name, constant.co_firstlineno), constant)

    def copy(code: CodeType) -> CodeType:
        return code.replace(co_consts=tuple(restore(constant, code is watched) for constant in code.co_consts))

    copies = {original: copy(watched)}
    for code in _codes(watched):
        same = originals.get((code.co_name, code.co_firstlineno))
        if same and code.co_name.isidentifier() and not code.co_flags & _RESUMABLE:
            copies[same] = copy(code)
    return copies, bodies
