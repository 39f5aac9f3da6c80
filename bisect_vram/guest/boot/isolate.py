"""Has the kernel keep this process, and all that it starts, from changing the user's files.

The supervisor loads this file on its own, so it uses the standard library only. The process must have one thread.
"""

from __future__ import annotations

import ctypes
import errno
import json
import os
import stat
import struct
from contextlib import suppress
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ..protocol import IsolationPlan

_libc = ctypes.CDLL(None, use_errno=True)
_OPEN_TREE, _MOVE_MOUNT, _MOUNT_SETATTR, _NEW_RULESET, _ADD_RULE, _RESTRICT_SELF = 428, 429, 442, 444, 445, 446
_HERE, _RECURSIVE = -100, 0x8000  # AT_FDCWD, AT_RECURSIVE
_NEW_MOUNTS, _NEW_USERS = 0x20000, 0x10000000
_ALL_PRIVATE = 0x4000 | 1 << 18  # MS_REC | MS_PRIVATE
_BIND = 0x1000
_SET_SECCOMP, _NO_NEW_PRIVILEGES = 22, 38

#: These are the kernel's and the drivers', so a run gets them as they are.
_LEFT_ALONE = ("/proc", "/sys", "/dev")
#: /run has the sockets of the system's services, which may be made while a run goes on.
_NEVER_OVERLAID = (*_LEFT_ALONE, "/run")
#: Another kind of mount may hang or be slow, so it gets an overlay only if the run is known to work in it.
_LOCAL_KINDS = {"ext2", "ext3", "ext4", "xfs", "btrfs", "zfs", "f2fs", "tmpfs", "overlay"}
_SHARED_MEMORY = "/dev/shm"

_WRITE_FILE, _MOVE, _TRUNCATE = 1 << 1, 1 << 13, 1 << 14  # Landlock has the last two since its versions 2 and 3.
_REMOVE_AND_MAKE = 0x1FF0


def enter(plan_file: str) -> None:
    """Raises ``OSError`` if the kernel refuses, and the run must then not start."""
    with open(plan_file, encoding="utf-8") as file:
        plan: IsolationPlan = json.load(file)
    if plan["mechanism"] == "overlay":
        _enter_overlays(plan)
    elif plan["mechanism"] == "landlock":
        _enter_landlock(plan["writable"], _special_files(plan["places"]))
    os.chdir(plan["cwd"])  # A folder that was entered before would be the real one, beneath its overlay.


def _call(function: Any, *args: int | str | bytes | None) -> int:
    words = [
        os.fsencode(arg) if isinstance(arg, str) else ctypes.c_long(arg) if isinstance(arg, int) else arg
        for arg in args
    ]
    result: int = function(*words)
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def _enter_landlock(writable: list[str], special: list[str]) -> None:
    version = _call(_libc.syscall, _NEW_RULESET, None, 0, 1)
    on_files = _WRITE_FILE | _TRUNCATE * (version >= 3)
    on_folders = on_files | _REMOVE_AND_MAKE | _MOVE * (version >= 2)
    ruleset = _call(_libc.syscall, _NEW_RULESET, struct.pack("=Q", on_folders), 8, 0)

    def allow(path: str) -> None:
        place = os.open(path, os.O_PATH)
        rule = struct.pack("=Qi", on_folders if os.path.isdir(path) else on_files, place)
        _call(_libc.syscall, _ADD_RULE, ruleset, 1, rule, 0)
        os.close(place)

    for path in writable:
        allow(path)
    for path in (*_LEFT_ALONE, *special):
        with suppress(OSError):  # It may not be there.
            allow(path)
    _call(_libc.prctl, _NO_NEW_PRIVILEGES, 1, 0, 0, 0)
    _call(_libc.syscall, _RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)
    if version < 3:
        _refuse_truncate()


def _refuse_truncate() -> None:
    """Landlock guards it only since Linux 6.2. The preloaded library's calls have a mark, ``OUR_CALL``, and pass."""
    load, jump_if, answer, refuse, allow = 0x20, 0x15, 0x06, 0x50000 | errno.EACCES, 0x7FFF0000  # seccomp's BPF
    truncate, sixth_argument, our_call = 76 if os.uname().machine == "x86_64" else 45, 56, 0x6276726D
    steps = [(load, 0, 0, 0), (jump_if, 0, 3, truncate), (load, 0, 0, sixth_argument), (jump_if, 1, 0, our_call)]
    steps += [(answer, 0, 0, refuse), (answer, 0, 0, allow)]
    code = ctypes.create_string_buffer(b"".join(struct.pack("=HBBI", *step) for step in steps))
    _call(_libc.prctl, _SET_SECCOMP, 2, struct.pack("HP", len(steps), ctypes.addressof(code)), 0, 0)


