"""A stand-in for NVIDIA's management library, whose driver and cards are set from here."""

import ctypes
from pathlib import Path

from bisect_vram.support.compiler import compile_library
from bisect_vram.support.progress import Progress
from bisect_vram.support.sizes import GIB


def compile_nvml(folder):
    source, path = Path(__file__).with_name("nvml_stand_in.c"), folder / "libnvidia-ml.so.1"
    compile_library(["-fvisibility=default", source, "-o", path], Progress())
    return path


class Card(ctypes.Structure):
    _fields_ = [
        *((name, ctypes.c_char * 48) for name in ("uuid", "name")),
        *((name, ctypes.c_int64) for name in ("total", "reserved", "used", "parent", "lost", "count")),
        *((name, ctypes.c_int64 * 4) for name in ("pids", "bytes")),
    ]

    def run(self, processes):
        self.count = len(processes)
        self.pids[: self.count], self.bytes[: self.count] = list(processes), list(processes.values())


class Driver:
    def __init__(self, library):
        self._library, self.cards, self.count = library, (Card * 8).in_dll(library, "cards"), 0
        self.start_error = ctypes.c_int.in_dll(library, "start_error")
        self.start_error.value = 0
        ctypes.memset(self.cards, 0, ctypes.sizeof(self.cards))
        self.install("550.54", 12040, 86)

    def install(self, version, cuda, architecture):
        (ctypes.c_char * 16).in_dll(self._library, "driver").value = version.encode()
        ctypes.c_int.in_dll(self._library, "cuda").value = cuda
        ctypes.c_int.in_dll(self._library, "capability").value = architecture

    def add(self, uuid, name="Big", total=24 * GIB, **fields):
        self.cards[self.count] = Card(uuid.encode(), name.encode(), total, **fields)
        self.count += 1
        return self.cards[self.count - 1]
