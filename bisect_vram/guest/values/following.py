"""Follows a made-up value through the user's own code, to a line that decides something by it.

On the host it is a plain number or array, which cannot be watched. So the source is read: whatever is computed from the
value is made up too, in whichever order the lines run. Printing or logging it decides nothing, and nor does
raising an error if it is not finite.
"""

from __future__ import annotations

import ast
import functools
import linecache
import re
from typing import Iterator, NamedTuple, Optional, Tuple

#: Calls that turn values into a count, a flag, an index or an order.
_DECIDING = re.compile(
    r"int|bool|long|ceil|floor|trunc|any|all|where|nonzero|count_nonzero|flatnonzero|unique|arg(max|min|sort|where)"
    r"|topk|sorted|sort|[gl][te]|eq|ne|isclose|allclose|bucketize|digitize|searchsorted|multinomial"
)
_SHOWING = re.compile(r"p?print|log|debug|info|warn(ing)?|error|write|set_(postfix|description)\w*|add_scalars?")
#: These say nothing of a tensor's values.
_NOT_VALUES = re.compile(r"shape|size|numel|n?dim|dtype|device|requires_grad|len|isinstance|hasattr|keys")
_FINITENESS = re.compile(r"is(nan|inf|finite)")
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)

#: The function that a name belongs to, and the name. Globals and attributes belong to none.
Variable = Tuple[Optional[ast.AST], str]


class Course(NamedTuple):
    decides_at: int | None
    returned: bool
    """The function that read the value may hand it to its caller."""


@functools.lru_cache(maxsize=None)
def follow(file: str, line: int) -> Course:
    """What becomes of a made-up value that a call on this line gave."""
    try:
        return _Flow(_source_of(file), line).course()
    except SyntaxError:  # The file is no longer what is running.
        return Course(line, True)


class _Source:
    """A file's nodes, each with the function that it stands in."""

    def __init__(self, file: str) -> None:
        self.function_of: dict[ast.AST, ast.AST | None] = {}
        self.shown: set[ast.AST] = set()
        self._enter(ast.parse("".join(linecache.getlines(file))), None, False)
        nodes = self.function_of.items()
        self.locals = {(function, name) for node, function in nodes for name in _bound_by(node)}
        self.locals -= {(function, name) for node, function in nodes for name in _declared_outer_by(node)}
        aliases = [node for node in self.function_of if isinstance(node, ast.alias)]
        self.imported = {alias.asname or alias.name.partition(".")[0] for alias in aliases}
        self.functions = {node.name: node for node in self.function_of if isinstance(node, _FUNCTIONS)}

    def _enter(self, node: ast.AST, function: ast.AST | None, shown: bool) -> None:
        self.function_of[node] = function
        shown = shown or (isinstance(node, ast.Expr) and bool(_SHOWING.fullmatch(_called(node.value))))
        shown = shown or _refuses_nans(node)
        if shown:
            self.shown.add(node)
        for child in ast.iter_child_nodes(node):
            self._enter(child, node if isinstance(node, _FUNCTIONS) else function, shown)

    def variable(self, node: ast.AST) -> Variable | None:
        if isinstance(node, ast.Attribute):
            return None, "." + node.attr
        if not isinstance(node, ast.Name):
            return None
        function = self.function_of[node]
        while function and (function, node.id) not in self.locals:
            function = self.function_of[function]
        return function, node.id

    def written(self, target: ast.AST) -> Iterator[Variable]:
        """The variables that change when ``target`` does: ``a`` and ``b`` for ``a[0], *b``."""
        if isinstance(target, (ast.Tuple, ast.List)):
            for part in target.elts:
                yield from self.written(part)
        elif isinstance(target, (ast.Subscript, ast.Starred)):
            yield from self.written(target.value)
        elif getattr(target, "id", None) not in self.imported:  # ``torch.save(weights)`` does not change ``torch``.
            yield from filter(None, [self.variable(target)])


_source_of = functools.lru_cache(maxsize=None)(_Source)


class _Flow:
    def __init__(self, source: _Source, line: int) -> None:
        self.source = source
        self.reads = {node for node in source.function_of if _is_call_on(node, line)}
        self.variables: set[Variable] = set()
        self.returning: set[ast.AST | None] = set()  # functions

    def course(self) -> Course:
        nodes = [node for node in self.source.function_of if node not in self.source.shown]
        known = -1
        while known < len(self.variables) + len(self.returning):
            known = len(self.variables) + len(self.returning)
            for node in nodes:
                self._spread(node)
        lines = [part.lineno for node in nodes for part in _decided_by(node) if self._is_made_up(part)]
        returned = any(self.source.function_of[read] in self.returning for read in self.reads)
        return Course(min(lines, default=None), returned)

    def _is_made_up(self, node: ast.AST) -> bool:
        if node in self.reads or self.source.variable(node) in self.variables:
            return True
        name = node.attr if isinstance(node, ast.Attribute) else _called(node)
        if _NOT_VALUES.fullmatch(name) or _compares_identity(node):
            return False
        if name in self.source.functions and self.source.functions[name] in self.returning:
            return True
        return any(map(self._is_made_up, ast.iter_child_nodes(node)))

    def _spread(self, node: ast.AST) -> None:
        for target, value in _assigned_by(node):
            if self._is_made_up(value):
                self.variables.update(self.source.written(target))
        if isinstance(node, (ast.Return, ast.Yield)) and node.value and self._is_made_up(node.value):
            self.returning.add(self.source.function_of[node])
        if isinstance(node, ast.Call) and _called(node) in self.source.functions:
            function = self.source.functions[_called(node)]
            names = [parameter.arg for parameter in function.args.args if parameter.arg != "self"]
            given = [*zip(names, node.args), *((keyword.arg or "", keyword.value) for keyword in node.keywords)]
            self.variables.update((function, name) for name, value in given if self._is_made_up(value))


