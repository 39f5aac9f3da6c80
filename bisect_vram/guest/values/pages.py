"""Finds and makes zeros in host memory without touching it, by asking Linux which pages exist."""

from __future__ import annotations

import ctypes
import errno
import fcntl
import functools
import mmap
import os
import re
import struct
from typing import Iterator, NamedTuple

PAGE = mmap.PAGESIZE

_libc = ctypes.CDLL(None)
_libc.madvise.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int]
_libc.memcmp.argtypes = [ctypes.c_void_p, ctypes.c_void_p, ctypes.c_size_t]

_QUERY = struct.Struct("=9Q4I2Q")  # struct procmap_query, Linux 6.11
_PROCMAP_QUERY = 0xC0006611 | _QUERY.size << 16
_SHARED = 0x08
# By the top byte of a page's entry in /proc/self/pagemap: is it present or swapped, and not a page of a file?
_PRIVATE_PAGE = bytes(bool(top & 0xC0 and not top & 0x20) for top in range(256))


class Mapping(NamedTuple):
    start: int
    end: int
    shared: bool
    offset: int
    inode: int
    path: bytes

    @property
    def anonymous(self) -> bool:
        return not self.inode and not self.shared


def is_zero(address: int, size: int) -> bool:
    """Whether every byte is zero. Exact: only pages that cannot hold anything else go unread."""
    return all(_reads_zero(start, end - start) for start, end in written(address, size))


def written(address: int, size: int) -> Iterator[tuple[int, int]]:
    """The parts of a range that may hold data: all but untouched memory and the holes of mapped files."""
    end = address + size
    try:
        if not _page_map_works():
            raise OSError(errno.ENOSYS, "no page map")
        yield from _private_pages(address, end)
        for mapping in _mappings(address, end):
            if not mapping.anonymous:
                yield from _file_data(mapping, max(address, mapping.start), min(end, mapping.end))
    except OSError:
        yield address, end


def clear(address: int, size: int) -> None:
    """Set a range to zero, giving its pages back where that has the same effect."""
    end = address + size
    first, last = -(-address // PAGE) * PAGE, end // PAGE * PAGE
    try:
        droppable = first < last and all(mapping.anonymous for mapping in _mappings(first, last))
    except OSError:
        droppable = False
    if droppable and _libc.madvise(first, last - first, mmap.MADV_DONTNEED) == 0:
        spans = [(address, first), (last, end)]
    else:
        spans = list(written(address, size))
    for start, stop in spans:
        if not _reads_zero(start, stop - start):
            ctypes.memset(start, 0, stop - start)


def _reads_zero(address: int, size: int) -> bool:
    return not size or (ctypes.string_at(address, 1) == b"\0" and not _libc.memcmp(address, address + 1, size - 1))


@functools.lru_cache(maxsize=None)
def _page_map_works() -> bool:
    """Some sandboxes have a page map that shows every page as absent."""
    word = ctypes.c_int(1)
    return bool(_private_pages(ctypes.addressof(word), ctypes.addressof(word) + 1))


def _private_pages(start: int, end: int) -> list[tuple[int, int]]:
    first, count = start // PAGE, (end - 1) // PAGE - start // PAGE + 1
    descriptor = os.open("/proc/self/pagemap", os.O_RDONLY)
    try:
        entries = os.pread(descriptor, 8 * count, 8 * first)
    finally:
        os.close(descriptor)
    if len(entries) != 8 * count:
        raise OSError(errno.EIO, "short read of the page map")
    runs = re.finditer(b"\x01+", entries[7::8].translate(_PRIVATE_PAGE))
    return [(max(start, (first + run.start()) * PAGE), min(end, (first + run.end()) * PAGE)) for run in runs]


def _file_data(mapping: Mapping, start: int, end: int) -> list[tuple[int, int]]:
    if not mapping.path.startswith(b"/") or not os.path.isfile(mapping.path):
        return [(start, end)]
    shift = mapping.start - mapping.offset
    spans = []
    descriptor = os.open(mapping.path, os.O_RDONLY)
    try:
        if os.fstat(descriptor).st_ino != mapping.inode:
            return [(start, end)]
        while start < end:
            start = os.lseek(descriptor, start - shift, os.SEEK_DATA) + shift
            if start < end:
                hole = os.lseek(descriptor, start - shift, os.SEEK_HOLE) + shift
                spans.append((start, min(hole, end)))
                start = hole
    except OSError as error:
        if error.errno != errno.ENXIO:  # no more data
            raise
    finally:
        os.close(descriptor)
    return spans


def _mappings(start: int, end: int) -> list[Mapping]:
    with open("/proc/self/maps", "rb", buffering=0) as maps:
        try:
            found = [_queried(maps.fileno(), start)]
            while found[-1].end < end:
                found.append(_queried(maps.fileno(), found[-1].end))
            return found
        except OSError:
            return _listed(maps.read(), start, end)


def _queried(descriptor: int, address: int) -> Mapping:
    path = ctypes.create_string_buffer(4096)
    query = bytearray(_QUERY.pack(_QUERY.size, 0, address, *[0] * 8, len(path), 0, ctypes.addressof(path), 0))
    fcntl.ioctl(descriptor, _PROCMAP_QUERY, query)
    start, end, flags, _, offset, inode = _QUERY.unpack(query)[3:9]
    return Mapping(start, end, bool(flags & _SHARED), offset, inode, path.value)


def _listed(text: bytes, start: int, end: int) -> list[Mapping]:
    """The same answer from older kernels, a hundred times slower."""
    found = []
    for line in text.splitlines():
        low, high = (int(number, 16) for number in line[: line.index(b" ")].split(b"-"))
        if low >= end:
            break
        if high > start:
            _, access, offset, _, inode, *path = line.split(None, 5)
            found.append(Mapping(low, high, access.endswith(b"s"), int(offset, 16), int(inode), b"".join(path)))
    return found
