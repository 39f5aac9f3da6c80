"""Defaults that differ between two sides, among the settings of what the script calls."""

from __future__ import annotations

import ast
import re
import warnings
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from ..results.cause import Cause
from .side import Side

_CALLED = re.compile(r"(\w+)(?=(?:\.\w+)?\()")
_CLASS = re.compile(r"^class (\w+)\(([^)]*)\)", re.MULTILINE)
_DEFINED = re.compile(r"^( *)(?:def|class) (\w+)", re.MULTILINE)
_SCRIPT = "the script"  # the owner of a command-line flag


class Default(NamedTuple):
    file: str
    owner: str  # the function or class that takes it, as the script calls it
    name: str
    node: ast.expr  # the value, in the later side's file
    undoing: str  # the earlier value, or the opposite of a switch that is new
    near: bool  # the code that the cause points to mentions it

    @property
    def setting(self) -> str:
        return f"{self.name}={ast.literal_eval(self.undoing) if self.owner == _SCRIPT else self.undoing}"

    @property
    def advice(self) -> str:
        return f"Pass `{self.setting}` to {self.owner if self.owner == _SCRIPT else f'`{self.owner}`'}"


def changed(before: Side, after: Side, files: Collection[str], cause: Cause) -> list[Default]:
    """The likeliest first. A new switch counts if it is on, or if the code that the cause points to mentions it."""
    texts = {file: outline.text for file in sorted(files) if (outline := after.outline(file))}
    called, words = _called(after, texts), _words_near(after, cause)
    ran = {after.relative(file) for file, _, _ in after.record.frames}
    found = []
    for file, text in texts.items():
        old = before.outline(file)
        if old is None or old.text == text:
            continue
        # Many classes have a method of the same name, so a method counts only in a file whose code was seen to run.
        if file in ran or any(name in called and not indent for indent, name in _DEFINED.findall(text)):
            earlier, later = _defaults(old.text), _defaults(text)
            for (owner, name), node in later.items():
                called_as, near = called.get(owner.rpartition(".")[2]), name.lstrip("-").replace("-", "_") in words
                undoing = earlier.get((owner, name))
                if undoing is None and isinstance(value := getattr(node, "value", None), bool) and (value or near):
                    undoing = ast.Constant(not value)
                if called_as and undoing and ast.unparse(undoing) != ast.unparse(node):
                    found.append(Default(file, called_as, name, node, ast.unparse(undoing), near))
    return sorted(found, key=lambda default: not default.near)


def undone(side: Side, defaults: Sequence[Default]) -> dict[str, bytes]:
    """That side's files, with those defaults as they were."""
    files: dict[str, list[bytes]] = {}
    for default in sorted(defaults, key=lambda each: (each.node.lineno, each.node.col_offset), reverse=True):
        outline, node = side.outline(default.file), default.node
        assert outline
        lines = files.setdefault(default.file, [line.encode() for line in outline.lines])
        line = lines[node.lineno - 1]
        lines[node.lineno - 1] = line[: node.col_offset] + default.undoing.encode() + line[node.end_col_offset :]
    return {file: b"\n".join(lines) for file, lines in files.items()}


def _called(side: Side, texts: dict[str, str]) -> dict[str, str]:
    """The names that the script calls, and the bases of those classes, each with the name that the script uses."""
    script = "\n".join(outline.text for file in side.loose if (outline := side.outline(file)))
    called = {name: name for name in [*_CALLED.findall(script), _SCRIPT] if not name.startswith("_")}
    bases = {name: re.findall(r"\w+", listed) for text in texts.values() for name, listed in _CLASS.findall(text)}
    waiting = list(called)
    for name in waiting:
        for base in bases.get(name, []):
            if base not in called:
                called[base] = called[name]
                waiting.append(base)
    return called


def _words_near(side: Side, cause: Cause) -> set[str]:
    links = [link for site in cause.sites[:3] for link in site.stack]
    places = [(link.file, link.name) for link in links] + [(site.file, site.function) for site in cause.sites[:3]]
    places += [(hunk.file, hunk.function) for hunk in cause.hunks[:3]]
    lines = []
    for file, function in places:
        if file and (outline := side.outline(file)) and function in outline.scopes:
            lines += outline.code(function)
    return set(re.findall(r"\w+", "\n".join(lines)))


def _defaults(text: str) -> dict[tuple[str, str], ast.expr]:
    """By owner and name. Only plain values count, such as ``True``, ``-1`` or ``torch.float32``."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            found = list(_settings(ast.parse(text), ""))
    except (SyntaxError, ValueError, RecursionError):
        return {}
    return {
        (owner, name): node
        for owner, name, node in found
        if isinstance(node, ast.Constant | ast.UnaryOp | ast.Attribute) and node.lineno == node.end_lineno
        if not name.startswith("_") and (owner != _SCRIPT or isinstance(node, ast.Constant))
    }


def _settings(node: ast.AST, owner: str) -> Iterator[tuple[str, str, ast.expr | None]]:
    """Parameters, a dataclass's fields, ``kwargs.pop("name", value)`` and argparse's flags."""
    match node:
        case ast.ClassDef():
            owner = node.name
            for field in node.body:
                if isinstance(field, ast.AnnAssign) and isinstance(field.target, ast.Name):
                    value = field.value
                    yield owner, field.target.id, _default_of(value) if isinstance(value, ast.Call) else value
        case ast.FunctionDef(args=args):
            owner = owner if node.name == "__init__" else f"{owner}.{node.name}"
            positional = zip([*args.posonlyargs, *args.args][::-1], args.defaults[::-1], strict=False)
            for parameter, value in [*positional, *zip(args.kwonlyargs, args.kw_defaults, strict=True)]:
                yield owner, parameter.arg, value
        case ast.Call(ast.Attribute(ast.Name("kwargs"), "pop" | "get"), [ast.Constant(str(name)), value]):
            yield owner, name, value
        case ast.Call(ast.Attribute(attr="add_argument"), [*_, ast.Constant(str(flag))]) if flag.startswith("--"):
            yield _SCRIPT, flag, _default_of(node)
    for child in ast.iter_child_nodes(node):
        yield from _settings(child, owner)


def _default_of(call: ast.Call) -> ast.expr | None:
    return next((keyword.value for keyword in call.keywords if keyword.arg == "default"), None)
