"""Compiles the user's code so that it tells the probe when it reads the clock, unless the time only ends up in a log.

A stand-in for ``time.time`` would be seen by every library and compiler.
"""

from __future__ import annotations

import ast
import builtins
import re
import sys
from typing import Any, Iterator

NAME = "__bisect_vram_clock__"
IMPORTED = re.compile(rb"(import|from)\b.*time")
_CLOCK = re.compile(
    r"time\.((time|monotonic|perf_counter|process_time|thread_time|clock_gettime)(_ns)?|localtime|gmtime|strftime)"
    r"|datetime\.date(time)?\.(now|utcnow|today)|timeit\.default_timer"
)
_LOGS = re.compile(r"print|write|log(_\w+)?|debug|info|warn(ing)?|error|add_scalar|set_(postfix|description)\w*")
_TO_TEXT = ("str", "repr", "format", "strftime", "isoformat", "dumps")
_TO_NUMBER = ("int", "float", "hash", "ord", "crc32")
_PASS_ON = (*_TO_NUMBER, "round", "min", "max", "sum", "mean", "median", "abs", "divmod", "timedelta")
_VALUES = (ast.BinOp, ast.UnaryOp, ast.Tuple, ast.List, ast.Attribute, ast.keyword, ast.JoinedStr, ast.FormattedValue)

read_at: set[tuple[str, int]] = set()  # paths and lines


def _read(clock: Any, line: int) -> Any:
    read_at.add((sys._getframe(1).f_code.co_filename, line))
    return clock


setattr(builtins, NAME, _read)


def rewrite(tree: ast.Module) -> ast.Module:
    flow = _Flow(tree)
    clocks = {node for node in _clocks(tree) if flow.decides(node, False, set())}

    class Tell(ast.NodeTransformer):
        def visit(self, node: Any) -> Any:
            if node not in clocks:
                return self.generic_visit(node)
            call = ast.Call(ast.Name(NAME, ast.Load()), [node, ast.Constant(node.lineno)], [])
            return ast.fix_missing_locations(ast.copy_location(call, node))

    return Tell().visit(tree) if clocks else tree


def _clocks(tree: ast.Module) -> Iterator[ast.expr]:
    imported = {}
    for node in ast.walk(tree):
        if isinstance(node, (ast.Import, ast.ImportFrom)):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            imported.update({alias.asname or alias.name: prefix + alias.name for alias in node.names})

    def full_name(node: ast.AST) -> str:
        if isinstance(node, ast.Attribute):
            return f"{full_name(node.value)}.{node.attr}"
        return imported.get(node.id, "") if isinstance(node, ast.Name) else ""

    return (node for node in ast.walk(tree) if _is_read(node) and _CLOCK.fullmatch(full_name(node)))  # type: ignore[misc]


def _is_read(node: ast.AST) -> bool:
    return isinstance(getattr(node, "ctx", None), ast.Load)


def _name(node: ast.AST | None) -> str:
    """Of a variable, an attribute or a key. An item with any other index goes by its container's name."""
    if isinstance(node, ast.Subscript):
        keys = [part for part in ast.walk(node.slice) if isinstance(getattr(part, "value", None), str)]
        return _name(keys[0] if keys else node.value)
    return str(getattr(node, "id", None) or getattr(node, "attr", None) or getattr(node, "value", ""))


class _Flow:
    """Follows a value through one file, by name. A number decides something once it goes anywhere else."""

    def __init__(self, tree: ast.Module) -> None:
        self.parents = {child: node for node in ast.walk(tree) for child in ast.iter_child_nodes(node)}

    def decides(self, node: ast.AST, text: bool, seen: set[tuple[str, bool]]) -> bool:
        """``text`` is a time as a string, such as a run's name. It counts only if compared or made a number again."""
        user, names = self.parents[node], []
        if isinstance(user, ast.Call):
            called = _name(user.func)
            if _LOGS.fullmatch(called):
                return False
            if called == "append":
                names = [] if node is user.func else [_name(getattr(user.func, "value", None))]
            elif node is user.func or called in (*_PASS_ON, *_TO_TEXT):
                return self.decides(user, called in _TO_TEXT or (text and called not in _TO_NUMBER), seen)
            else:
                return not text
        elif isinstance(user, ast.Compare):
            return not isinstance(user.ops[0], (ast.Is, ast.IsNot))
        elif isinstance(getattr(user, "op", None), ast.Mod) and node is getattr(user, "left", None) and not text:
            return True  # It makes a choice of the time, which other files may use.
        elif isinstance(user, _VALUES) or (isinstance(user, ast.Subscript) and node is user.value):
            return self.decides(user, text or isinstance(user, ast.JoinedStr), seen)
        elif isinstance(user, ast.Dict) and node in user.values:
            names = [_name(user.keys[user.values.index(node)])]
        elif isinstance(user, (ast.Assign, ast.AugAssign, ast.AnnAssign)):
            targets = user.targets if isinstance(user, ast.Assign) else [user.target]
            names = [_name(each) for target in targets for each in getattr(target, "elts", [target])]
            if not (text or self._uses(names) or isinstance(targets[0], ast.Subscript)):
                return True  # It is meant for another file.
        else:
            return not (text or isinstance(user, ast.Expr))
        names = [name for name in names if (name, text) not in seen]
        seen.update((name, text) for name in names)
        return any(self.decides(use, text, seen) for use in self._uses(names))

    def _uses(self, names: list[str]) -> list[ast.AST]:
        return [node for node in self.parents if _is_read(node) and _name(node) in names] if names else []
