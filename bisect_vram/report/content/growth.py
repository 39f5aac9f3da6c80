"""Memory that grows from step to step. Only the steps that ran were seen, so what follows them is conditional."""

from __future__ import annotations

from ...results.cause import Cause
from ...results.result import Point
from ...support.sizes import format_size
from ..render.words import count
from .view import ResultView


def outlook(view: ResultView, point: Point | None, cause: Cause | None) -> str:
    """To follow "grows by 2 MiB with each step"."""
    if cause and cause.cache_limit:
        return f" (a cache of at most {format_size(cause.cache_limit)})"
    steps = view.steps_until_full(point)
    if not (steps and point and point.work):
        return ""
    about = count(round(steps, 2 - len(str(steps))), "step")
    return f" ({point.work.steps:,} were run; if nothing bounds it, that fills the card in about {about})"
