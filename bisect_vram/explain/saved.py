"""The autograd functions that keep tensors for the backward pass."""

from __future__ import annotations

from collections import Counter

from ..results.cause import Holder
from .side import Side
from .suspects import Suspects

_MOST = 6
_NOTICEABLE = 0.05


def compare(side: Side, other: Side | None, size: int, suspects: Suspects) -> list[Holder]:
    """Those that keep more in ``side`` than in ``other``, by enough to matter to a figure of this size."""
    theirs = Counter({each.link.name: each.bytes for each in other.record.saved} if other else {})
    total = sum(each.bytes for each in side.record.saved) - theirs.total()
    if total < size / 2 and other:  # What one function gains, another has only handed over.
        return []
    found = []
    for each in sorted(side.record.saved, key=lambda each: theirs[each.link.name] - each.bytes)[:_MOST]:
        link, gain = each.link, each.bytes - theirs[each.link.name]
        if gain > 0 and gain >= _NOTICEABLE * size:
            suspects.add_step(side, link, min(1, gain / max(size, 1)))
            chain = [side.locate(link)]
            found.append(
                Holder(
                    name=link.name, bytes=each.bytes, other_bytes=each.bytes - gain, tensors=each.tensors, chain=chain
                )
            )
    return found
