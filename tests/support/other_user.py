"""``other_user.py FOLDER... -- COMMAND...``: as root, run a command as an ordinary user who can reach those folders.

They may lie in root's home, so each closed folder above them is swapped for an open one, in a mount namespace.
"""

import ctypes
import os
import sys
from pathlib import Path

USER = 54321


def mount(source, target, kind, flags, options=None):
    assert libc.mount(os.fsencode(source), os.fsencode(target), kind, ctypes.c_ulong(flags), options) == 0, target


if __name__ == "__main__":
    libc, split, cwd = ctypes.CDLL(None), sys.argv.index("--"), os.getcwd()
    assert libc.unshare(0x20000) == 0
    mount("none", "/", None, 0x4000 | 1 << 18)
    folders = {path: os.open(path, os.O_PATH) for path in sorted({Path(word).resolve() for word in sys.argv[1:split]})}
    for path, descriptor in folders.items():
        for parent in reversed(path.parents):
            if parent.exists() and not parent.stat().st_mode & 1 and parent.stat().st_uid != USER:
                mount("none", parent, b"tmpfs", 0, b"mode=755")
        if not path.exists():
            path.mkdir(parents=True)
            mount(f"/proc/self/fd/{descriptor}", path, None, 0x5000)
    os.chdir(cwd)
    os.setgroups([])
    os.setgid(USER)
    os.setuid(USER)
    os.execv(sys.argv[split + 1], sys.argv[split + 1 :])
