"""Code that works on device memory itself, past PyTorch's operators: NCCL, bitsandbytes, Triton, extensions."""

from __future__ import annotations

import ctypes
import functools
from pathlib import Path
from typing import Any, Callable

from .. import output
from . import contents, invented, steps, transfers
from .dispatch import Args, Kwargs, Operator, Route, leaves
from .hollow import extent, is_dense
from .unpatched import torch

# The largest messages that the virtual NCCL delivers (csrc/collectives.c).
_MOST_FLOAT_BYTES = 1 << 20
_MOST_INTEGER_BYTES = 16 << 20

_RECEIVING = ("broadcast_", "scatter_", "recv_", "recv_any_source_")


def collective(op: Operator, route: Route, args: Args, kwargs: Kwargs) -> Any:
    """Put the values into device memory for NCCL, and take back what it leaves there."""
    if torch.distributed.is_initialized() and torch.distributed.get_backend() == "gloo":
        return op.call(route, args, kwargs)  # it copies through the host, with ordinary operators
    sent = op.tensors([slot for slot in op.slots if not slot.name.startswith("output")], args, kwargs)
    received = op.tensors([slot for slot in op.slots if not slot.name.startswith("input")], args, kwargs)
    for tensor in sent:
        # A buffer that is only there to receive has no values, and says nothing about those that it will get.
        if tensor.is_cuda and _store(tensor) and (op.name not in _RECEIVING or _has_values(tensor)):
            _marker(op, tensor).touch()
    before = {contents.address_of(tensor): contents.blocks.get(contents.address_of(tensor), 0) for tensor in received}
    result = op.call(route, args, kwargs)
    contents.blocks.update(before)  # PyTorch may have copied into them from buffers that only NCCL wrote
    # Inside a coalesced group nothing arrives until the group ends.
    delayed = bool(getattr(getattr(torch.distributed.distributed_c10d, "_world", None), "pg_coalesce_state", None))
    for tensor in received if op.name != "send" else ():
        if not tensor.is_cuda or not tensor.numel():
            continue
        if delayed or not _is_delivered(tensor):
            contents.forget(tensor)
        else:
            _load(tensor, _marker(op, tensor).exists())
    return result


def _has_values(tensor: Any) -> bool:
    return type(contents.blocks.get(contents.address_of(tensor))) is not contents.Blank


def _marker(op: Operator, tensor: Any) -> Path:
    """A file that tells every rank that one of them has sent made-up values of this type in this way."""
    way = "send" if op.name.startswith("recv") else op.name
    return Path(output.folder, f"made-up-{way}-{tensor.dtype}")


def _is_delivered(tensor: Any) -> bool:
    most = _MOST_INTEGER_BYTES if invented.is_discrete(tensor.dtype) else _MOST_FLOAT_BYTES
    return is_dense(tensor) and extent(tensor) <= most


def _memory(tensor: Any) -> Any:
    """A CPU tensor over the same bytes."""
    raw = (ctypes.c_char * extent(tensor)).from_address(tensor.data_ptr())
    return torch.frombuffer(raw, dtype=tensor.dtype).as_strided(tensor.shape, tensor.stride())


def _store(tensor: Any) -> bool:
    """Returns whether the values are made up."""
    if not tensor.numel():
        return False
    if not _is_delivered(tensor):
        return True
    values, made_up = transfers.fetch_or_invent(tensor, decisive=invented.is_discrete(tensor.dtype))
    with steps.OnCpu():
        _memory(tensor).copy_(values)
    return made_up


def _load(tensor: Any, made_up: bool) -> None:
    with steps.OnCpu():
        tensor.copy_(_memory(tensor).clone())
    if made_up:
        contents.doubt(tensor)


def _doubt_if_writable(value: Any) -> None:
    """Kernels write into floats and into ``zeros``. Masks and ids are taken to be only read."""
    if type(value) is torch.Tensor or isinstance(value, torch.nn.Parameter):
        with torch._C.DisableTorchFunction():
            content = contents.content_of(value) if value.is_cuda else None
            if content is not None and (content.is_zero or not invented.is_discrete(value.dtype)):
                contents.doubt(value)


def _doubting_arguments(function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        for value in (*args, *kwargs.values()):
            _doubt_if_writable(value)
        return function(*args, **kwargs)

    return wrapper


def patch_bitsandbytes(module: Any) -> None:
    if hasattr(module, "get_ptr"):
        module.get_ptr = _doubting_arguments(module.get_ptr)


def patch_triton(module: Any) -> None:
    if hasattr(module.JITFunction, "run"):
        module.JITFunction.run = _doubting_arguments(module.JITFunction.run)


def patch_inductor(module: Any) -> None:
    """Compiled code has its own ways to allocate and to launch."""
    module.CachingAutotuner.run = _doubting_arguments(module.CachingAutotuner.run)
    guards = torch._C._dynamo.guards
    original = getattr(guards, "_empty_strided_cuda", None)

    def allocate(*args: Any) -> Any:
        tensor = original(*args)  # type: ignore[misc]
        contents.blocks[tensor.data_ptr()] = extent(tensor)
        return tensor

    if original is not None:
        guards._empty_strided_cuda = allocate


def opaque(op: Operator, route: Route, args: Args, kwargs: Kwargs) -> Any:
    """An operator that cannot be redone: an extension's, or one on sparse or nested tensors."""
    result = op.call(route, args, kwargs)
    for tensor in leaves(result):
        if tensor.is_cuda and tensor.layout == torch.strided and not tensor.is_nested and tensor.numel():
            contents.forget(tensor)
    return result
