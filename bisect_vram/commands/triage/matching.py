"""Whether a rise that the runs show is the trouble that the reporter described."""

from __future__ import annotations

from packaging.version import Version

from ...results.result import Change
from ...results.triage import Mismatch, Symptom
from ...search import Reading

#: A reporter's figure is rounded, and comes from another card and often from nvidia-smi.
_LEEWAY = 2
_LEAST_FOR_MUCH_MORE = 1.1
_LEFT_OVER = ("residual", "uncollected", "growth", "per_step", "allocated@", "reserved@", "cached@")


def mismatch(symptom: Symptom, change: Change, good: Reading, bad: Reading, bad_version: str | None) -> Mismatch | None:
    """None if it is. ``bad_version`` is given where the search went back from it, with no good version to end at."""
    if symptom.not_memory:
        return "symptom"
    if bad_version and _came_earlier(symptom, change, Version(bad_version)):
        return "versions"
    if symptom.out_of_memory and bad.status == "oom":
        return None
    if symptom.leak and not change.metric.startswith(_LEFT_OVER):
        return "symptom"
    # Short of running out, only a leak or a rise whose size they gave can be theirs.
    if symptom.out_of_memory and not (symptom.leak or symptom.bytes or symptom.times):
        return "symptom"
    if bad.status == "oom":  # Its peak is not known, so neither is the size of the rise.
        return "size" if symptom.bytes or symptom.times else None
    return (
        None
        if _is_about_that_size(symptom, change.metric, good.value(change.metric), bad.value(change.metric))
        else "size"
    )


def _came_earlier(symptom: Symptom, change: Change, bad: Version) -> bool:
    """A trouble that began with 4.46 is not a rise in 4.45."""
    firsts = [Version(text) for text in symptom.since]
    firsts = [first for first in firsts if bad.release[: len(first.release)] == first.release]
    return bool(firsts) and Version(change.after) < min(firsts)


def _is_about_that_size(symptom: Symptom, metric: str, good: int, bad: int) -> bool:
    rise = bad - good
    if metric == "per_step" and symptom.leak:  # A leak's total depends on how long it ran.
        return not symptom.per_step or _is_near(rise, symptom.per_step)
    if symptom.per_step:
        return rise * _LEEWAY >= symptom.per_step
    matches = [_is_near(rise, symptom.bytes)] if symptom.bytes else []
    if symptom.times:
        matches.append(_is_near(rise, good * (symptom.times - 1)))
    return any(matches) if matches else not symptom.large or bad >= good * _LEAST_FOR_MUCH_MORE


def _is_near(seen: float, stated: float) -> bool:
    return stated / _LEEWAY <= seen <= stated * _LEEWAY
