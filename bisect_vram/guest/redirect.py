"""Sends the writes that Python can see to a shadow tree, on a machine that has neither overlays nor a C compiler.

It stands in for the preloaded library, and lays out ``shadow/`` and ``gone/`` as that does. Of native code it reaches
only torch's own saving and loading.
"""

from __future__ import annotations

import builtins
import errno
import functools
import io
import os
import posix
import stat
import sys
import threading
from types import ModuleType
from typing import Any, Callable, Iterator

from .imports import after_import
from .protocol import RedirectSettings

_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
_inside = threading.local()  # set while this module works, so that its own calls see the real files
_shadow = _gone = ""
_writable: tuple[str, ...] = ()


def _error(code: int, name: str) -> OSError:
    return OSError(code, os.strerror(code), name)


def _marker(name: str) -> str:
    import hashlib

    return os.path.join(_gone, hashlib.sha256(os.fsencode(name)).hexdigest())


def _is_real(name: str) -> bool:
    """Whether it is in the real tree, and neither it nor a folder above it was removed."""
    part = name
    while part != "/":
        if os.path.isdir(_shadow + os.path.dirname(part)) and os.path.exists(_marker(part)):
            return False
        part = os.path.dirname(part)
    return os.path.lexists(name)


def _name(path: Any, folder: int | None = None, follow: bool = True) -> str:
    """Absolute and without links, as the script knows it."""
    start = os.getcwd() if folder is None else os.readlink(f"/proc/self/fd/{folder}")
    whole = os.path.join(start, os.fsdecode(path))
    if whole.startswith(("/proc/", "/dev/")):
        return whole
    parent, last = os.path.split(whole[len(_shadow) :] if whole.startswith(_shadow + "/") else whole)
    if last in ("", ".", ".."):
        return os.path.normpath(os.path.join(_name(parent), last)) if parent.strip("/") else "/"
    name = os.path.join(_name(parent), last)
    if follow and os.path.islink(actual := _seen(name)):
        return _name(os.path.join(os.path.dirname(name), os.readlink(actual)))
    return name


def _seen(name: str) -> str:
    """Where to read it. For what is not there, that is a path which is not there either."""
    copy = _shadow + name
    if os.path.lexists(copy) and not stat.S_ISDIR(os.lstat(copy).st_mode):
        return copy
    return name if _is_real(name) or not (os.path.lexists(copy) or os.path.lexists(name)) else copy


def _changed(name: str, keep: bool = True) -> str:
    """Where to change it, with a copy of what it holds if that is to be kept."""
    actual, copy = _seen(name), _shadow + name
    if actual == name and (f"{name}/".startswith(_writable) or _is_device(name)):
        return name
    if not os.path.isdir(_seen(os.path.dirname(name))):
        raise _error(errno.ENOENT, name)
    os.makedirs(os.path.dirname(copy), exist_ok=True)
    if actual == name and os.path.isdir(name) and not os.path.islink(name):
        os.makedirs(copy, exist_ok=True)
    elif actual == name and os.path.lexists(name):
        import shutil

        if keep or os.path.islink(name):
            shutil.copy2(name, copy, follow_symlinks=False)
        else:
            open(copy, "w").close()
    return copy


def _is_device(name: str) -> bool:
    return os.path.exists(name) and not os.path.isfile(name) and not os.path.isdir(name)


def _listed(name: str) -> list[str]:
    names = os.listdir(_seen(name))
    if os.path.isdir(_shadow + name):
        names = [each for each in names if _is_real(os.path.join(name, each))] + os.listdir(_shadow + name)
    return list(dict.fromkeys(names))


def _hide(name: str) -> None:
    if not f"{name}/".startswith(_writable) and _is_real(name):
        with open(_marker(name), "wb") as file:
            file.write(os.fsencode(name))


def _remove(original: Any, path: Any, dir_fd: int | None = None) -> None:
    name = _name(path, dir_fd, follow=False)
    if original.__name__ == "rmdir" and _listed(name):
        raise _error(errno.ENOTEMPTY, name)
    original(_changed(name, keep=False))
    _hide(name)


def _changed_tree(name: str) -> str:
    if stat.S_ISDIR(os.lstat(_seen(name)).st_mode):
        for each in _listed(name):
            _changed_tree(os.path.join(name, each))
    return _changed(name)


def _rename(original: Any, src: Any, dst: Any, src_dir_fd: Any = None, dst_dir_fd: Any = None) -> None:
    old, new = _name(src, src_dir_fd, follow=False), _name(dst, dst_dir_fd, follow=False)
    source = _changed_tree(old)
    if old != new:
        is_folder = stat.S_ISDIR(os.lstat(source).st_mode)
        if is_folder and os.path.lexists(_seen(new)) and _listed(new):
            raise _error(errno.ENOTEMPTY, new)
        original(source, _changed(new, keep=is_folder))
        _hide(old)
        _hide(new)


def _link(original: Any, src: Any, dst: Any, *args: Any, dir_fd: Any = None, **kwargs: Any) -> None:
    source = _changed(_name(src)) if original.__name__ == "link" else src
    original(source, _changed(_name(dst, dir_fd, follow=False)))


class _Entry:
    """Stands in for ``os.DirEntry``."""

    def __init__(self, folder: Any, name: Any, whole: str) -> None:
        self.name, self.path, self._whole = name, os.path.join(folder, name), whole

    def __fspath__(self) -> Any:
        return self.path

    def stat(self, follow_symlinks: bool = True) -> os.stat_result:
        return os.stat(self._whole, follow_symlinks=follow_symlinks)

    def is_symlink(self) -> bool:
        return os.path.islink(self._whole)

    def is_dir(self, follow_symlinks: bool = True) -> bool:
        return os.path.isdir(self._whole) and (follow_symlinks or not self.is_symlink())

    def is_file(self, follow_symlinks: bool = True) -> bool:
        return os.path.isfile(self._whole) and (follow_symlinks or not self.is_symlink())

    def is_junction(self) -> bool:
        return False


