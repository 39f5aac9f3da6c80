"""What each block of device memory would hold on a real card.

Blocks are known by address alone. A reference to a tensor or its storage, even a weak one, would change what
autograd may reuse. Every allocation overwrites the entry for its address, so entries of freed blocks do no harm.
"""

from __future__ import annotations

import ctypes
import functools
import math
from typing import Any, NamedTuple

from . import budget, notes
from .hollow import extent, is_dense
from .unpatched import torch

_SWEEP_EVERY = 128 << 20

_writes_by_extensions = ctypes.c_uint64.in_dll(ctypes.CDLL(None), "virtual_gpu_writes_by_extensions")
"""Counted in ``csrc/extensions.c``. Which blocks an extension's kernel wrote is unknown, so it may have been any."""


class Blank(int):
    """The size of a block that no operator has written yet."""


class Content:
    """The bytes of one block, never changed once made: ``data``, or a result of ``step``, or with neither, zeros."""

    __slots__ = ("_made_up", "_writes_before", "data", "index", "size", "step")

    def __init__(self, size: int, made_up: bool, data: Any = None, step: Any = None, index: int = 0) -> None:
        self.size = size
        self._made_up = made_up
        self._writes_before = _writes_by_extensions.value
        self.data = data
        self.step = step
        self.index = index

    @property
    def made_up(self) -> bool:
        return self._made_up or self._writes_before != _writes_by_extensions.value

    @property
    def is_zero(self) -> bool:
        return self.data is None and self.step is None


blocks: dict[int, Content | int] = {}
"""By address: the content, or just the size where the content is unknown."""

_asked_since_sweep = 0


class View(NamedTuple):
    """A tensor as it was at one moment. Its ``content`` is ``None`` where that is unknown."""

    content: Content | None
    address: int
    dtype: Any
    shape: tuple[int, ...]
    stride: tuple[int, ...]
    offset: int
    conjugate: bool
    negative: bool

    @property
    def elements(self) -> int:
        return math.prod(self.shape)

    def over(self, data: Any) -> Any:
        """This view of a flat CPU tensor."""
        if data.dtype != self.dtype:
            raw, width = data.view(torch.uint8), width_of(self.dtype)
            data = raw[: len(raw) // width * width].view(self.dtype)
        tensor = data.as_strided(self.shape, self.stride, self.offset)
        tensor = tensor.conj() if self.conjugate else tensor
        return tensor._neg_view() if self.negative else tensor


@functools.lru_cache(maxsize=None)
def width_of(dtype: Any) -> int:
    return int(torch.empty((), dtype=dtype, device="cpu").element_size())


def address_of(tensor: Any) -> int:
    pointer: int = tensor.data_ptr()
    offset: int = tensor.storage_offset()
    return pointer - offset * tensor.element_size() if pointer and offset else pointer


def reach(tensor: Any) -> int:
    """The least size that its block can have."""
    if tensor.is_contiguous():
        return int((tensor.storage_offset() + tensor.numel()) * tensor.element_size())
    return int(tensor.storage_offset() * tensor.element_size() + extent(tensor))


def size_of(tensor: Any) -> int:
    return _size_at(address_of(tensor), tensor)


def _size_at(address: int, tensor: Any) -> int:
    entry = blocks.get(address, 0)
    return max(entry.size if isinstance(entry, Content) else int(entry), reach(tensor))


def fills_block(tensor: Any) -> bool:
    return not tensor.storage_offset() and is_dense(tensor) and extent(tensor) == size_of(tensor)


def content_of(tensor: Any) -> Content | None:
    if not tensor.numel():
        return Content(0, False)
    entry = blocks.get(address_of(tensor))
    return entry if isinstance(entry, Content) and reach(tensor) <= entry.size else None


def is_unknown(tensor: Any) -> bool:
    return not isinstance(blocks.get(address_of(tensor)), Content)


def view_of(tensor: Any, content: Content | None) -> View:
    geometry = tensor.shape, tensor.stride(), tensor.storage_offset()
    return View(content, address_of(tensor), tensor.dtype, *geometry, tensor.is_conj(), tensor.is_neg())


def freeze(tensor: Any) -> View:
    if tensor.is_cuda:
        return view_of(tensor, content_of(tensor))
    if not has_room(tensor.numel() * tensor.element_size()):
        return view_of(tensor, None)._replace(address=0)
    copy = tensor.clone(memory_format=torch.preserve_format)
    flat = budget.claim(copy.as_strided((copy.numel(),), (1,)))
    return view_of(copy, Content(extent(copy), False, flat))._replace(address=0)


def record(tensor: Any, content: Content) -> None:
    if tensor.numel():
        blocks[address_of(tensor)] = content


def forget(tensor: Any) -> None:
    """Mark the block of an existing tensor as unknown."""
    address = address_of(tensor)
    blocks[address] = _size_at(address, tensor)


def doubt(tensor: Any) -> None:
    """Keep the block's values, but as made-up ones."""
    content = content_of(tensor)
    if content is not None and not content.made_up:
        record(tensor, Content(content.size, True, content.data, content.step, content.index))


def has_room(size: int, needed: bool = True) -> bool:
    """Whether ``size`` more bytes of values may be kept. The user is told when there is no room for ``needed`` ones."""
    global _asked_since_sweep
    _asked_since_sweep += size
    if _asked_since_sweep > _SWEEP_EVERY:
        sweep()
    fits = budget.can_keep(size)
    if needed and not fits:
        notes.over_budget("RAM")
    return fits


def sweep() -> None:
    """Drop the entries of freed blocks, for the host memory that they hold."""
    global _asked_since_sweep
    _asked_since_sweep = 0
    if torch.cuda.get_allocator_backend() != "native":
        return
    before = blocks.copy()
    for segment in torch.cuda.memory_snapshot():
        address = segment["address"]
        for block in segment["blocks"]:
            if block["state"] == "active_allocated":
                before.pop(address, None)
            address += block["size"]
    for address, entry in before.items():
        if blocks.get(address) is entry:
            del blocks[address]
