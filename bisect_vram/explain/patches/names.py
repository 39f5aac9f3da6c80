"""The names that statements define and use."""

from __future__ import annotations

import ast
from collections.abc import Iterable
from dataclasses import dataclass, field

from .statements import DEFINITIONS, FUNCTIONS

#: Calls that define the attribute which a string among their arguments names.
SETTERS = ("setattr", "register_buffer", "register_parameter", "add_module")


@dataclass
class Names:
    """*Variables* are bare names, whose scope is known. *Members* are attributes and keywords."""

    bound: set[str] = field(default_factory=set)
    read: set[str] = field(default_factory=set)
    members_defined: set[str] = field(default_factory=set)
    members_used: set[str] = field(default_factory=set)
    modules: set[tuple[int, str]] = field(default_factory=set)  # that may be imported, each with its leading dots


def names_in(nodes: Iterable[ast.AST], in_function: bool = False) -> Names:
    found, waiting = Names(), list(nodes)
    while waiting:
        node = waiting.pop()
        if isinstance(node, DEFINITIONS) and node.body:
            inner = names_in(ast.iter_child_nodes(node), isinstance(node, FUNCTIONS))
            found.bound.add(node.name)
            found.read |= inner.read - inner.bound
            if isinstance(node, FUNCTIONS):  # Its parameters, like a class's members, come with its own name.
                found.members_defined |= inner.members_defined - inner.bound
            found.members_used |= inner.members_used
            found.modules |= inner.modules
        else:
            _note(node, found)
            waiting += ast.iter_child_nodes(node)
    if not in_function:
        found.members_defined |= found.bound
    return found


def _note(node: ast.AST, found: Names) -> None:
    if isinstance(node, ast.Name):
        (found.bound if isinstance(node.ctx, ast.Store) else found.read).add(node.id)
    elif isinstance(node, ast.Attribute):
        (found.members_defined if isinstance(node.ctx, ast.Store) else found.members_used).add(node.attr)
    elif isinstance(node, ast.arg):
        found.bound.add(node.arg)
        found.members_defined.add(node.arg)
    elif isinstance(node, ast.keyword) and node.arg:
        found.members_used.add(node.arg)
    elif isinstance(node, ast.ExceptHandler) and node.name:
        found.bound.add(node.name)
    elif isinstance(node, ast.Import):
        found.bound |= {name.asname or name.name.partition(".")[0] for name in node.names}
        found.modules |= {(0, name.name) for name in node.names}
    elif isinstance(node, ast.ImportFrom):
        module = node.module or ""
        found.bound |= {name.asname or name.name for name in node.names}
        found.modules |= {(node.level, module), *((node.level, f"{module}.{name.name}") for name in node.names)}
    elif isinstance(node, ast.Call) and getattr(node.func, "attr", getattr(node.func, "id", "")) in SETTERS:
        found.members_defined |= {str(each.value) for each in node.args if isinstance(each, ast.Constant)}