class _Entries:
    def __init__(self, entries: list[_Entry]) -> None:
        self._entries = iter(entries)

    def __iter__(self) -> Iterator[_Entry]:
        return self._entries

    def __next__(self) -> _Entry:
        return next(self._entries)

    def __enter__(self) -> _Entries:
        return self

    def close(self, *error: Any) -> None:
        pass

    __exit__ = close


def _list(original: Any, path: Any = ".") -> Any:
    name = _name(".", path) if isinstance(path, int) else _name(path or ".")
    if _seen(name) == name and not os.path.isdir(_shadow + name):
        return original(path)
    folder = "" if isinstance(path, int) else os.fspath(path or ".")
    spell: Any = os.fsencode if isinstance(folder, bytes) else str
    entries = [_Entry(folder, spell(each), os.path.join(name, each)) for each in _listed(name)]
    return _Entries(entries) if original.__name__ == "scandir" else [entry.name for entry in entries]


def _open(original: Any, file: Any, mode: str = "r", *args: Any, **kwargs: Any) -> Any:
    if isinstance(file, int) or kwargs.get("opener"):
        _inside.busy = False  # An opener calls os.open, which must be redirected in its turn.
        return original(file, mode, *args, **kwargs)
    name = _name(file, follow="x" not in mode)
    actual = _changed(name, keep="w" not in mode) if set(mode) & set("wax+") else _seen(name)
    opened = original(actual, mode, *args, **kwargs)
    raw = getattr(opened, "buffer", opened)
    getattr(raw, "raw", raw).name = os.fspath(file)
    return opened


def _open_descriptor(original: Any, path: Any, flags: int, mode: int = 0o777, dir_fd: Any = None) -> Any:
    name = _name(path, dir_fd, follow=not flags & (os.O_NOFOLLOW | os.O_EXCL))
    return original(_changed(name, keep=not flags & os.O_TRUNC) if flags & _WRITING else _seen(name), flags, mode)


def _through(place: Callable[[str], str], follow: bool = True) -> Callable[..., Any]:
    """For a function whose first argument is its one path."""

    def call(original: Any, path: Any, *args: Any, dir_fd: Any = None, **kwargs: Any) -> Any:
        if not isinstance(path, int) and os.fspath(path):
            path = place(_name(path, dir_fd, follow and kwargs.get("follow_symlinks", True)))
        return original(path, *args, **kwargs)

    return call


def _current_folder(original: Any) -> str:
    return _name(".")


class _StandIn:
    """An object and not a function, since pathlib keeps such functions in a class and expects no ``self``."""

    def __init__(self, original: Any, handler: Callable[..., Any]) -> None:
        functools.update_wrapper(self, original)
        self._original, self._handler = original, handler

    def __reduce__(self) -> str:
        return str(self._original.__name__)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if getattr(_inside, "busy", False):
            return self._original(*args, **kwargs)
        _inside.busy = True
        try:
            return self._handler(self._original, *args, **kwargs)
        except RecursionError:
            raise _error(errno.ELOOP, str(args[0])) from None
        finally:
            _inside.busy = False


def _redirect_torch(torch: ModuleType) -> None:
    """These open their files in native code."""
    writing, reading = (_StandIn(os.fspath, _through(place)) for place in (_changed, _seen))

    def wrap(owner: Any, name: str, position: int, keyword: str, place: _StandIn) -> None:
        original = getattr(owner, name)

        @functools.wraps(original)
        def redirected(*args: Any, **kwargs: Any) -> Any:
            given = args[position] if len(args) > position else kwargs.pop(keyword)
            path = place(given) if isinstance(given, (str, os.PathLike)) else given
            return original(*args[:position], path, *args[position + 1 :], **kwargs)

        setattr(owner, name, redirected)

    wrap(torch, "save", 1, "f", writing)
    wrap(torch.jit, "load", 0, "f", reading)
    wrap(torch.jit.RecursiveScriptModule, "save", 1, "f", writing)
    after_import("safetensors", lambda safetensors: wrap(safetensors, "serialize_file", 1, "filename", writing))


def start(settings: RedirectSettings) -> None:
    global _shadow, _gone, _writable
    _shadow, _gone = (os.path.join(settings["folder"], name) for name in ("shadow", "gone"))
    _writable = tuple(settings["writable"])
    handlers: dict[str, Callable[..., Any]] = {
        "stat access chdir statvfs getxattr listxattr": _through(_seen),
        "lstat readlink": _through(_seen, follow=False),
        "chmod chown utime truncate setxattr removexattr": _through(_changed),
        "mkdir mkfifo lchown": _through(_changed, follow=False),
        "unlink remove rmdir": _remove,
        "rename replace": _rename,
        "link symlink": _link,
        "listdir scandir": _list,
        "open": _open_descriptor,
        "getcwd": _current_folder,
    }
    for names, handler in handlers.items():
        for name in names.split():
            original = getattr(os, name)
            stand_in = _StandIn(original, handler)
            setattr(os, name, stand_in)
            setattr(posix, name, stand_in)  # Imports and pickle look there.
            for supported in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks):
                supported.update([stand_in] if original in supported else [])
    opener: Any = _StandIn(builtins.open, _open)
    builtins.open = io.open = sys.modules["_io"].open = opener  # type: ignore[attr-defined]
    after_import("torch", _redirect_torch)
