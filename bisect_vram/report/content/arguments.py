"""The two sides of a change that arguments made, in the user's own words."""

from __future__ import annotations

from ...results.result import Blame, Change
from ..render.words import count, short


def sides(blame: Blame, change: Change) -> tuple[str, str]:
    """The worse side and the better one, such as "without --lr=0" and "with it"."""
    worse, better = (blame.bad, blame.good) if change.direction == "regression" else (blame.good, blame.bad)
    more, less = (short(" ".join(side[name] for name in change.arguments if name in side)) for side in (worse, better))
    pronoun = "it" if len(change.arguments) == 1 else "them"
    if more and less:
        return f"with {more}", f"with {less}"
    if more or less:
        return (f"with {more}", f"without {pronoun}") if more else (f"without {less}", f"with {pronoun}")
    return "in one order", "in the other"


def less_work(change: Change) -> str:
    """Fewer steps may be all that the better side saves by."""
    if change.steps is None:
        return ""
    return f", though that does less work ({count(change.steps[0], 'optimizer step')} against {change.steps[1]:,})"
