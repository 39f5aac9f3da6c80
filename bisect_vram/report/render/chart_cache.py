"""Keeping drawn charts and pages, so that a repeated command imports neither matplotlib nor jinja2."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from functools import cache as memoize
from pathlib import Path

from ...support import cache


def remembered(key: object, make: Callable[[], str]) -> str:
    """What ``make`` gives, for as long as ``key`` and the code that draws stay the same."""
    try:
        path = cache.area("charts") / cache.digest(key, _code())
    except OSError:  # A cache that cannot be written only costs time.
        return make()
    if (value := cache.load(path, str)) is None:
        value = make()
        with suppress(OSError):
            cache.store(path, value)
    return value


@memoize
def _code() -> str:
    """This folder, and the two that it may import."""
    here = Path(__file__).parent
    return cache.digest_files(here, here.parents[1] / "results", here.parents[1] / "support")
