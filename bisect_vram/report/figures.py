"""Choosing a result's charts."""

from __future__ import annotations

from collections.abc import Sequence

from .document import Figure
from .findings import Findings


def overview(found: Findings) -> list[Figure]:
    return []


def timelines(found: Findings, without: Sequence[Figure]) -> list[Figure]:
    return []
