"""Puts a path of objects into the words of the source: ``Trainer.optimizer``, not "a dict that holds a dict".

A link is one object that a person would recognise, with the attributes and subscripts that lead on from it. It also
says where to look for its line: ``scopes`` are the files and names of its class and bases, ``attribute`` what it set.
"""

from __future__ import annotations

import functools
import gc
import inspect
import re
import types
from collections import OrderedDict, defaultdict, deque
from contextlib import suppress
from typing import Any, Dict

from . import roots
from .graphs import function_of
from .history import is_ours
from .roots import Root

Link = Dict[str, Any]

LRU_CACHE = type(functools.lru_cache(None)(len))
_CONTAINERS = (dict, OrderedDict, defaultdict, list, tuple, set, frozenset, deque)
_TRANSPARENT = (*_CONTAINERS, types.CellType, types.TracebackType, property, staticmethod, classmethod)
_MODULE_TABLES = ("._modules", "._parameters", "._buffers")
_SPECIAL = (
    "__self__", "__func__", "__defaults__", "__kwdefaults__", "__globals__", "__traceback__", "__context__",
    "__cause__", "__callback__", "args", "_backward_hooks", "grad_fn",
)  # fmt: skip
_RESUMABLE = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
_LONGEST_KEY = 40


def interest(value: Any) -> int:
    """How well an object names the cycle that it is in."""
    if type(value) in _TRANSPARENT:
        return 0
    if function_of(value):
        return 3
    return 1 if type(value).__module__ in ("builtins", "functools") else 2


def _attributes(value: Any) -> dict[Any, Any]:
    try:
        found = object.__getattribute__(value, "__dict__")
    except AttributeError:
        return {}
    return found if isinstance(found, dict) else {}


def _frame_of(value: Any) -> types.FrameType | None:
    for kind, name in ((types.GeneratorType, "gi"), (types.CoroutineType, "cr"), (types.AsyncGeneratorType, "ag")):
        if type(value) is kind:
            return getattr(value, name + "_frame")  # type: ignore[no-any-return]
    return value if type(value) is types.FrameType else None


def _subscript(key: Any) -> str:
    """Numbers are left out, so that the items of one collection make one chain."""
    return f"[{re.sub(r'[0-9]+', '*', key[:_LONGEST_KEY])!r}]" if type(key) is str else "[*]"


def _link(name: str, file: str | None = None, line: int | None = None, **more: Any) -> Link:
    return {"name": name, "file": file, "line": line, **more}


def _is_ours(link: Link) -> bool:
    files = [link["file"], *(file for file, _ in link.get("scopes", [])[:1])]
    return any(file and is_ours(file) for file in files)


def _at(name: str, function: Any) -> Link:
    code = getattr(function, "__code__", None)
    return _link(name, code.co_filename, code.co_firstlineno) if isinstance(code, types.CodeType) else _link(name)


def _qualname(function: Any) -> str:
    name = getattr(function, "__qualname__", None)
    return name.replace(".<locals>", "") if isinstance(name, str) else type(function).__name__


