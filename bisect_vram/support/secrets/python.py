"""Secrets in Python source: strings that its syntax tree gives to a name that marks a secret."""

from __future__ import annotations

import ast
import re
import warnings
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise

from .names import Secret, is_harmless, is_key, is_secret, may_mark
from .words import in_commands, in_words, names_in

_LONGEST = 500_000  # characters; anything longer is data
#: Calls whose first argument is a name, and whose second is its value.
_LOOKUPS = ("get", "getenv", "putenv", "setdefault", "setenv", "DEFINE_string")
#: Calls that stand for their first argument.
_WRAPPERS = ("Field", "SecretBytes", "SecretStr", "str")
#: Calls that open a connection, whose key needs no name: ``Client(KEY)``, ``wandb.Api(KEY)``, ``comet_ml.init(KEY)``.
_CONNECTS = re.compile(r"(?i).*(?:client|api|session|service|connect(?:ion)?|authenticate)|init|configure|experiment")
_BARE_KEY = re.compile(r"[\w-]{20,}")
_HEX_KEY = re.compile(r"(?i)[0-9a-f]{32,}|[0-9a-f-]{36}")
_MAGIC = re.compile(r"(?m)^([ \t]*)[!%]%?[a-z].*")  # a notebook's ``!pip install``


def in_python(text: str) -> Iterator[Secret]:
    """Nothing for a text that is not Python. JSON is, and so a notebook is too."""
    if len(text) > _LONGEST or not (any(names_in(text)) or re.search(r"""["'][\w-]{20,}["']""", text)):
        return
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            nodes = list(ast.walk(ast.parse(_MAGIC.sub(r"\1pass", text))))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return
    given: dict[str, list[ast.expr]] = defaultdict(list)
    for node in nodes:
        for name, expression in _bindings(node):
            given[name.lstrip("-").replace("-", "_")].append(expression)
    for name in filter(may_mark, list(given)):
        for string, is_whole in _strings(given[name], given):
            value = _text(string)
            if is_secret(name, value) if is_whole else is_key(value):
                yield Secret(name, value)
                yield from (Secret(name, piece) for piece in _as_written(text, string))
    for call in (node for node in nodes if isinstance(node, ast.Call)):
        yield from (Secret("", key) for key in _unnamed_keys(call, given))
    for inner in map(_text, nodes):  # A string may hold a command line, or another script.
        yield from (*in_words(inner), *in_commands(inner))
        if "\n" in inner:
            yield from in_python(inner)


def _unnamed_keys(call: ast.Call, given: dict[str, list[ast.expr]]) -> list[str]:
    """A random word that a client is given, or a hexadecimal one that any class starts with."""
    name = _name(call.func)
    if is_harmless(name) or name == "UUID" or not (_CONNECTS.fullmatch(name) or name[:1].isupper()):
        return []
    arguments, form = (call.args, _BARE_KEY) if _CONNECTS.fullmatch(name) else (call.args[:1], _HEX_KEY)
    values = (_text(string) for string, is_whole in _strings(arguments, given) if is_whole)
    return [value for value in values if form.fullmatch(value) and is_key(value)]


def _text(node: ast.AST) -> str:
    value = node.value if isinstance(node, ast.Constant) else None
    return value.decode(errors="replace") if isinstance(value, bytes) else value if isinstance(value, str) else ""


def _name(node: ast.AST | None) -> str:
    """``key`` for each of ``key``, ``self.key``, ``settings["key"]`` and ``"key"``."""
    match node:
        case ast.Name(id=name) | ast.Attribute(attr=name) | ast.Constant(value=str(name)):
            return name if len(name) < 100 and " " not in name else ""
        case ast.Subscript(slice=index):
            return _name(index)
    return ""


