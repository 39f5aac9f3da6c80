"""Compiles code so that its ``except`` blocks tell the probe when they run.

Python has no cheap hook for an error that is caught, so each block's body is put inside ``with NAME(broad)``. Code that
meets no error runs exactly as it would.
"""

from __future__ import annotations

import ast
import builtins
import os
import re
from contextlib import nullcontext, suppress
from types import CodeType
from typing import Any, Callable, Container, ContextManager

from . import clocks
from .protocol import FOLDER

NAME = "__bisect_vram_handler__"
_INSTALLED_FORM, _OWN_FORM = "-h6", "-h6-c1"  # Change ``h`` when our ``rewrite`` changes, and ``c`` for that of clocks.
_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep
#: Compilers. They catch errors all the time, and their fallbacks give the same result.
_LEFT_ALONE = re.compile(r"(triton|sympy|mpmath|numba|llvmlite|torch/(_\w+|fx|jit|onnx|export|testing))/")
_PLAIN_DECORATOR = re.compile(r"torch|staticmethod|classmethod|property|dataclass|contextmanager")
_EXCEPT = re.compile(rb"[\r\n][ \t]*except\b")
_BLOCKS = ("body", "orelse", "finalbody", "handlers", "cases")
_BROAD = {"Exception", "BaseException", "RuntimeError"}  # torch raises ``RuntimeError`` for nearly everything.
_MISSES = {"AttributeError", "KeyError", "IndexError", "ImportError", "ModuleNotFoundError"}

# The probe replaces these two.
watcher: Callable[[bool], ContextManager[Any]] = nullcontext
is_compiling: Callable[[], bool] = bool


def _entered(broad: bool) -> ContextManager[Any]:
    """``torch.compile`` can trace the first branch, so an ``except`` block breaks no graph."""
    return nullcontext() if is_compiling() else watcher(broad)


setattr(builtins, NAME, _entered)


def applies_to(path: str) -> bool:
    _, installed, inside = path.rpartition("-packages" + os.sep)
    if path.startswith(FOLDER):
        return False
    return not _LEFT_ALONE.match(inside) if installed else not path.startswith(_STANDARD_LIBRARY)


def form(path: str) -> str:
    """What a file there may get, which is part of its name in the bytecode cache."""
    return _INSTALLED_FORM if "-packages" + os.sep in path else _OWN_FORM


def _reads_clocks(source: bytes, path: str) -> bool:
    return form(path) == _OWN_FORM and bool(clocks.IMPORTED.search(source))


def parse(source: bytes, path: str) -> ast.Module:
    tree = ast.parse(source, path)
    return clocks.rewrite(tree) if _reads_clocks(source, path) else tree


def finish(tree: ast.Module, source: bytes, path: str) -> CodeType:
    if _EXCEPT.search(source):
        rewrite(tree, _for_numba(tree) if b"numba" in source else ())
    return compile(tree, path, "exec", dont_inherit=True)


def compile_watched(source: bytes, path: str) -> CodeType:
    if _EXCEPT.search(source) or _reads_clocks(source, path):  # Rewriting doubles the time to compile a file.
        with suppress(SyntaxError, RecursionError):  # Ours may be one nested block too many.
            return finish(parse(source, path), source, path)
    return compile(source, path, "exec", dont_inherit=True)


def _for_numba(tree: ast.Module) -> set[ast.AST]:
    """The blocks that numba may compile: it works from bytecode, and would refuse ours."""
    nodes = list(ast.walk(tree))
    passed = {getattr(each, "id", "") for node in nodes if isinstance(node, ast.Call) for each in node.args}
    return {
        block
        for node in nodes
        if isinstance(node, (ast.FunctionDef, ast.ClassDef))
        and (node.name in passed or any(not _PLAIN_DECORATOR.search(ast.dump(each)) for each in node.decorator_list))
        for block in ast.walk(node)
        if isinstance(block, ast.ExceptHandler) and not block.name  # numba has no ``as``.
    }


def rewrite(tree: ast.Module, left_alone: Container[ast.AST] = ()) -> ast.Module:
    waiting: list[Any] = [tree]
    while waiting:
        node = waiting.pop()
        if isinstance(node, ast.FunctionDef) and node.name == "__del__":
            continue  # It may run as Python ends, when ``NAME`` is gone.
        for field in _BLOCKS:
            waiting += getattr(node, field, ())
        for handler in getattr(node, "handlers", ()):
            if handler in left_alone:
                continue
            broad = bool(_names(handler) & _BROAD)
            may_work = _contains(node.body, ast.Call, ast.BinOp, ast.AugAssign)  # Not only imports and lookups.
            if may_work and not _answers_no(handler, node.body) and (broad or not _is_planned(handler, node.body)):
                call = ast.Call(ast.Name(NAME, ast.Load()), [ast.Constant(broad)], [])
                block = ast.With([ast.withitem(call, None)], handler.body)
                for part in (*ast.walk(call), block):
                    ast.copy_location(part, handler.body[0])
                handler.body = [block]
    return tree


def _names(handler: ast.ExceptHandler) -> set[str]:
    return {node.id for node in ast.walk(handler.type) if isinstance(node, ast.Name)} if handler.type else _BROAD


def _contains(body: list[ast.stmt], *kinds: type) -> bool:
    return any(isinstance(node, kinds) for statement in body for node in ast.walk(statement))


def _calls(body: list[ast.stmt]) -> set[str]:
    """The functions whose results are assigned or returned."""
    values = [each.value for each in body if isinstance(each, (ast.Assign, ast.Return))]
    return {ast.dump(value.func) for value in values if isinstance(value, ast.Call)}


def _answers_no(handler: ast.ExceptHandler, tried: list[ast.stmt]) -> bool:
    """Whether the ``try`` only asks a question, as in ``try: fast = has_avx()``, and the block says ``False``."""
    *before, question = tried
    answer, only_imports = handler.body[-1], all(isinstance(each, (ast.Import, ast.ImportFrom)) for each in before)
    if not only_imports or getattr(getattr(answer, "value", None), "value", None) is not False:
        return False
    if isinstance(question, ast.Assign) and isinstance(answer, ast.Assign):
        return ast.dump(question.targets[0]) == ast.dump(answer.targets[0])
    return isinstance(question, ast.Return) and isinstance(answer, ast.Return)


def _is_planned(handler: ast.ExceptHandler, tried: list[ast.stmt]) -> bool:
    """Whether a block that names its errors has another way to get the result."""
    body = handler.body
    return (
        bool(_calls(body) & _calls(tried))  # It repeats the call, as a version shim does.
        or bool(_calls(body) and _names(handler) <= _MISSES)  # It makes what was not there.
        or _contains(body, ast.Raise)  # It raises what it did not expect.
        or (isinstance(tried[-1], ast.Return) and not _contains(body, ast.Return))  # The other way follows.
    )
