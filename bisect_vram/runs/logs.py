"""A script's output, kept in bounded space."""

from __future__ import annotations

from ..support.sizes import MIB

KEPT_AT_EACH_END = 1 * MIB


class BoundedLog:
    def __init__(self) -> None:
        self._head, self._tail, self._size = bytearray(), bytearray(), 0

    def add(self, data: bytes) -> None:
        self._size += len(data)
        room = KEPT_AT_EACH_END - len(self._head)
        self._head += data[:room]
        self._tail += data[room:]
        del self._tail[:-KEPT_AT_EACH_END]

    def text(self) -> str:
        lost = self._size - len(self._head) - len(self._tail)
        gap = f"\n[{lost:,} bytes of output left out]\n".encode() if lost else b""
        return (self._head + gap + self._tail).decode(errors="replace")

    def last_line(self) -> str:
        lines = bytes(self._head[-300:] + self._tail[-300:]).decode(errors="replace").strip().splitlines()
        return lines[-1] if lines else ""
