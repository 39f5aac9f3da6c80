"""What the lines of the user's own files do, as far as holding memory goes."""

from __future__ import annotations

import ast
import functools
import warnings
from typing import NamedTuple


class Statements(NamedTuple):
    loops: dict[int, int]  # the line of each loop, and the first of its body
    deletions: dict[int, list[str]]  # the variables that a line lets go of, by ``del x`` or ``x = None``


@functools.lru_cache(maxsize=None)
def of_file(path: str) -> Statements:
    found = Statements({}, {})
    try:
        with open(path, "rb") as file, warnings.catch_warnings():
            warnings.simplefilter("ignore")
            tree = ast.parse(file.read())
    except (OSError, SyntaxError, ValueError):
        return found
    for node in ast.walk(tree):
        if isinstance(node, (ast.For, ast.While)):
            first = node.body[0]
            while isinstance(first, ast.Try):  # The probe watches only the statements inside it.
                first = first.body[0]
            found.loops[node.lineno] = first.lineno
        elif isinstance(node, ast.Delete) or (isinstance(node, ast.Assign) and _is_none(node.value)):
            targets = [each for target in node.targets for each in getattr(target, "elts", [target])]
            names = found.deletions.setdefault(node.lineno, [])
            names += [target.id for target in targets if isinstance(target, ast.Name)]
    return found


def _is_none(value: ast.expr) -> bool:
    if isinstance(value, ast.Tuple):
        return all(map(_is_none, value.elts))
    return isinstance(value, ast.Constant) and value.value is None
