"""Repros by versions by cards, held against an earlier night. ``run_matrix`` is loaded on first use."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .flow import run_matrix

__all__ = ["run_matrix"]


def __getattr__(name: str) -> Any:
    # Merging shards and printing help need none of the machinery that measures.
    if name != "run_matrix":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from .flow import run_matrix

    return run_matrix
