"""Where chains of references begin: variables, globals, class attributes, and groups that nothing refers to."""

from __future__ import annotations

import gc
import inspect
import os
import sys
import traceback
from collections import deque
from types import FrameType, ModuleType
from typing import Any, Container, Iterable, NamedTuple

from .history import is_ours

_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep


class Root(NamedTuple):
    target: int  # the id of the object that it refers to
    form: str  # variable, global, class; or, without a name, exception, result, outside, cycle, tensor
    name: str = ""
    owner: str = ""  # the function, module or class
    file: str | None = None
    line: int | None = None
    loop: tuple[int, ...] = ()  # of a cycle: from the target round to the target
    argument: bool = False  # of a variable: its function was given it, so a caller may have a better name

    @property
    def in_script(self) -> bool:
        return in_script(self.file)


def in_script(file: str | None) -> bool:
    if file is None or is_ours(file):
        return False
    return "-packages" + os.sep not in file and not file.startswith((_STANDARD_LIBRARY, "<"))


class Namespace(NamedTuple):
    form: str
    owner: str
    file: str | None
    names: dict[str, Any]


def running_frames(exception: BaseException | None = None) -> list[FrameType]:
    """The frames of every thread, and those that an exception has left, outermost first.

    No variable here may come to hold this very frame: that cycle would keep every caller's variables alive.
    """
    frames = [frame for frame, _ in traceback.walk_tb(exception.__traceback__ if exception is not None else None)]
    for stack in map(_stack, sys._current_frames().values()):
        frames += stack
    return [frame for frame in frames if not is_ours(frame.f_code.co_filename)]


def _stack(innermost: FrameType) -> list[FrameType]:
    return [frame for frame, _ in traceback.walk_stack(innermost) if not is_ours(frame.f_code.co_filename)][::-1]


def values(frame: FrameType, walked: Container[int] = ()) -> list[tuple[str, Any]]:
    """A function's variables. ``walked`` are the objects to which the caller holds a reference."""
    if not frame.f_code.co_flags & inspect.CO_OPTIMIZED:
        return []
    names = frame.f_locals
    found = list(names.items())
    # Before 3.13 that is a copy, which the frame keeps: it would hold whatever the function deletes next.
    # The frame, our variable and the argument refer to it; with more, the function is using its ``locals()``.
    if type(names) is dict and sys.getrefcount(names) <= 3 + (id(names) in walked):
        names.clear()
    return found


def variables(frame: FrameType, walked: Container[int]) -> list[tuple[str, int]]:
    return [(name, id(value)) for name, value in values(frame, walked)]


def of_script(spaces: dict[int, Namespace], frames: list[FrameType]) -> list[Any]:
    """The values of the running functions' variables, and of the script's globals and its classes' attributes."""
    found = [value for frame in frames for _, value in values(frame)]
    for space in spaces.values():
        for value in list(space.names.values()) if in_script(space.file) else ():
            found.append(value)
            if issubclass(type(value), type) and _module_name(value) == space.owner:
                found += _names(value).values()
    return found


def file_of(kind: type) -> str | None:
    module = sys.modules.get(_module_name(kind))
    file = _names(module).get("__file__") if module is not None else None
    if not isinstance(file, str):  # The script's own names may have been dropped.
        codes = (getattr(each, "__code__", None) for each in vars(kind).values() if inspect.isfunction(each))
        file = next((code.co_filename for code in codes if code), None)
    return file


def _module_name(kind: type) -> str:
    name = type.__dict__["__module__"].__get__(kind) if "__module__" in vars(kind) else ""
    return name if isinstance(name, str) else ""


def _names(space: Any) -> dict[str, Any]:
    """The very dictionary of a module or class, without waking a lazy one."""
    if issubclass(type(space), type):
        return gc.get_referents(type.__dict__["__dict__"].__get__(space))[0]  # type: ignore[no-any-return]
    if issubclass(type(space), ModuleType):
        return vars(ModuleType)["__dict__"].__get__(space) or {}
    return {}


def _importable(kind: type) -> bool:
    found: Any = sys.modules.get(_module_name(kind))
    for part in kind.__qualname__.split("."):
        found = _names(found).get(part)
    return found is kind


def namespaces(objects: Iterable[Any], frames: list[FrameType]) -> dict[int, Namespace]:
    """The dictionaries of modules and of importable classes, by id. A module comes before those that import it."""
    spaces = {}
    for names in [*map(_names, list(sys.modules.values())), *(frame.f_globals for frame in frames)]:
        if names and id(names) not in spaces:
            file = names.get("__file__")
            spaces[id(names)] = Namespace(
                "global", str(names.get("__name__")), file if type(file) is str else None, names
            )
    for each in objects:
        if issubclass(type(each), type) and _importable(each):
            spaces[id(_names(each))] = Namespace("class", each.__qualname__, file_of(each), _names(each))
    return spaces


def named(
    spaces: dict[int, Namespace], frames: list[FrameType], wanted: Container[int], walked: Container[int]
) -> list[Root]:
    """Every name that refers to one of the wanted objects. A global that was merely imported is left out."""
    found = []
    defined = set()
    for space in spaces.values():
        if space.file is not None and is_ours(space.file):
            continue
        for name, value in list(space.names.items()):
            if id(value) in wanted and (name, id(value)) not in defined:
                defined.add((name, id(value)))
                found.append(Root(id(value), space.form, str(name), space.owner, space.file))
    for frame in frames:
        code = frame.f_code
        stars = bool(code.co_flags & inspect.CO_VARARGS) + bool(code.co_flags & inspect.CO_VARKEYWORDS)
        arguments = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount + stars]
        found += [
            Root(key, "variable", name, code.co_name, code.co_filename, frame.f_lineno, argument=name in arguments)
            for name, key in variables(frame, walked)
            if key in wanted
        ]
    # The script's globals, then variables from the outermost function in, then libraries' globals.
    return sorted(found, key=lambda root: root.form != "variable" and not root.in_script)


def sources(graph: dict[int, list[int]]) -> list[list[int]]:
    """The strongly connected groups that nothing else in the graph refers to (Kosaraju's first pass finds them)."""
    finished, seen = [], set()
    for start in graph:
        if start in seen:
            continue
        seen.add(start)
        stack = [(start, iter(graph[start]))]
        while stack:
            child = next((child for child in stack[-1][1] if child not in seen), None)
            if child is None:
                finished.append(stack.pop()[0])
            else:
                seen.add(child)
                stack.append((child, iter(graph[child])))
    parents: dict[int, list[int]] = {key: [] for key in graph}
    for key, children in graph.items():
        for child in children:
            parents[child].append(key)
    groups, covered = [], set()  # type: list[list[int]], set[int]
    for key in reversed(finished):
        if key not in covered:
            groups.append(_spread(parents, key, set()))
            _spread(graph, key, covered)
    return groups


def _spread(graph: dict[int, list[int]], start: int, seen: set[int]) -> list[int]:
    found = [start]
    seen.add(start)
    for key in found:
        for child in graph[key]:
            if child not in seen:
                seen.add(child)
                found.append(child)
    return found


def loop(graph: dict[int, list[int]], start: int) -> tuple[int, ...]:
    """The shortest way from an object back to itself."""
    parents, queue = {start: start}, deque([start])
    while start not in graph[queue[0]]:
        key = queue.popleft()
        for child in graph[key]:
            if child not in parents:
                parents[child] = key
                queue.append(child)
    path = [start, queue[0]]
    while path[-1] != start:
        path.append(parents[path[-1]])
    return tuple(reversed(path))
