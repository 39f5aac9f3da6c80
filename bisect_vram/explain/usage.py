"""What the source says of the rest of a run: whether a variable is used again, and whether a backward pass follows."""

from __future__ import annotations

import ast
import re
import warnings
from collections.abc import Iterator
from functools import lru_cache

from msgspec.structs import replace

from ..results.cause import Link
from .record import Frame, RecordedLink
from .side import Side, top_level

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_BACKWARD = re.compile(r"^[^#]*(backward\w*|autograd\.grad|\bgrad)\(")


def in_script(side: Side, frame: Frame) -> bool:
    return side.relative(frame[0]) in side.loose


def used_later(side: Side, root: RecordedLink, stack: int) -> bool:
    """Whether the script reads a variable after the place that ``stack`` was at. In doubt, it does."""
    frames = [frame for frame in side.record.stack(stack) if frame[0] == root.file]
    owner = root.name.rpartition(" in ")[2] if root.form == "variable" else "<module>"
    line = next((line for _, line, function in frames if function == owner), None)
    outline = side.outline(side.relative(root.file or ""))
    if line is None or outline is None or root.form == "class" or (tree := _parse(outline.text)) is None:
        return True
    scope: ast.AST = tree
    if root.form == "variable":
        around = [node for node in ast.walk(tree) if isinstance(node, _FUNCTIONS) and _spans(node, line)]
        scope = around[-1] if around else tree
    names = _with_readers(scope, root.attribute)
    if root.form == "global" and any(
        function in names and _is_read(node, names, root.attribute, inner)
        for _, inner, function in frames
        for node in ast.walk(tree)
        if isinstance(node, _FUNCTIONS) and node.name == function
    ):
        return True  # By the rest of a function that is running.
    return _is_read(scope, names, root.attribute, line)


def _is_read(scope: ast.AST, names: set[str], variable: str, line: int) -> bool:
    """On the way to the end of the scope, or round any loop that the line is in."""
    mentions = [name for name in _mentions(scope, line) if name.id in names]
    later = [name for name in mentions if name.lineno > line]
    ways = [later]
    for loop in ast.walk(scope):
        if isinstance(loop, ast.For | ast.While) and _spans(loop, line):
            inside = [name for name in mentions if _spans(loop, name.lineno)]
            ways.append([name for name in inside if name in later] + [name for name in inside if name not in later])
    return any(way and not (way[0].id == variable and isinstance(way[0].ctx, ast.Store)) for way in ways)


def _mentions(node: ast.AST, line: int, certain: bool = True) -> Iterator[ast.Name]:
    """Names in the order in which they are evaluated. An assignment that may be skipped is left out."""
    children = list(ast.iter_child_nodes(node))
    if isinstance(node, ast.Assign | ast.AnnAssign):
        children.reverse()
    elif isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name):
        yield ast.copy_location(ast.Name(node.target.id, ast.Load()), node)
    elif isinstance(node, ast.Name) and (certain or not isinstance(node.ctx, ast.Store)):
        yield node
    certain = certain and not (isinstance(node, ast.If) and not _spans(node, line))
    for child in children:
        if not isinstance(child, (*_FUNCTIONS, ast.ClassDef)):
            yield from _mentions(child, line, certain)


def _with_readers(scope: ast.AST, variable: str) -> set[str]:
    """The variable's name, and those of the scope's functions and classes that read it, or call one that does."""
    reads = {node.name: _free_names(node) for node in ast.walk(scope) if isinstance(node, (*_FUNCTIONS, ast.ClassDef))}
    names = {variable}
    while more := {name for name, read in reads.items() if read & names} - names:
        names |= more
    return names


def _free_names(definition: ast.AST) -> set[str]:
    nodes = list(ast.walk(definition))
    own = {node.arg for node in nodes if isinstance(node, ast.arg)}
    own |= {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    own -= {name for node in nodes if isinstance(node, ast.Global | ast.Nonlocal) for name in node.names}
    return {node.id for node in nodes if isinstance(node, ast.Name)} - own


def _spans(node: ast.stmt, line: int) -> bool:
    return node.lineno <= line <= (node.end_lineno or node.lineno)


@lru_cache(maxsize=8)
def _parse(text: str) -> ast.Module | None:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return ast.parse(text)
    except (SyntaxError, ValueError, RecursionError):
        return None


def line_that_fills(side: Side, link: Link, variable: str) -> Link:
    """The link, moved from where a variable is first set to where the script adds to it, if that can be found."""
    name = rf"(?<![\w.]){re.escape(variable)}\b"
    adds = re.compile(rf"{name}(.*\.(append|extend|add|insert|update)\(|\[.*\]\s*=[^=]|\s*\+=|\s*=.*{name})")
    outline = side.outline(link.file) if link.file in side.loose else None
    lines = [number for number, text in enumerate(outline.lines if outline else (), 1) if adds.search(text)]
    return replace(link, line=next((number for number in lines if number >= (link.line or 0)), link.line))


def backward_may_follow(side: Side, stack: int) -> bool:
    """For a run that was cut short: whether a function of the stack goes on to call a backward pass.

    If none had run by then, one anywhere in the script's files counts too.
    """
    lines = []
    for file, line, _ in side.record.stack(stack):
        name = side.relative(file)
        if top_level(name) != "torch" and (outline := side.outline(name)):
            lines += [outline.line(number) for number in outline.scope_at(line).lines if number >= line]
    if not side.record.backwards:
        lines += [line for name in side.loose if (outline := side.outline(name)) for line in outline.lines]
    return any(map(_BACKWARD.search, lines))