def _assigned_by(node: ast.AST) -> list[tuple[ast.AST, ast.AST]]:
    """Each target with its value. A call made for its effect, such as ``losses.append(loss)``, changes its object."""
    if isinstance(node, ast.Assign):
        return [pair for target in node.targets for pair in _unpacked(target, node.value)]
    if isinstance(node, (ast.AugAssign, ast.AnnAssign, ast.NamedExpr)) and node.value:
        return [(node.target, node.value)]
    if isinstance(node, (ast.For, ast.comprehension)):
        return _looped(node.target, node.iter)
    if isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
        call = node.value
        changed = call.func.value if isinstance(call.func, ast.Attribute) else call.func
        return [(changed, value) for value in (*call.args, *call.keywords)]
    return []


def _unpacked(target: ast.AST, value: ast.AST) -> list[tuple[ast.AST, ast.AST]]:
    """In ``a, b = x, y``, each name gets only its own value."""
    if isinstance(target, ast.Tuple) and isinstance(value, ast.Tuple) and _line_up(target.elts, value.elts):
        return list(zip(target.elts, value.elts))
    return [(target, value)]


def _looped(target: ast.AST, over: ast.AST) -> list[tuple[ast.AST, ast.AST]]:
    """So it does in ``for a, b in zip(x, y)``, and the count that ``enumerate`` adds is true."""
    if isinstance(target, ast.Tuple) and isinstance(over, ast.Call) and over.args:
        if _called(over) == "enumerate":
            return _looped(target.elts[-1], over.args[0])
        if _called(over) == "zip" and _line_up(target.elts, over.args):
            return [pair for part, each in zip(target.elts, over.args) for pair in _looped(part, each)]
    return [(target, over)]


def _line_up(targets: list[ast.expr], values: list[ast.expr]) -> bool:
    return len(targets) == len(values) and not any(isinstance(each, ast.Starred) for each in (*targets, *values))


def _refuses_nans(node: ast.AST) -> bool:
    """Such a check can only end the run, and a healthy run passes it on a card too."""
    if not isinstance(node, (ast.If, ast.Assert)):
        return False
    if isinstance(node, ast.If) and (node.orelse or not isinstance(node.body[-1], ast.Raise)):
        return False
    parts = list(ast.walk(node.test))
    compares = any(isinstance(part, ast.Compare) and not _compares_identity(part) for part in parts)
    return not compares and any(_FINITENESS.fullmatch(_called(part)) for part in parts)


def _decided_by(node: ast.AST) -> list[ast.expr]:
    """The parts of a node by whose values it chooses a branch, or makes a whole number or a flag."""
    if isinstance(node, (ast.If, ast.IfExp, ast.While, ast.Assert)):
        return [node.test]
    if isinstance(node, ast.comprehension):
        return node.ifs
    if isinstance(node, ast.Compare) or (isinstance(node, ast.BinOp) and isinstance(node.op, ast.FloorDiv)):
        return [node]
    if isinstance(node, ast.Call):
        name, converts = _called(node), _called(node) in ("astype", "to", "type")
        whole = (name == "round" and len(node.args) < 2) or (converts and re.search("int|long|bool", ast.dump(node)))
        if whole or _DECIDING.fullmatch(name):
            return [node.func, *node.args]
    return []


def _called(node: ast.AST) -> str:
    """``topk`` for ``torch.topk(x)``, and nothing for a node that is no call."""
    function = node.func if isinstance(node, ast.Call) else None
    return function.attr if isinstance(function, ast.Attribute) else getattr(function, "id", "")


def _is_call_on(node: ast.AST, line: int) -> bool:
    return isinstance(node, ast.Call) and node.lineno <= line <= (node.func.end_lineno or node.lineno)


def _compares_identity(node: ast.AST) -> bool:
    return isinstance(node, ast.Compare) and isinstance(node.ops[0], (ast.Is, ast.IsNot))


def _bound_by(node: ast.AST) -> list[str]:
    if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
        return [node.id]
    return [node.arg] if isinstance(node, ast.arg) else []


def _declared_outer_by(node: ast.AST) -> list[str]:
    return node.names if isinstance(node, (ast.Global, ast.Nonlocal)) else []
