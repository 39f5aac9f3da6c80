"""Lists what the script reads, so that a change to it is noticed, and keeps its writes away from the user's files."""

from __future__ import annotations

import functools
import genericpath
import json
import os
import sys
from contextlib import suppress
from typing import Any, Callable

from . import output
from .imports import after_import
from .protocol import READS_FILE, ReadsSettings

_MOST_INPUTS = 200_000
_WRITING = os.O_WRONLY | os.O_RDWR


class _Watcher:
    def __init__(self, work: str, not_inputs: list[str]) -> None:
        self.work = work + os.sep
        library = os.path.dirname(os.__file__)
        self.not_inputs = tuple(os.path.join(folder, "") for folder in (*not_inputs, library))
        self.seen: set[tuple[str, str]] = set()
        self.journal = os.path.join(output.folder, READS_FILE)

    def note(self, kind: str, name: str) -> None:
        if (kind, name) not in self.seen and len(self.seen) < _MOST_INPUTS:
            self.seen.add((kind, name))
            with suppress(OSError), open(self.journal, "a", encoding="ascii") as file:
                file.write(json.dumps([kind, name]) + "\n")

    def touched(self, kind: str, target: Any, flags: int = 0) -> None:
        if not isinstance(target, (str, bytes, os.PathLike)):
            return
        path = os.fsdecode(target)
        if path.startswith(self.not_inputs) and not path.startswith(self.work):
            return
        with suppress(OSError):
            path = os.path.abspath(path)
            if flags & _WRITING:
                self.detach(path, keep=not flags & os.O_TRUNC)
            if not flags & (os.O_TRUNC | os.O_EXCL | os.O_WRONLY):
                self.note(kind, path)

    def detach(self, path: str, keep: bool = False) -> None:
        """Before a write to a link to the user's file, put a file of our own in its place."""
        if path.startswith(self.work) and os.path.islink(path):
            original = os.path.realpath(path)
            if not original.startswith(self.work) and os.path.isfile(original):
                os.unlink(path)
                if keep:
                    import shutil

                    shutil.copyfile(original, path)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> None:
        """As the last finder: a module that is missing now may be beside the script next time."""
        for folder in list(sys.path if path is None else path):
            if isinstance(folder, str) and os.path.isabs(folder):
                for ending in (".py", "/__init__.py"):
                    self.touched("file", os.path.join(folder, name.rpartition(".")[2] + ending))

    def note_misses(self, owner: Any, *names: str) -> None:
        """Wrap tests such as ``exists``: a file that the user's code looked for in vain is an input too."""

        def wrap(test: Callable[..., bool]) -> Callable[..., bool]:
            @functools.wraps(test)
            def noting(path: Any, *args: Any, **kwargs: Any) -> bool:
                found = test(path, *args, **kwargs)
                if not found and not sys._getframe(1).f_code.co_filename.startswith((*self.not_inputs, "<frozen")):
                    self.touched("file", path)
                return found

            return noting

        for name in names:
            setattr(owner, name, wrap(getattr(owner, name)))

    def guard(self, owner: Any, name: str) -> None:
        """Wrap a ``save(thing, path)`` that opens its file outside Python."""
        save: Callable[..., Any] = getattr(owner, name)

        @functools.wraps(save)
        def guarded(*args: Any, **kwargs: Any) -> Any:
            target = args[1] if len(args) > 1 else kwargs.get("f", kwargs.get("filename"))
            if isinstance(target, (str, os.PathLike)):
                self.detach(os.path.abspath(target))
            return save(*args, **kwargs)

        setattr(owner, name, guarded)


def start(settings: ReadsSettings) -> None:
    watcher = _Watcher(settings["work"], settings["not_inputs"])

    def audit(event: str, args: tuple[Any, ...]) -> None:
        if event == "open":
            watcher.touched("file", args[0], args[2])
        elif event in {"os.listdir", "os.scandir"} and "importlib" not in sys._getframe(1).f_code.co_filename:
            watcher.touched("folder", "." if args[0] is None else args[0])

    get_variable = type(os.environ).__getitem__

    def noting_variable(self: Any, name: Any) -> Any:
        frame: Any = sys._getframe(1)
        while frame.f_back and frame.f_code.co_name in {"get", "getenv", "__contains__", "setdefault"}:
            frame = frame.f_back
        reader = frame.f_code.co_filename
        if isinstance(name, str) and not reader.startswith((*watcher.not_inputs, "<frozen")):
            watcher.note("variable", name)
        return get_variable(self, name)

    type(os.environ).__getitem__ = noting_variable  # type: ignore[method-assign]
    sys.addaudithook(audit)
    sys.meta_path.append(watcher)
    watcher.note_misses(os.path, "exists", "isfile", "isdir")
    for name in ("exists", "isfile", "isdir"):  # pickle looks for them where they were defined
        setattr(genericpath, name, getattr(os.path, name))
    after_import("pathlib", lambda pathlib: watcher.note_misses(pathlib.Path, "exists", "is_file", "is_dir"))
    after_import("torch", lambda torch: watcher.guard(torch, "save"))
    after_import("safetensors", lambda safetensors: watcher.guard(safetensors, "serialize_file"))
