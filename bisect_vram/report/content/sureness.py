"""How sure a change is, in the few words that a list of findings has room for."""

from __future__ import annotations

from typing import Literal

from ...results.result import TRY_A_GPU, Change
from ..render.words import moves, series, short


def of(change: Change) -> Literal["proved", "confirmed", "seen once"]:
    return "proved" if change.cause and change.cause.proof else "confirmed" if change.confirmed else "seen once"


def doubts(change: Change) -> list[str]:
    """Why the later release alone may not be to blame."""
    told = ["a drift over these releases"] * (change.kind == "drift")
    others = series(list(change.also_moved), 2) or "other packages"
    if change.attribution == "others":
        told.append(f"caused by {moves(change.also_moved, 2) or others}, and not by {short(change.package)}")
    elif change.attribution == "together":
        told.append(f"only together with {others}")
    elif change.attribution == "inseparable":
        told.append(f"{others} may be the cause")
    return told


def warned(warnings: list[str]) -> list[str]:
    told = []
    for warning in warnings:
        made_up, noisy = warning.startswith((TRY_A_GPU, "Made-up values")), " varies by " in warning
        told.append("needs a check on a real GPU" if made_up else "its runs vary" if noisy else "has a warning")
    return list(dict.fromkeys(told))
