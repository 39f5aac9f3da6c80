"""Compiled modules, shared by content between environments and releases.

Compiling is half of a first run, and most files are the same from one release to the next.
"""

from __future__ import annotations

import _imp
import marshal
import os
import sys
from contextlib import suppress
from importlib.machinery import SourceFileLoader
from importlib.util import MAGIC_NUMBER, source_hash
from typing import Any

from .protocol import BytecodeSettings


def start(settings: BytecodeSettings) -> None:
    folder = os.path.join(settings["cache"], f"{MAGIC_NUMBER.hex()}-{sys.flags.optimize}")
    compile_source: Any = SourceFileLoader.source_to_code

    def source_to_code(self: Any, data: Any, path: Any, *args: Any, **kwargs: Any) -> Any:
        if not isinstance(data, bytes) or not isinstance(path, str) or kwargs:
            return compile_source(self, data, path, *args, **kwargs)
        entry = os.path.join(folder, f"{source_hash(data).hex()}-{len(data)}")
        body = _read(entry)
        if body is None:
            body = marshal.dumps(compile_source(self, data, path, *args))
            _write(entry, body)
        code = marshal.loads(body)
        _imp._fix_co_filename(code, path)  # type: ignore[attr-defined]
        return code

    with suppress(OSError):
        os.makedirs(folder, exist_ok=True)
    SourceFileLoader.source_to_code = source_to_code  # type: ignore[method-assign]


def _read(entry: str) -> bytes | None:
    try:
        with open(entry, "rb", buffering=0) as file:
            content = file.read()
    except OSError:
        return None
    body = content[8:]
    return body if source_hash(body) == content[:8] else None


def _write(entry: str, body: bytes) -> None:
    """The checksum makes a torn or raced write a miss."""
    with suppress(OSError), open(entry, "wb") as file:
        file.write(source_hash(body) + body)
