"""Keeps large made-up tensors out of RAM while the script works on them on the host, as an offloaded optimizer does.

They arrive as zeros that take no memory. Arithmetic on them would fill that memory with values that mean nothing, so it
is skipped, and its results are such zeros too.
"""

from __future__ import annotations

import functools
import re
import sys
from typing import Any

from . import hollow, pages
from .dispatch import Args, Kwargs, Operator, Route
from .unpatched import torch

_WORTH_SKIPPING = 1 << 20  # bytes
_WORTH_JOINING = 64 << 20
ELEMENTWISE = re.compile(r"(add|sub|mul|div|addcmul|addcdiv|lerp|sqrt|rsqrt|pow|neg|abs|sign|clamp|maximum)_?")
IN_LISTS = re.compile(r"_fused_(adamw?|sgd|adagrad)_")
"""Optimizers' steps, which take one list for each kind of tensor, with a place in it for each parameter."""


def arrived(tensor: Any) -> None:
    """This host tensor has been given zeros in place of made-up values."""
    hollow.remember(tensor, made_up=True)
    if hollow.extent(tensor) >= _WORTH_JOINING and "numpy" in sys.modules:
        _patch_numpy()


def _is_made_up(value: Any) -> bool:
    """Code that we do not see, such as numpy's, may have written true values since it arrived."""
    large = isinstance(value, torch.Tensor) and value.numel() * value.element_size() >= _WORTH_SKIPPING
    return large and value.is_floating_point() and bool(hollow.is_made_up(value)) and hollow.is_zero(value)


def elementwise(op: Operator, route: Route, args: Args, kwargs: Kwargs) -> Any:
    source = next(filter(_is_made_up, args), None)
    if source is None or "out" in kwargs:
        return op.call(route, args, kwargs)
    if any(isinstance(x, torch.Tensor) and x.dim() and x.shape != source.shape for x in args):
        return op.call(route, args, kwargs)
    if op.slots[0].written:
        result = args[0]
    else:
        corners = [x[(slice(1),) * x.dim()] if isinstance(x, torch.Tensor) else x for x in args]
        sample = op.call(route, corners, kwargs)
        result = torch.empty_like(source, dtype=sample.dtype) if isinstance(sample, torch.Tensor) else None
    if result is None or not (result.is_floating_point() and hollow.is_dense(result) and hollow.is_large(result)):
        return op.call(route, args, kwargs)
    _make_up(result)
    return result


def step(op: Operator, route: Route, args: Args, kwargs: Kwargs) -> Any:
    """A fused optimizer's. It is run for the parameters whose gradients are small or true."""
    parameters, gradients, *state = args
    skipped = [_is_made_up(gradient) for gradient in gradients]
    for tensors in (parameters, *state):
        for tensor, skip in zip(tensors, skipped):
            if skip and hollow.is_large(tensor) and hollow.is_dense(tensor):
                _make_up(tensor)
    rest = [[tensor for tensor, skip in zip(tensors, skipped) if not skip] for tensors in args]
    return op.call(route, rest, kwargs) if rest[0] else None


def _make_up(tensor: Any) -> None:
    hollow.clear(tensor)
    hollow.remember(tensor, made_up=True)


@functools.lru_cache(maxsize=None)
def _patch_numpy() -> None:
    """Trainers join the logits of an evaluation's batches with it."""
    numpy = sys.modules["numpy"]
    original = numpy.concatenate

    def is_zero(part: Any) -> bool:
        plain = type(part) is numpy.ndarray and part.dtype.kind == "f" and part.flags.c_contiguous
        return plain and part.nbytes >= hollow.LARGE and pages.is_zero(part.ctypes.data, part.nbytes)

    @functools.wraps(original)
    def concatenate(parts: Any, axis: Any = 0, *more: Any, **options: Any) -> Any:
        simple = axis == 0 and not (more or options) and isinstance(parts, (list, tuple))
        if simple and all(map(is_zero, parts)) and len({(part.dtype, part.shape[1:]) for part in parts}) == 1:
            return numpy.zeros((sum(map(len, parts)), *parts[0].shape[1:]), parts[0].dtype)
        return original(parts, axis, *more, **options)

    numpy.concatenate = concatenate  # type: ignore[attr-defined]
