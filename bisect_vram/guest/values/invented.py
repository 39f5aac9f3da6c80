"""Stand-ins for values that were not computed.

They depend on shapes alone, so every run, every version of a library and the second pass of gradient checkpointing
see the same ones.
"""

from __future__ import annotations

import math
from typing import Any

from .unpatched import torch

_VARIED = 1 << 20
_GOLDEN = (math.sqrt(5) - 1) / 2

CHOOSERS = frozenset(("argmax", "argmin", "max", "min", "topk", "sort", "multinomial", "kthvalue", "median", "mode"))
"""Operators whose last result, if it is of integers, picks positions along one dimension."""


def is_discrete(dtype: Any) -> bool:
    return not (dtype.is_floating_point or dtype.is_complex)


def values(shape: tuple[int, ...], dtype: Any) -> Any:
    """Zeros for integers and flags. Floats are spread between 0 and 1: finite, and fit to divide by."""
    count = math.prod(shape)
    if is_discrete(dtype):
        return torch.zeros((), dtype=dtype).expand(shape)
    if count > _VARIED:
        return torch.tensor(0.5).to(dtype).expand(shape)
    spread = (torch.arange(count, dtype=torch.float64) * _GOLDEN + 0.5).frac()
    return (0.05 + 0.9 * spread).to(dtype).view(shape)


def choices(shape: tuple[int, ...], dim: int | None, options: int) -> Any:
    """Positions among ``options``, dealt out in turn so that each expert gets an equal share of the tokens.

    ``dim`` is the dimension along which one row makes several choices. Dealing starts far from a vocabulary's
    special tokens, even among several beams' vocabularies, so ``generate`` runs to its length limit.
    """
    dealt = (torch.arange(math.prod(shape)) + int(options * _GOLDEN)) % max(options, 1)
    if dim is None or not shape:
        return dealt.view(shape)
    rows = list(shape)
    rows.append(rows.pop(dim))
    return dealt.view(rows).movedim(-1, dim)
