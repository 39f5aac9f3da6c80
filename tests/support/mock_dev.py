"""``mock_dev.py FOLDER COMMAND...``: as root, run a command with a /dev of our making, and with FOLDER as /sys.

``nvidia0`` reads as zeros. ``nvidiactl`` has the driver's own number, since libcuda replaces a node that has another.
"""

import ctypes
import os
import stat
import sys

NODES = {"null": (1, 3), "urandom": (1, 9), "nvidia0": (1, 5), "nvidiactl": (195, 255)}

if __name__ == "__main__":
    libc = ctypes.CDLL(None)
    assert libc.unshare(0x20000) == 0
    mounts = [("none", "/", 0x4000 | 1 << 18), ("none", "/dev", 0), (sys.argv[1], "/sys", 0x1000)]
    for source, target, flags in mounts:
        assert libc.mount(source.encode(), target.encode(), b"tmpfs", ctypes.c_ulong(flags), b"mode=755") == 0, target
    mask = os.umask(0)
    for name, number in NODES.items():
        os.mknod(f"/dev/{name}", stat.S_IFCHR | 0o666, os.makedev(*number))
    os.mkdir("/dev/shm", 0o1777)
    os.umask(mask)
    os.execv(sys.argv[2], sys.argv[2:])
