"""A threshold as a TOML file states it."""

from __future__ import annotations

from msgspec.structs import replace

from ..results.result import Threshold
from ..support.errors import InputError
from ..support.sizes import parse_size
from ..support.toml import TomlTable


def read_threshold(parent: TomlTable, default: Threshold | None) -> Threshold | None:
    if "threshold" not in parent.values:
        return default
    if not isinstance(parent.values["threshold"], dict):
        raise parent.mistake("threshold", "expected a table", 'Write threshold = { percent = 5, size = "64MiB" }.')
    table, threshold = parent.table("threshold"), default or Threshold()
    table.only(["percent", "size"])
    if (percent := table.get("percent", as_number)) is not None:
        threshold = replace(threshold, fraction=percent / 100, stated=percent / 100 == Threshold().fraction)
    if (size := table.get("size", as_size)) is not None:
        threshold = replace(threshold, bytes=size)
    return threshold


def as_size(value: object) -> int:
    return parse_size(str(value))


def as_number(value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value < 10**9:
        raise InputError(f"expected a number that is not negative, not {str(value)[:60]!r}")
    return float(value)
