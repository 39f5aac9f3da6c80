"""Operators whose kernels put a Python number on the card as a "wrapped" tensor, which cannot cross into Python.

Each is replaced by the same calls with an ordinary tensor of the same size.
"""

from __future__ import annotations

from typing import Any

from .dispatch import Args, Kwargs, Operator, Route
from .unpatched import torch


def power(op: Operator, route: Route, args: Args, kwargs: Kwargs) -> Any:
    base, exponent = args
    dtype = torch.result_type(base, exponent)
    out = kwargs["out"] if kwargs else torch.empty_like(exponent, dtype=dtype)
    if base == 1:
        return out.resize_(exponent.shape).fill_(1)
    return torch.pow(torch.full((), base, dtype=dtype, device=exponent.device), exponent, out=out)


def search(op: Operator, route: Route, args: Args, kwargs: Kwargs) -> Any:
    """``isin``, ``bucketize`` and ``searchsorted``."""
    tensor, number = args if isinstance(args[0], torch.Tensor) else reversed(args)
    wrapped = torch.full((), number, dtype=torch.result_type(tensor, number), device=tensor.device)
    return getattr(torch, op.name)(*(tensor if x is tensor else wrapped for x in args), **kwargs)
