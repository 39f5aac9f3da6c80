"""How much work and host memory the value layer may take in one process.

Work is counted in elements and never by the clock, so a run spends its budget at the same line every time.
"""

from __future__ import annotations

from typing import Any

from .. import per_test

WORK_PER_OPERATOR = 1 << 17
"""What each operator of the script adds to ``work_left``, so that a long run can afford as much at every step."""

MOST_RAM = 1536 << 20
"""Values that are kept, together with those that are being computed."""

_MOST_KEPT = 1 << 30
_SMALL, _RESERVED_FOR_SMALL = 16 << 10, 128 << 20
"""Counters and lengths steer scripts most, so they have room that large values cannot take."""

_TENSOR_OVERHEAD = 1 << 10

work_left = _FIRST_WORK = 1 << 33
kept = 0


class Claim:
    """Counts as kept memory for as long as it lives."""

    __slots__ = ("size",)

    def __init__(self, size: int) -> None:
        global kept
        self.size = size
        kept += size

    def __del__(self) -> None:
        global kept
        if kept:  # None while Python shuts down
            kept -= self.size


def claim(data: Any) -> Any:
    """Count a flat CPU tensor as kept until it is freed."""
    data._claim = Claim(data.numel() * data.element_size() + _TENSOR_OVERHEAD)
    return data


def can_keep(size: int) -> bool:
    return kept + size <= _MOST_KEPT + (_RESERVED_FOR_SMALL if size <= _SMALL else 0)


def spend(work: int) -> None:
    global work_left
    work_left -= work


def _reset() -> None:
    global work_left
    work_left = _FIRST_WORK


per_test.resets.append(_reset)