class Namer:
    def __init__(self, torch: Any, objects: dict[int, Any]) -> None:
        self._torch, self._objects = torch, objects
        self._ways: dict[tuple[int, bool], dict[int, str]] = {}
        self._scopes: dict[type, list[tuple[str, str]]] = {}

    def root(self, root: Root) -> Link:
        if root.form == "variable":
            return _link(f"{root.name} in {root.owner}", root.file, root.line, form=root.form, attribute=root.name)
        if root.form in ("global", "class"):
            name = root.name if root.owner == "__main__" else f"{root.owner}.{root.name}"
            scopes = [(root.file, root.owner if root.form == "class" else "")] if root.file else []
            return _link(name, root.file, form=root.form, scopes=scopes, attribute=root.name)
        if root.form == "exception":
            return _link("the exception being handled", root.file, root.line, form=root.form)
        if root.form == "result":
            return _link(f"the result of line {root.line}", form=root.form)
        link = self._opening(self._objects[root.target], "")
        return {**(_link("a wrapper") if _is_ours(link) else link), "form": root.form}

    def saver(self, node: Any, attribute: str) -> Link:
        """The place in an autograd node that keeps a tensor."""
        if function_of(node):
            return self._opening(node, "." + attribute)
        return _link(f"{type(node).__name__}.{attribute}")

    def loop(self, root: Root) -> list[Link]:
        return self._links(list(root.loop), None) if root.loop else []

    def chain(self, root: Root, path: list[int], through: str) -> list[Link]:
        links = self._links(path, self.root(root) if root.name else None)
        if root.form == "exception":
            links.insert(0, self.root(root))
        if through:
            links.append(_link("Tensor" + through))
        # Each link is given once, so a linked list makes one short chain, and no link that says something is cut.
        return list({link["name"]: link for link in links}.values())

    def _links(self, path: list[int], first: Link | None) -> list[Link]:
        links = [first] if first else []
        attributes = in_module = False  # This object is the last one's ``__dict__``; the last link is a module's.
        last = ""
        for key, child in zip(path, path[1:]):
            value = self._objects[key]
            if type(self._objects[child]) is types.FrameType and _frame_of(value) is self._objects[child]:
                continue  # Before Python 3.11, a generator holds its variables through a frame.
            way = self._way(value, attributes or (in_module and last in _MODULE_TABLES)).get(child, "")
            attributes, last = way == ".__dict__", way
            if attributes or (in_module and way in _MODULE_TABLES):
                way = ""
            is_module = issubclass(type(value), self._torch.nn.Module)
            if links and (type(value) in _TRANSPARENT or (is_module and in_module)):
                self._extend(links[-1], "" if is_module and last in _MODULE_TABLES else way)
            else:
                in_module = is_module
                links.append(self._opening(value, "" if last in _MODULE_TABLES else way))
        return [link for link in links if not _is_ours(link)]

    def _extend(self, link: Link, way: str) -> None:
        if link.get("closed") or not way:
            return
        if link.get("form") == "variable":
            variable, _, function = link["name"].rpartition(" in ")
            link["name"] = f"{variable}{way} in {function}"
        else:
            link["name"] += way
        if way.startswith("."):
            link.setdefault("attribute", way[1:])
        elif way.startswith("['") and "key" not in link:
            link["key"] = way[2:-2]

    def _opening(self, value: Any, way: str) -> Link:
        kind, frame = type(value), _frame_of(value)
        if kind is LRU_CACHE and way != ".__wrapped__":
            function = value.__wrapped__
            return {**_at(f"lru_cache on {_qualname(function)}", function), "closed": True, "cache": True}
        if frame is not None:
            state = "the suspended" if frame.f_code.co_flags & _RESUMABLE else "the finished call of"
            where = f"{state} {frame.f_code.co_name}"
            if not way:
                return _link(where, frame.f_code.co_filename, frame.f_lineno)
            name = way[1:]
            return _link(
                f"{name} in {where}", frame.f_code.co_filename, frame.f_lineno, form="variable", attribute=name
            )
        if kind is types.FunctionType:
            if way == ".__closure__":
                return {**_at(f"the closure of {_qualname(value)}", value), "closure": True}
            return _at(_qualname(value) + way, value)
        if kind is types.MethodType:
            return {**_at(f"the bound method {_qualname(value.__func__)}", value.__func__), "closed": True}
        if issubclass(kind, type):
            return _link(_qualname(value), scopes=self._scopes_of(value))
        if function := function_of(value):
            link = _link(
                f"ctx in {function.__name__}.forward", scopes=self._scopes_of(function), form="variable", ctx=True
            )
        else:
            link = _link(kind.__name__, scopes=self._scopes_of(kind))
        self._extend(link, way)
        return link

    def _scopes_of(self, kind: type) -> list[tuple[str, str]]:
        if kind not in self._scopes:
            files = ((roots.file_of(base), _qualname(base)) for base in kind.__mro__[:-1])
            self._scopes[kind] = [(file, name) for file, name in files if file][:8]
        return self._scopes[kind]

    def _way(self, value: Any, attributes: bool) -> dict[int, str]:
        """How the source would get from an object to each of those that it refers to."""
        if (id(value), attributes) not in self._ways:
            self._ways[id(value), attributes] = self._named_ways(value, attributes)
            if type(value) is types.FunctionType and value.__closure__:
                cells = zip(value.__closure__, value.__code__.co_freevars)
                self._ways[id(value.__closure__), False] = {id(cell): f", variable {name}" for cell, name in cells}
        return self._ways[id(value), attributes]

    def _named_ways(self, value: Any, attributes: bool) -> dict[int, str]:
        kind, frame = type(value), _frame_of(value)
        if frame is not None:
            return {key: "." + name for name, key in roots.variables(frame, self._objects)}
        ways: dict[int, str] = {}
        if issubclass(kind, dict):
            for key, item in reversed(list(dict.items(value))):
                ways[id(key)] = " (a key)"
                plain = attributes and type(key) is str
                ways[id(item)] = "." + ("*" if key.isdigit() else key[:80]) if plain else _subscript(key)
        elif issubclass(kind, _CONTAINERS):
            ways = dict.fromkeys(map(id, gc.get_referents(value)), "[*]")
            if issubclass(kind, tuple) and hasattr(kind, "_fields"):
                ways.update({id(item): f".{name}" for name, item in zip(kind._fields, tuple.__iter__(value))})
        if kind in _TRANSPARENT:
            return ways
        for base in kind.__mro__:
            for name, member in vars(base).items():
                if type(member) is types.MemberDescriptorType or (
                    type(member) is types.GetSetDescriptorType and name in _SPECIAL
                ):
                    with suppress(AttributeError, TypeError, RuntimeError):
                        ways[id(member.__get__(value))] = "." + name
        own = _attributes(value)
        ways.update({id(item): f".{name}" for name, item in reversed(list(own.items()))})
        ways[id(own)] = ".__dict__"
        return ways
