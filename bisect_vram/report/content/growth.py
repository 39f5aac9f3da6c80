"""Memory that grows from step to step. Only the steps that ran were seen, so nothing is said of what follows them."""

from __future__ import annotations

from ...results.cause import Cause
from ...results.result import Point
from ...support.sizes import format_size
from ..render.words import count


def extent(point: Point | None, cause: Cause | None) -> str:
    """To follow "grows by 2 MiB with each step"."""
    if cause and cause.cache_limit:
        return f" (a cache of at most {format_size(cause.cache_limit)})"
    return f" (in a run of {count(point.work.steps, 'step')})" if point and point.work and point.work.steps else ""
