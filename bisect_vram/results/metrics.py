"""The names of metrics."""

from __future__ import annotations

import re

from ..support.errors import InputError

PLAIN = ("peak", "reserved", "residual", "uncollected", "growth", "process")
_AT_MARK = re.compile(r"(allocated|reserved|cached)@.+")


def check_metric(name: str) -> str:
    if name not in PLAIN and not _AT_MARK.fullmatch(name):
        known = ", ".join([*PLAIN, "allocated@MARK", "reserved@MARK", "cached@MARK"])
        raise InputError(f"There is no metric {name!r}.", f"The metrics are {known}.")
    return name
