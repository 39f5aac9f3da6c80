"""Tells a scenario that a release lacks, and one that wants another torch, from one that is broken."""

from __future__ import annotations

import re

from msgspec.structs import replace

from ...results.result import Measurement

_LACKING = re.compile(
    r"(?:ImportError: cannot import name '(?P<name>\w+)' from '(?P<owner>\w+)"
    r"|ModuleNotFoundError: No module named '(?P<module>(?P<package>\w+)\.[\w.]+)'"
    r"|TypeError: \S+ got an unexpected keyword argument '(?P<keyword>\w+)')"
)
_WRONG_TORCH = re.compile(
    r"module 'torch[\w.]*' has no attribute|cannot import name '\w+' from 'torch\b|No module named 'torch\."
    r"|(requires?|needs?|upgrade)\b[^.]{0,40}\b(py)?torch\W{0,3}(version\W*)?(>=?|to at least)? ?v?\d\.\d"
    r"|\b(py)?torch ?>=? ?\d[\d.]*\W* is required",
    re.IGNORECASE,
)


def interpreted(measurement: Measurement, project: str) -> Measurement:
    reason = measurement.reason or ""
    if measurement.status != "failed":
        return measurement
    if _WRONG_TORCH.search(reason):
        return replace(measurement, reason=f"It needs another version of torch: {reason}")
    # A library's failed import of its own is a failure.
    if not measurement.raised_by and (lacking := _LACKING.match(reason)):
        what = lacking["name"] or lacking["module"] or f"option {lacking['keyword']}"
        owner = lacking["owner"] or lacking["package"] or project
        return replace(measurement, status="absent", reason=f"this version of {owner} has no {what}", log_tail="")
    return measurement