def _bindings(node: ast.AST) -> Iterator[tuple[str, ast.expr]]:
    """The names that a node gives values to, with those values."""
    match node:
        case ast.Assign(targets=[ast.Tuple(elts=targets)], value=ast.Tuple(elts=values)):
            yield from zip(map(_name, targets), values, strict=False)
        case ast.Assign(targets=targets, value=value):
            yield from ((_name(target), value) for target in targets)
        case ast.AnnAssign(target=target, value=ast.expr() as value) | ast.NamedExpr(target=target, value=value):
            yield _name(target), value
        case ast.keyword(arg="auth", value=ast.Tuple(elts=[_, value]) | ast.Call(args=[_, value])):
            yield "password", value
        case ast.keyword(arg=str(name), value=value):
            yield name, value
        case ast.Dict(keys=keys, values=values):
            yield from zip(map(_name, keys), values, strict=True)
        case ast.arguments():
            positional = reversed([*node.posonlyargs, *node.args])
            pairs = [*zip(positional, reversed(node.defaults), strict=False)]
            pairs += [(arg, default) for arg, default in zip(node.kwonlyargs, node.kw_defaults, strict=True) if default]
            yield from ((arg.arg, default) for arg, default in pairs)
        case ast.List(elts=words) | ast.Tuple(elts=words):  # a command line
            for flag, value in pairwise(words):
                if _text(flag).startswith("--") and not _text(value).startswith("-"):
                    yield _name(flag), value
        case ast.Call(func=function, args=args):
            names = args[:1] if _name(function) in _LOOKUPS else filter(_text, args)
            yield from ((_name(name), default) for name in names for default in _defaults(node))
            if _name(function) == "login":
                yield from (("password", value) for value in args[1:2])
                yield from (("token", each.value) for each in node.keywords if each.arg == "key")
            # Such as ``save_token(KEY)``. In a list, only a random string counts: ``get_secret("wandb")`` takes a name.
            yield _name(function), ast.List(args, ast.Load())


def _defaults(call: ast.Call) -> list[ast.expr]:
    second = call.args[1:2] if _name(call.func) in _LOOKUPS else []
    first = call.args[:1] if _name(call.func) in _WRAPPERS else []
    return [*first, *second, *(each.value for each in call.keywords if each.arg in ("default", "const"))]


def _strings(values: list[ast.expr], given: dict[str, list[ast.expr]]) -> Iterator[tuple[ast.Constant, bool]]:
    """The strings that those values are made from, and whether each can be the whole value."""
    waiting, seen = [(value, True) for value in values], set()
    while waiting:
        if (item := waiting.pop()) in seen:
            continue
        seen.add(item)
        node, is_whole = item
        wholes: list[ast.expr] = []
        parts: list[ast.expr] = []
        match node:
            case ast.Constant():
                yield node, is_whole
            case ast.Name() | ast.Attribute() if _name(node) and not is_harmless(_name(node)):
                sources = given.get(_name(node), [])  # A name with several values may be several variables.
                wholes, parts = (sources, []) if len(sources) == 1 else ([], sources)
            case ast.BoolOp(values=choices):
                wholes = choices
            case ast.IfExp(body=one, orelse=other):
                wholes = [one, other]
            case ast.Call(func=function, args=args) if not is_harmless(_name(function)):
                wholes, parts = (
                    _defaults(node),
                    [*args, *([function.value] if isinstance(function, ast.Attribute) else [])],
                )
            case ast.BinOp(left=left, right=right):
                parts = [left, right]
            case ast.List(elts=items) | ast.Tuple(elts=items) | ast.JoinedStr(values=items) | ast.Dict(values=items):
                parts = items
        waiting += [*((each, is_whole) for each in wholes), *((each, False) for each in parts)]


def _as_written(text: str, string: ast.Constant) -> list[str]:
    """In the source, a string may have escapes, or come in pieces."""
    if _text(string) in text:
        return []
    source = ast.get_source_segment(text, string) or ""
    return [piece for _, piece in re.findall(r"""(["'])((?:\\.|[^\\\n])*?)\1""", source) if piece]
