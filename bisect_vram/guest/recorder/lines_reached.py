"""Traces a run: the lines that it reaches, who calls whom, what variables hold, and which lines give memory back.

Tracing keeps a function's variables alive for longer, so this takes a run of its own, from which no figure is used.
Facts are written as the run goes on, since a process may be killed. ``explain.patches.sources`` reads them.
"""

from __future__ import annotations

import os
import sys
import threading
import zlib
from contextlib import suppress
from functools import lru_cache
from inspect import CO_OPTIMIZED
from types import FrameType
from typing import Any

from .. import output
from ..imports import after_import
from ..protocol import FOLDER, LINES_FILE

_NOT_THE_USERS = ("<", os.path.dirname(os.__file__), FOLDER)


def watch(installed: list[str]) -> None:
    """Those folders and modules of site-packages, and all code that is neither installed, Python's nor ours."""
    tracer = _Tracer(installed)
    after_import("torch", tracer.attach)
    threading.settrace(tracer.on_call)
    sys.settrace(tracer.on_call)


class _Tracer:
    def __init__(self, installed: list[str]) -> None:
        self._installed = installed
        self._torch: Any = None
        self._written: set[tuple[Any, ...]] = set()
        self._runs: dict[tuple[str, int], int] = {}
        self._is_watched = lru_cache(maxsize=None)(self._watches)

    def attach(self, torch: Any) -> None:
        self._torch = torch
        if hasattr(torch.autograd, "set_multithreading_enabled"):
            torch.autograd.set_multithreading_enabled(False)  # The backward pass's own threads would go untraced.

    def _watches(self, path: str) -> bool:
        _, found, inside = path.rpartition("/site-packages/")
        return inside.partition("/")[0] in self._installed if found else not path.startswith(_NOT_THE_USERS)

    def _write(self, *facts: tuple[Any, ...]) -> None:
        if new := [fact for fact in facts if fact not in self._written]:
            self._written.update(new)
            output.append(LINES_FILE, *new)

    def on_call(self, frame: FrameType, event: str, value: Any) -> Any:
        if not self._is_watched(frame.f_code.co_filename):
            return None
        if not frame.f_code.co_flags & CO_OPTIMIZED:
            return self._module_tracer(frame.f_code.co_filename)
        caller = frame.f_back
        while caller and not self._is_watched(caller.f_code.co_filename):
            caller = caller.f_back
        if caller:
            code = frame.f_code
            self._write(("called", code.co_filename, code.co_firstlineno, (caller.f_code.co_filename, caller.f_lineno)))
        return self._call_tracer(frame.f_code.co_filename)

    def _module_tracer(self, path: str) -> Any:
        """An installed module's lines are most of all the facts, so they are written together, once it has run."""
        facts: set[tuple[Any, ...]] = set()
        installed = "/site-packages/" in path

        def on_line(frame: FrameType, event: str, value: Any) -> Any:
            if event == "line":
                facts.add(("imported", path, frame.f_lineno, ()))
            if event == "return" or not installed:
                self._write(*facts)
                facts.clear()
            return frame.f_trace

        return on_line

    def _call_tracer(self, path: str) -> Any:
        """Follows one call. A line's values are read the first time, and the allocator ever more rarely."""
        line, runs, before = 0, 0, None  # of the line that is running

        def on_line(frame: FrameType, event: str, value: Any) -> Any:
            nonlocal line, runs, before
            if before is not None:
                self._after(frame, line, runs, before)
                before = None
            if event == "line":
                line = frame.f_lineno
                runs = self._runs[path, line] = self._runs.get((path, line), 0) + 1
                if runs == 1:
                    self._write(("ran", path, line, ()))
                    self._write_values(frame)
                if not runs & (runs - 1):
                    before = self._memory(frame)
            return frame.f_trace

        return on_line

    def _after(self, frame: FrameType, line: int, runs: int, before: tuple[int, int]) -> None:
        allocated, reserved = (max(0, old - new) for old, new in zip(before, self._memory(frame)))
        if allocated or reserved:
            self._write(("freed", frame.f_code.co_filename, line, (allocated, reserved)))
        if runs == 1:
            self._write_values(frame)

    def _memory(self, frame: FrameType) -> tuple[int, int]:
        """Bytes allocated and reserved."""
        len(frame.f_locals)  # Reading it renews Python's copy of the variables, which would keep a deleted one alive.
        with suppress(AttributeError, RuntimeError):  # There is no torch yet, or another allocator.
            if self._torch.cuda._initialized:
                cards = [
                    self._torch._C._cuda_memoryStats(card) for card in range(self._torch._C._cuda_getDeviceCount())
                ]
                allocated, reserved = (
                    sum(card[name]["all"]["current"] for card in cards)
                    for name in ("allocated_bytes", "reserved_bytes")
                )
                return allocated, reserved
        return 0, 0

    def _write_values(self, frame: FrameType) -> None:
        code = frame.f_code
        for name, value in list(frame.f_locals.items()):
            with suppress(Exception):  # Some tensors have no shape, or one that is not a number.
                self._write(("value", code.co_filename, code.co_firstlineno, (name, *self._sketch(value))))

    def _sketch(self, value: Any) -> tuple[str, int]:
        """What tells a value from the other side's, and its bytes on the card. It runs none of the value's code."""
        kind = type(value)
        if self._torch and issubclass(kind, self._torch.Tensor):
            with self._torch._C.DisableTorchFunction():
                size = int(value.numel() * value.element_size()) if value.is_cuda else 0
                return f"{value.dtype} {list(value.shape)} {value.device.type} {value.requires_grad}", size
        if kind in (bool, int, str) or (self._torch and kind is self._torch.dtype):
            return str(zlib.crc32(ascii(value).encode()) % 10_000), 0  # Too short to give a secret away.
        return kind.__name__, 0
