"""Keeps zero weights out of host RAM when they are cast, copied or joined, and skips initialising large models."""

from __future__ import annotations

import itertools
import operator
import os
import sys
from types import FrameType
from typing import Any

from .. import per_test
from . import pages
from .dispatch import Args, Kwargs, Operator, Route
from .unpatched import torch

LARGE = 256 << 10
"""Bytes from which asking the kernel is cheaper than copying."""

_FORGET_EVERY = 1024
_INITIALISERS = ("reset_parameters", "_init_weights", "init_weights", "_initialize_weights")
_INIT_MODULE = os.path.join("torch", "nn", "init.py")
_init_bytes_left = _REAL_INIT_BYTES = 256 << 20

_remembered = itertools.count(1)
_cleared: dict[int, tuple[Any, bool | None, int]] = {}
"""By host storage whose pages were given back: a weak reference to it, whether its zeros are made up, and its size."""
_most_cleared = _cleared_at_most = 0  # bytes: the most at one time, and a bound on those of this moment


def extent(tensor: Any) -> int:
    """Bytes from a tensor's first element to the end of its last."""
    if tensor.is_contiguous() or not tensor.numel():
        return int(tensor.numel() * tensor.element_size())
    strides = tensor.stride()
    return int((1 + sum(map(operator.mul, tensor.shape, strides)) - sum(strides)) * tensor.element_size())


def is_dense(tensor: Any) -> bool:
    """Whether its elements fill its extent, each once."""
    if tensor.is_contiguous():
        return True
    expected = 1
    for step, n in sorted(zip(tensor.stride(), tensor.shape)):
        if n > 1:
            if step != expected:
                return False
            expected *= n
    return True


def is_large(tensor: Any) -> bool:
    return bool(tensor.numel() * tensor.element_size() >= LARGE)


def is_zero(tensor: Any) -> bool:
    return not tensor.numel() or (not tensor.is_neg() and pages.is_zero(tensor.data_ptr(), extent(tensor)))


def is_hollow(tensor: Any) -> bool:
    """Whether a zero tensor stands for other values, like a hole in a checkpoint, or was really filled with zeros."""
    size, made_up = extent(tensor), is_made_up(tensor)
    if made_up is not None:
        return made_up
    return 2 * sum(end - start for start, end in pages.written(tensor.data_ptr(), size)) < size


def clear(tensor: Any) -> None:
    if is_large(tensor) and is_dense(tensor):
        pages.clear(tensor.data_ptr(), extent(tensor))
    else:
        tensor.zero_()


def remember(tensor: Any, made_up: bool | None) -> None:
    """Zeros in a part of a storage do not make the rest of it true."""
    global _cleared_at_most
    storage = tensor.untyped_storage()
    if made_up or extent(tensor) == storage.nbytes():
        _cleared_at_most += storage.nbytes() * (storage._cdata not in _cleared)
        _cleared[storage._cdata] = torch.multiprocessing.reductions.StorageWeakRef(storage), made_up, storage.nbytes()
    if next(_remembered) % _FORGET_EVERY == 0 or _cleared_at_most > 1.05 * _most_cleared:
        most_cleared()


def most_cleared() -> int:
    """The most RAM that such storages would have taken at one time, to within a twentieth."""
    global _most_cleared, _cleared_at_most
    for key, (reference, *_) in list(_cleared.items()):
        if reference.expired():
            _cleared.pop(key, None)
    _cleared_at_most = sum(size for *_, size in list(_cleared.values()))
    _most_cleared = max(_most_cleared, _cleared_at_most)
    return _most_cleared


def is_made_up(tensor: Any) -> bool | None:
    """Whether the zeros of a host tensor stand for made-up values. ``None`` if they are not of our making."""
    return _cleared.get(tensor.untyped_storage()._cdata, (None, None, 0))[1]


def zero(op: Operator, route: Route, args: Args, kwargs: Kwargs) -> Any:
    """As in ``zeros_like``, with which optimizers make their state."""
    tensor, *value = args
    if any(value) or not (is_large(tensor) and is_dense(tensor)):
        return op.call(route, args, kwargs)
    clear(tensor)
    remember(tensor, made_up=False)
    return tensor


def copy(op: Operator, route: Route, args: Args, kwargs: Kwargs) -> Any:
    target, source = args[:2]
    alike = isinstance(source, torch.Tensor) and source.shape == target.shape
    if alike and is_large(target) and is_dense(target) and is_zero(source):
        clear(target)
        remember(target, is_made_up(source))
        return target
    return op.call(route, args, kwargs)


def concatenate(op: Operator, route: Route, args: Args, kwargs: Kwargs) -> Any:
    parts, dim = args[0], args[1] if len(args) > 1 else 0
    large = sum(part.numel() * part.element_size() for part in parts) >= 16 * LARGE
    if large and _line_up(parts, dim) and all(is_zero(part) for part in parts):
        shape = list(parts[0].shape)
        shape[dim] = sum(part.shape[dim] for part in parts)
        joined = torch.empty(shape, dtype=parts[0].dtype, device="cpu")
        clear(joined)
        return joined
    return op.call(route, args, kwargs)


def _line_up(parts: list[Any], dim: int) -> bool:
    if not all(part.is_contiguous() and -part.dim() <= dim < part.dim() for part in parts):
        return False
    others = {(part.dtype, part.shape[: dim % part.dim()], part.shape[dim % part.dim() + 1 :]) for part in parts}
    return len(others) == 1


def initialise(op: Operator, route: Route, args: Args, kwargs: Kwargs) -> Any:
    return args[0] if _left_hollow(args[0]) else op.call(route, args, kwargs)


def patch_truncated_normal() -> None:
    """It takes several passes over the weight, so it has to be skipped whole."""
    original = torch.nn.init._no_grad_trunc_normal_

    def trunc_normal(weight: Any, *args: Any, **kwargs: Any) -> Any:
        plain = type(weight) in (torch.Tensor, torch.nn.Parameter) and weight.device.type == "cpu"
        return weight if plain and _left_hollow(weight.detach()) else original(weight, *args, **kwargs)

    torch.nn.init._no_grad_trunc_normal_ = trunc_normal


def _left_hollow(weight: Any) -> bool:
    """Random weights are real until they add up to 256 MiB. Later ones are set to zero."""
    global _init_bytes_left
    if not (is_large(weight) and is_dense(weight) and _initialising()):
        return False
    _init_bytes_left -= extent(weight)
    if _init_bytes_left < 0:
        clear(weight)
    return _init_bytes_left < 0


def _reset() -> None:
    global _init_bytes_left
    _init_bytes_left = _REAL_INIT_BYTES


per_test.resets.append(_reset)


def _initialising() -> bool:
    """Whether the caller is a module's initialiser, and not code that draws data."""
    frame: FrameType | None = sys._getframe()
    while frame is not None and os.path.dirname(frame.f_code.co_filename) == os.path.dirname(__file__):
        frame = frame.f_back
    for _ in range(3):
        if frame is None or frame.f_code.co_name == "_no_grad_trunc_normal_":  # which was let through
            break
        if frame.f_code.co_name in _INITIALISERS or frame.f_code.co_filename.endswith(_INIT_MODULE):
            return True
        frame = frame.f_back
    return False
