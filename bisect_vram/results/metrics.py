"""The names of metrics."""

from __future__ import annotations

import re

from ..support.errors import InputError

PLAIN = ("peak", "reserved", "residual", "uncollected", "growth", "per_step", "process")
#: Judged where neither the command nor the repro names any.
DEFAULT = ("peak", "residual", "per_step")
#: Allocated at the script's last line. It is judged as a mark of the script's own is.
LEFT_BEHIND = ("residual", "uncollected")
AT_END = "allocated@end"
_AT_MARK = re.compile(r"(peak|allocated|reserved|cached)@.+|residual@.*::.+")


def check_metric(name: str) -> str:
    if name not in PLAIN and not _AT_MARK.fullmatch(name):
        known = ", ".join(
            [*PLAIN, "peak@MARK", "allocated@MARK", "reserved@MARK", "cached@MARK", "peak@TEST_ID", "residual@TEST_ID"]
        )
        raise InputError(f"There is no metric {name!r}.", f"The metrics are {known}.")
    return name
