"""Whether one run did less than another."""

from __future__ import annotations

from ..results.work import Work


def shortfall(run: Work, other: Work) -> str | None:
    """What ``run`` left undone that ``other`` did, with its line, to follow "it did less work: "."""
    known = {(error.within, error.error.partition(":")[0]) for error in other.errors}
    for error in run.errors:
        if (error.within, error.error.partition(":")[0]) not in known:
            return error.error + (f" at {error.place}" if error.place else "")
    if run.steps < other.steps:
        return f"{run.steps} optimizer steps against {other.steps}"
    return None
