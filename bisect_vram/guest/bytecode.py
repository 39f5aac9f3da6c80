"""Compiled modules, shared by content between environments and releases.

Compiling is half of a first run, and most files are the same from one release to the next.
"""

from __future__ import annotations

import _imp
import fcntl
import functools
import marshal
import os
import sys
from contextlib import suppress
from importlib.machinery import SourceFileLoader
from importlib.util import MAGIC_NUMBER, source_hash
from typing import Any, BinaryIO

from . import collector, handlers
from .protocol import BytecodeSettings

_folder = ""
_compile_source: Any = SourceFileLoader.source_to_code
_get_code: Any = SourceFileLoader.get_code


def start(settings: BytecodeSettings) -> None:
    global _folder
    _folder = os.path.join(settings["cache"], f"{MAGIC_NUMBER.hex()}-{sys.flags.optimize}")

    def source_to_code(self: Any, data: Any, path: Any, *args: Any, **kwargs: Any) -> Any:
        if not isinstance(data, bytes) or not isinstance(path, str) or args or kwargs:
            return _compile_source(self, data, path, *args, **kwargs)
        code = marshal.loads(_body(data, path, take_turns=True))
        _imp._fix_co_filename(code, path)  # type: ignore[attr-defined]
        return code

    def get_code(self: Any, name: str) -> Any:
        """A ``.pyc`` file lacks what ``handlers`` adds."""
        path = self.get_filename(name)
        return self.source_to_code(self.get_data(path), path) if handlers.applies_to(path) else _get_code(self, name)

    collector.start()
    with suppress(OSError):
        os.makedirs(_folder, exist_ok=True)
    SourceFileLoader.source_to_code = source_to_code  # type: ignore[method-assign]
    SourceFileLoader.get_code = get_code  # type: ignore[method-assign, assignment]


def compile_ahead(source: bytes, path: str) -> None:
    """For a process of low priority, for which no run must ever wait."""
    _body(source, path, take_turns=False)


def _body(source: bytes, path: str, take_turns: bool) -> bytes:
    """Runs that start together want the same file at the same moment. With ``take_turns``, one compiles it."""
    entry, body = os.path.join(_folder, f"{source_hash(source).hex()}-{len(source)}"), None
    compile_source: Any = functools.partial(_compile_source, None)
    if handlers.applies_to(path):
        entry, compile_source = entry + handlers.form(path), handlers.compile_watched
    with suppress(OSError), open(entry, "rb", buffering=0) as file:
        body = _checked(file)
    if body is None:
        with suppress(OSError), open(entry, "a+b", buffering=0) as file:
            if take_turns:
                fcntl.lockf(file, fcntl.LOCK_EX)  # Unlike ``flock``'s, this lock does not pass to a fork.
                file.seek(0)
                body = _checked(file)
            if body is None:
                with collector.paused():  # A syntax tree's many objects must not set it off.
                    body = marshal.dumps(compile_source(source, path))
                file.truncate(0)
                file.write(source_hash(body) + body)
    return body or marshal.dumps(compile_source(source, path))


def _checked(file: BinaryIO) -> bytes | None:
    """The checksum makes a torn or raced write a miss."""
    checksum, body = file.read(8), file.read()
    return body if source_hash(body) == checksum else None
