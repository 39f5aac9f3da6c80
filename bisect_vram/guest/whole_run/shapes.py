"""What of a batch can decide the allocations of a step."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any, NamedTuple


class Shape(NamedTuple):
    """Batches of one ``kind`` take the same path through a model, so only their sizes differ."""

    kind: tuple[Any, ...]
    lengths: tuple[int, ...] = ()  # each different length once, without the batch's own size
    counts: tuple[int, ...] = ()  # of tokens that are not padding, and of labels that count


def of_batch(torch: Any, batch: Any) -> Shape | None:
    """``batch`` is still on the host. None unless it consists of tensors and switches."""
    if not isinstance(batch, Mapping):
        return None
    kind: list[Any] = []
    lengths: dict[int, int] = {}
    counts = []
    for name, value in batch.items():
        if value is None or isinstance(value, (bool, int, float)):
            kind.append((name, value))
            continue
        if not isinstance(value, torch.Tensor) or value.is_cuda:
            return None
        which = tuple(lengths.setdefault(length, len(lengths)) for length in value.shape[1:])
        kind.append((name, value.dtype, value.shape[:1], which))
        if "mask" in name or "label" in name or "position" in name:
            counts.append(int((value != (-100 if "label" in name else 0)).sum()))
            kind.append(counts[-1] == value.numel())  # transformers drops a mask that hides nothing.
    # Attention pads a mask whose length is not a multiple of 8, or in some releases of 16.
    kind += [max(math.gcd(length, 16), 4) for length in lengths]
    return Shape(tuple(kind), tuple(lengths), tuple(counts))
