"""Byte counts as people write and read them."""

from __future__ import annotations

import re

from .errors import InputError

KIB, MIB, GIB = 1 << 10, 1 << 20, 1 << 30
_UNITS = {"": 1, "b": 1}
for _power, _prefix in enumerate("kmgt", start=1):
    _UNITS |= {f"{_prefix}b": 1000**_power, f"{_prefix}ib": 1024**_power, _prefix: 1024**_power}


def parse_size(text: str) -> int:
    """``14.75GiB``, ``500 MB`` or a bare number of bytes. ``G`` alone is ``GiB``."""
    match = re.fullmatch(r"\s*(\d[\d_]{0,20}(?:\.\d+)?|\.\d+)\s*([a-zA-Z]*)\s*", text)
    if not match or match[2].lower() not in _UNITS:
        raise InputError(f"{text!r} is not a size", "Write it like 14.75GiB, 500MB or 1048576.")
    return round(float(match[1].replace("_", "")) * _UNITS[match[2].lower()])


def format_size(count: int) -> str:
    for unit, name, digits in ((GIB, "GiB", 2), (MIB, "MiB", 1), (KIB, "KiB", 1)):
        if abs(count) >= unit:
            return f"{count / unit:.{digits}f} {name}"
    return f"{count} B"