def _enter_overlays(plan: IsolationPlan) -> None:
    """Every mount becomes read-only. Overlays then go over all that can have one, and the writable places on top."""
    user, group = os.geteuid(), os.getegid()
    folders = _folders_to_overlay(plan["places"], (user, group) if user else None)
    special = {*_special_files(plan["places"]), *_sockets_in_use()}
    left_writable = [path for path in filter(os.path.exists, _LEFT_ALONE) if not os.statvfs(path).f_flag & os.ST_RDONLY]
    # Root takes no user namespace, in which it could no longer read the files of other users.
    _call(_libc.unshare, _NEW_MOUNTS | (_NEW_USERS if user else 0))
    if user:
        for name, text in (("setgroups", "deny"), ("uid_map", f"{user} {user} 1"), ("gid_map", f"{group} {group} 1")):
            with open(f"/proc/self/{name}", "w") as file:
                file.write(text)
    _call(_libc.mount, None, "/", None, _ALL_PRIVATE, None)

    writable = {path: _call(_libc.syscall, _OPEN_TREE, _HERE, path, 1 | _RECURSIVE) for path in plan["writable"]}
    lowers = {}
    for folder in folders:
        with suppress(OSError):
            lowers[folder] = os.open(folder, os.O_PATH | os.O_DIRECTORY)
    os.chdir(plan["layers"])  # Layers are named from here, since their own folder is about to be covered.
    overlaid = [folder for number, folder in enumerate(lowers) if _overlay(folder, lowers[folder], str(number))]
    if not overlaid:
        raise OSError("no overlay could be mounted")
    with suppress(OSError):  # CUDA pins shared memory, which it cannot do for a file on a disk.
        lowers[_SHARED_MEMORY] = os.open(_SHARED_MEMORY, os.O_PATH)
        os.mkdir("memory")
        _call(_libc.mount, "tmpfs", "memory", "tmpfs", 0, None)
        _overlay(_SHARED_MEMORY, lowers[_SHARED_MEMORY], "memory/layer")

    _uncover(special, lowers)

    _call(_libc.syscall, _MOUNT_SETATTR, _HERE, "/", _RECURSIVE, struct.pack("=4Q", 1, 0, 0, 0), 32)
    for folder in (*overlaid, *left_writable, _SHARED_MEMORY):
        with suppress(OSError):
            _call(_libc.syscall, _MOUNT_SETATTR, _HERE, folder, 0, struct.pack("=4Q", 0, 1, 0, 0), 32)
    for path in sorted(writable):
        _call(_libc.syscall, _MOVE_MOUNT, writable[path], "", _HERE, path, 4)
    for descriptor in (*writable.values(), *lowers.values()):
        os.close(descriptor)
    if user:  # The namespace gave this process every capability, and a forked run never execs to lose them.
        _call(_libc.capset, struct.pack("=Ii", 0x20080522, 0), bytes(24))


def _special_files(places: list[str]) -> list[str]:
    """The pipes, sockets and devices that lie directly in those folders, or in /tmp."""
    found = []
    for folder in {"/tmp", *places}:
        with suppress(OSError), os.scandir(folder) as entries:
            found += [each.path for each in entries if not (each.is_symlink() or each.is_file() or each.is_dir())]
    return found


def _sockets_in_use() -> list[str]:
    with suppress(OSError), open("/proc/net/unix", "rb") as file:
        return [os.fsdecode(line[line.index(b" /") + 1 : -1]) for line in file if b" /" in line]
    return []


def _uncover(paths: set[str], lowers: dict[str, int]) -> None:
    """A pipe, socket or device leads nowhere through an overlay, so the real one goes on top."""
    for path in paths:
        folder = next((folder for folder in lowers if _any_within([path], folder)), None)
        if folder:
            with suppress(OSError):  # Its owner may remove it at any moment.
                _call(_libc.mount, f"/proc/self/fd/{lowers[folder]}{path[len(folder) :]}", path, None, _BIND, None)


def _overlay(folder: str, lower: int, layer: str) -> bool:
    """``layer`` gets the changes in ``upper``, and ``real``, a link to the folder that they are changes of."""
    # ``volatile`` spares a flush of the whole disk when the run ends.
    options = f"lowerdir=/proc/self/fd/{lower},upperdir={layer}/upper,workdir={layer}/work,userxattr,volatile"
    try:
        os.makedirs(f"{layer}/upper")
        os.mkdir(f"{layer}/work")
        os.symlink(folder, f"{layer}/real")
        real = os.fstat(lower)
        os.chmod(f"{layer}/upper", stat.S_IMODE(real.st_mode) | stat.S_IRWXU)
        _call(_libc.mount, "overlay", folder, "overlay", 0, options)
    except OSError:
        return False
    with suppress(OSError):
        os.chmod(f"{layer}/work/work", stat.S_IRWXU)  # The kernel leaves it closed even to its owner's removal.
    return True


def _folders_to_overlay(places: list[str], owner: tuple[int, int] | None) -> list[str]:
    """Outer ones first. A folder with a mount beneath it can have no overlay, so its subfolders get one each."""
    with open("/proc/self/mountinfo", "rb") as file:
        lines = [line.split() for line in file]
    unescaped = (line[4].decode("unicode_escape").encode("latin-1") for line in lines)
    kinds = {os.fsdecode(point): line[line.index(b"-") + 1].decode() for point, line in zip(unescaped, lines)}
    found, waiting = set(), ["/"]
    while waiting:
        folder = waiting.pop()
        if folder in _NEVER_OVERLAID:
            continue
        if folder != "/" and kinds.get(folder, "ext4") not in _LOCAL_KINDS and not _any_within(places, folder):
            continue
        if folder == "/" or _any_within(list(kinds.keys() - {folder}), folder):
            with suppress(OSError), os.scandir(folder) as entries:
                waiting += [entry.path for entry in entries if entry.is_dir(follow_symlinks=False)]
        else:
            found.add(folder)
    # An overlay cannot copy a folder whose owner is unknown in the namespace, so another starts at the deepest such.
    for place in places if owner else ():
        with suppress(OSError):
            while place not in found and place != "/" and _owner(place) == owner:
                place = os.path.dirname(place)
            if any(_any_within([place], folder) for folder in found):
                found.add(place)
    return sorted(found)


def _any_within(paths: list[str], folder: str) -> bool:
    return any(f"{path}/".startswith(f"{folder}/") for path in paths)


def _owner(path: str) -> tuple[int, int]:
    status = os.stat(path)
    return status.st_uid, status.st_gid
