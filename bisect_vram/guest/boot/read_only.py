"""Has the kernel guard the user's files from a fork server's imports, in a way that its runs can step out of.

Overlays will not do, since each run must lay its own over the real files. So the preloaded library takes the imports'
writes, and the kernel refuses those that it misses.
"""

from __future__ import annotations

import ctypes
import json
import os
import struct
from contextlib import suppress
from typing import Callable

from ..protocol import IsolationPlan
from . import isolate

_libc = ctypes.CDLL(None, use_errno=True)
_NEW_MOUNTS, _NEW_USERS = 0x20000, 0x10000000
_ALL_PRIVATE, _BIND = 0x4000 | 1 << 18, 0x4000 | 0x1000  # MS_REC with MS_PRIVATE, and with MS_BIND
_MOUNT_SETATTR, _HERE, _RECURSIVE = 442, -100, 0x8000


def enter(plan_file: str) -> Callable[[], None]:
    """Returns what a run calls before it enters its own isolation."""
    with open(plan_file, encoding="utf-8") as file:
        plan: IsolationPlan = json.load(file)
    if plan["mechanism"] != "overlay":  # A run's Landlock rules narrow the server's.
        isolate.enter(plan_file)
        return lambda: None
    user, group = os.geteuid(), os.getegid()
    _check(_libc.unshare(_NEW_MOUNTS | (_NEW_USERS if user else 0)))
    if user:
        for name, text in (("setgroups", "deny"), ("uid_map", f"{user} {user} 1"), ("gid_map", f"{group} {group} 1")):
            with open(f"/proc/self/{name}", "w") as file:
                file.write(text)
    real = os.open("/proc/self/ns/mnt", os.O_RDONLY)
    _check(_libc.unshare(_NEW_MOUNTS))
    _check(_libc.mount(None, b"/", None, ctypes.c_long(_ALL_PRIVATE), None))
    for path in map(os.fsencode, plan["writable"]):
        _check(_libc.mount(path, path, None, ctypes.c_long(_BIND), None))
    _set_read_only("/", True)
    for folder in plan["writable"]:
        with suppress(OSError):  # It was read-only before.
            _set_read_only(folder, False)

    def leave() -> None:
        _check(_libc.setns(real, _NEW_MOUNTS))
        os.close(real)

    return leave


def _set_read_only(path: str, on: bool) -> None:
    number, change = ctypes.c_long, struct.pack("=4Q", on, not on, 0, 0)
    where = number(_HERE), os.fsencode(path), number(_RECURSIVE)
    _check(_libc.syscall(number(_MOUNT_SETATTR), *where, change, number(len(change))))


def _check(result: int) -> None:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
