"""Keeping the slow parts of a report, so that a repeated command imports neither matplotlib nor jinja2."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from functools import cache as memoize
from pathlib import Path
from typing import TypeVar

from ...support import cache

T = TypeVar("T", str, bytes)


def remembered(key: object, kind: type[T], make: Callable[[], T]) -> T:
    """What ``make`` gives, for as long as ``key`` and this package's code stay the same."""
    try:
        path = cache.area("charts") / cache.digest(key, _code())
    except OSError:  # A cache that cannot be written only costs time.
        return make()
    if (value := cache.load(path, kind)) is None:
        value = make()
        with suppress(OSError):
            cache.store(path, value)
    return value


@memoize
def _code() -> str:
    return cache.digest_files(Path(__file__).parents[1])
