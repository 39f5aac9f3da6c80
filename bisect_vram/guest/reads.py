"""Adds to a run's journal what the preloaded library cannot see: the variables that Python code reads, which are
copied once at start-up, which folders are listed only to find modules, and which connections are the Hub's.
"""

from __future__ import annotations

import os
import sys
from contextlib import suppress
from importlib.machinery import FileFinder
from typing import Any, Iterator

from . import protocol
from .protocol import Entry, ReadsSettings

_MAPPING_CODE = ("<frozen os>", "<frozen _collections_abc>", os.__file__, sys.modules["_collections_abc"].__file__)
#: Modules that go through all the variables but use only those that match. They skip the rest, put them back, or hand
#: them to a child, whose own reads are listed. Any other module that goes through them is taken to use them all.
_USES_ONLY = {
    "/tqdm/utils.py": "TQDM_*",
    "/accelerate/utils/environment.py": "ACCELERATE_*",
    "/fsspec/config.py": "FSSPEC_*",
    "/networkx/utils/backends.py": "NETWORKX_*",
    "/urllib/request.py": "*_PROXY",
    "/ctypes/util.py": "LD_LIBRARY_PATH",
    "/subprocess.py": "PATH",
    "/torch/_dynamo/debug_utils.py": "TORCH*",
}
_HUB_CODE = ("/huggingface_hub/", os.path.join(protocol.FOLDER, "hub", ""))
_sifting: set[object] = set()  # the functions in those modules that do so; what the others read counts
_journal = ""
_not_inputs: tuple[str, ...] = ()
_noted: set[tuple[str, str]] = set()


def start(settings: ReadsSettings) -> None:
    """A fork server calls this for its imports, and each of its children again for a journal of its own."""
    global _journal, _not_inputs
    first = not _journal
    _journal, _not_inputs = settings["journal"], tuple(settings["not_inputs"])
    _noted.clear()
    if first:
        _watch_variables()
        _watch_imports()
        if os.path.basename(sys.executable).startswith("python"):
            _write(Entry.VARIABLES_WATCHED, "")


def _write(kind: str, name: str) -> None:
    with suppress(OSError, ValueError):
        file = os.open(_journal, os.O_WRONLY | os.O_APPEND)
        try:
            os.write(file, os.fsencode(kind + name.replace("\0", "")) + b"\0")
        finally:
            os.close(file)


def _note(kind: str, name: str) -> None:
    if (kind, name) not in _noted:
        _noted.add((kind, name))
        _write(kind, name)


def _note_variable(kind: str, name: Any = "") -> None:
    if isinstance(name, (str, bytes)) and (Entry.SETTING if kind == Entry.VARIABLE else kind, name) not in _noted:
        frame = sys._getframe(2)
        while frame.f_back and frame.f_code.co_filename in (*_MAPPING_CODE, __file__):
            frame = frame.f_back
        reader = frame.f_code.co_filename
        known = [pattern for module, pattern in _USES_ONLY.items() if reader.endswith(module)]
        if known and reader.startswith(_not_inputs) and (kind != Entry.VARIABLE or frame.f_code in _sifting):
            _sifting.add(frame.f_code)
            _note(Entry.VARIABLES_LIKE, known[0])
        elif not reader.startswith(protocol.FOLDER):
            _note(kind, os.fsdecode(name))
            if kind == Entry.VARIABLE and not reader.startswith(_not_inputs):
                _note(Entry.SETTING, os.fsdecode(name))


class _Copy(dict):  # type: ignore[type-arg]
    """What ``os.environ.copy()`` gives. Most copies are read for one name, or only passed to a child."""

    def __iter__(self) -> Iterator[Any]:
        _note_variable(Entry.VARIABLE_NAMES)
        return super().__iter__()

    def copy(self) -> _Copy:
        return _Copy(dict.items(self))

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (list(self.items()),)


def _noting(method: Any, kind: str) -> Any:
    def noting(self: Any, *args: Any, **kwargs: Any) -> Any:
        _note_variable(kind, *args[: kind == Entry.VARIABLE])
        return method(self, *args, **kwargs)

    return noting


def _watch_variables() -> None:
    environ: Any = type(os.environ)
    value_of, names_in = environ.__getitem__, environ.__iter__
    environ.copy = lambda self: _Copy((name, value_of(self, name)) for name in names_in(self))
    for owner, kind, methods in (
        (environ, Entry.VARIABLE, ["__getitem__"]),
        (environ, Entry.VARIABLE_NAMES, ["__iter__", "__len__"]),
        (environ, Entry.ALL_VARIABLES, ["__repr__"]),
        (_Copy, Entry.VARIABLE, ["__getitem__", "__contains__", "get", "pop", "setdefault"]),
        (_Copy, Entry.VARIABLE_NAMES, ["keys", "__len__"]),
        (_Copy, Entry.ALL_VARIABLES, ["items", "values", "popitem", "__repr__"]),
    ):
        for method in methods:
            setattr(owner, method, _noting(getattr(owner, method), kind))


def _absolute(path: str) -> str:
    with suppress(OSError):  # The script may have removed its current folder.
        return path if os.path.isabs(path) else os.path.join(os.getcwd(), path)
    return path


def _asked_by_the_hub() -> bool:
    frame: Any = sys._getframe()
    while frame and not any(folder in frame.f_code.co_filename for folder in _HUB_CODE):
        frame = frame.f_back
    return frame is not None


def _watch_imports() -> None:
    """Python lists the script's folder to find modules. What counts is the names that it looks for there."""
    find_spec = FileFinder.find_spec

    def noting_find_spec(self: FileFinder, fullname: str, target: Any = None) -> Any:
        stem = os.path.join(_absolute(self.path), fullname.rpartition(".")[2])
        if not stem.startswith(_not_inputs):
            _note(Entry.STATUS, stem)
            for ending in (".py", "/__init__.py"):
                _note(Entry.CONTENT, stem + ending)
        return find_spec(self, fullname, target)

    def audit(event: str, args: tuple[Any, ...]) -> None:
        if event == "os.listdir" and isinstance(args[0], str) and "importlib" in sys._getframe(1).f_code.co_filename:
            _write(Entry.LISTED_FOR_IMPORTS, _absolute(args[0]))
        elif event == "socket.connect" and _asked_by_the_hub():
            _write(Entry.CONNECTED_TO_HUB, str(os.fstat(args[0].fileno()).st_ino))

    FileFinder.find_spec = noting_find_spec  # type: ignore[method-assign, assignment]
    sys.addaudithook(audit)
