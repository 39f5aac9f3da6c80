"""What was stood in for, as the verdict says it."""

from __future__ import annotations

import os

from ...results.result import Result, StandIn
from ..render.words import series


def clauses(result: Result) -> list[str]:
    used = list(dict.fromkeys(_named(each) for point in result.points for each in point.stand_ins))
    if not used:
        return []
    said = (
        f"a stand-in took the place of {used[0]}"
        if len(used) == 1
        else f"stand-ins took the place of {series(used, 6)}"
    )
    has_data = any(each.kind == "data" for point in result.points for each in point.stand_ins)
    return [said + ", so this holds only for data of that shape" * has_data]


def _named(each: StandIn) -> str:
    source = os.path.basename(each.source) if os.path.isabs(each.source) else each.source
    details = [each.size or source] if each.kind == "data" else [f"shaped as {source}", each.size]
    return f"{each.name} ({'assumed: ' * (each.assumed and each.kind == 'data')}{', '.join(filter(None, details))})"
