"""Saves zero weights as holes: the files read back the same, and take next to no disk."""

from __future__ import annotations

import contextlib
import functools
import io
import json
import os
import struct
from types import ModuleType
from typing import Any, BinaryIO, Iterator

from . import hollow
from .unpatched import torch

_ZEROS = bytes(hollow.LARGE)


class _SparseWriter:
    """Appends to a file, and seeks past zeros."""

    def __init__(self, file: BinaryIO) -> None:
        self.seek = file.seek
        self.flush = file.flush
        self._file = file

    def write(self, data: memoryview) -> int:
        for start in range(0, len(data), len(_ZEROS)):
            chunk = bytes(data[start : start + len(_ZEROS)])
            if chunk == _ZEROS:
                self._file.seek(len(chunk), os.SEEK_CUR)
            else:
                self._file.write(chunk)
        return len(data)


def patch_torch() -> None:
    """A zip file ends in its directory, so no hole is left dangling."""
    original = torch.serialization._open_zipfile_writer

    @contextlib.contextmanager
    def open_writer(target: Any) -> Iterator[Any]:
        with contextlib.ExitStack() as stack:
            if isinstance(target, (str, os.PathLike)) and os.path.isdir(os.path.dirname(target) or "."):
                target = stack.enter_context(open(target, "wb"))
            yield stack.enter_context(original(_SparseWriter(target) if _is_new_file(target) else target))

    torch.serialization._open_zipfile_writer = open_writer


def _is_new_file(file: Any) -> bool:
    if type(file) is not io.BufferedWriter or not isinstance(file.raw, io.FileIO):
        return False
    return file.mode in ("wb", "xb") and file.seekable() and not os.fstat(file.fileno()).st_size


def patch_safetensors(module: ModuleType) -> None:
    original = module.save_file

    @functools.wraps(original)
    def save_file(tensors: Any, filename: Any, *args: Any, **kwargs: Any) -> None:
        if not isinstance(tensors, dict):
            original(tensors, filename, *args, **kwargs)
            return
        zero = {name: tensor for name, tensor in tensors.items() if _is_large_zero(tensor)}
        # The library writes one element of each, so its own checks and format still apply.
        stubs = {name: tensor.detach().view(-1)[:1] for name, tensor in zero.items()}
        original({**tensors, **stubs}, filename, *args, **kwargs)
        if zero:
            _expand(os.fspath(filename), zero)

    module.save_file = save_file  # type: ignore[attr-defined]


def _is_large_zero(tensor: Any) -> bool:
    if not isinstance(tensor, torch.Tensor) or tensor.layout != torch.strided or tensor.is_meta:
        return False
    return bool(tensor.is_contiguous()) and hollow.is_large(tensor) and hollow.is_zero(tensor.detach().cpu())


def _expand(path: str, zero: dict[str, Any]) -> None:
    """Rewrite a safetensors file with the named tensors at their full size."""
    with open(path, "rb") as file:
        header = json.loads(file.read(struct.unpack("<Q", file.read(8))[0]))
        data = memoryview(file.read())
    pieces, end = [], 0
    for name in sorted(header.keys() - {"__metadata__"}, key=lambda name: header[name]["data_offsets"]):
        first, last = header[name]["data_offsets"]
        if name in zero:
            header[name]["shape"], size = list(zero[name].shape), hollow.extent(zero[name])
        else:
            size = last - first
            pieces.append((end, data[first:last]))
        header[name]["data_offsets"] = [end, end + size]
        end += size
    text = json.dumps(header, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 8)
    with open(path, "wb") as file:
        file.write(struct.pack("<Q", len(text)) + text)
        for offset, piece in pieces:
            file.seek(8 + len(text) + offset)
            file.write(piece)
        file.truncate(8 + len(text) + end)
