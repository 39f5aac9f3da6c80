"""Causes, from recordings alone."""

from __future__ import annotations

from msgspec.structs import replace

from ..results.cause import Cause, Link, OutOfMemory
from ..results.result import Change
from ..support.sizes import format_size
from . import attention, growth, holders, phases, segments, sites, wording
from .record import Moment, is_about_segments
from .side import Side, top_level
from .suspects import Suspects

_MOST_FRAMES = 12
#: A recording must show this much of the measured change, or it did not reproduce that change.
_LEAST_SHOWN = 0.5


def unknown(reason: str) -> Cause:
    return Cause(summary=f"No cause is given, because {reason}.", found=False)


class Leads:
    """Where to look for the changed lines. ``of_change`` fills in the suspects.

    ``differing`` are the packages of which the two sides have different versions. ``own`` is the package that
    changed, with the other projects of its repository.
    """

    def __init__(self, change: Change, before: Side, after: Side, differing: set[str], own: set[str]) -> None:
        self.sides = before, after
        folders, loose = before.top_levels(differing) | after.top_levels(differing), before.loose | after.loose
        self.suspects = Suspects(lambda file: top_level(file) in folders or file in loose)
        blamed = own if change.attribution in ("alone", "package") else differing
        blamed = differing - own if change.attribution == "others" else blamed
        #: The folders and modules of the packages that are to blame, and the files in them that either side ran.
        self.blamed = before.top_levels(blamed) | after.top_levels(blamed)
        self.tested = loose | {file for side in self.sides for file in side.files if top_level(file) in self.blamed}


def of_change(change: Change, leads: Leads, least_leak: int) -> Cause:
    sides, suspects, metric = leads.sides, leads.suspects, change.metric
    before, after = sides
    old, new = before.record.moment(metric), after.record.moment(metric)
    if metric == "per_step":  # A side that does not grow has no such moment.
        old, new = old or Moment(), new or Moment()
    if old is None or new is None:
        return unknown(
            f"the traced run of {(before if old is None else after).label} has nothing {wording.moment(metric)}"
        )
    sign = 1 if change.direction == "regression" else -1
    (smaller, less), (larger, more) = [(before, old), (after, new)][::sign]
    if mismatch := _mismatch(change, larger, smaller):
        return unknown(mismatch)

    cause, size = Cause(summary="", moment=wording.moment(metric)), abs(change.after_bytes - change.before_bytes)
    groups = [side.record.with_request(moment) for side, moment in zip(sides, (old, new), strict=True)]
    cause.kinds = {} if metric == "per_step" else sites.kinds(*groups)
    leaks = metric == "per_step" or _leak_counts(change, larger, smaller, least_leak)
    cause.growing = growth.growing(larger, suspects, smaller) if leaks else []
    cause.cache_limit = growth.cache_limit(larger) if cause.growing else 0
    cache_grew = (more.reserved - more.allocated) - (less.reserved - less.allocated) > more.allocated - less.allocated
    if metric == "per_step":
        if not cause.growing:
            return unknown(f"no holder in the traced run of {larger.label} grows from step to step")
    elif is_about_segments(metric) and (cache_grew or metric.startswith("cached@")):
        cause.segments = segments.compare(larger, more, (smaller, less), suspects)
        if not metric.startswith("cached@"):
            cause.sites = sites.compare(sides, (segments.as_groups(old), segments.as_groups(new)), sign, suspects)
        cause.details = wording.unused(cause.segments, size, (larger.label, more), (smaller.label, less))
    elif (more.chains or more.unreached) and not _is_at_peaks(change):
        cause.holders = holders.compare(larger, more, less, suspects)
        # For memory left behind, the code that keeps it matters far more than the code that allocated it.
        cause.sites = sites.compare(sides, (groups[0], groups[1]), sign, suspects, weight=0.1)
        fell = holders.compare(smaller, less, more, Suspects.nobody())
        cause.details = wording.holders_that_fell(cause.holders, fell, size, smaller.label)
    else:
        _add_sites(cause, change, sides, (less, more), suspects)
    if not (cause.growing or cause.holders or cause.segments or cause.sites):
        return unknown("the traced runs have the same tensors alive, and differ only in how the allocator placed them")

    cause.oom, failed_in = _failure(larger) if change.lower_bound else (None, None)
    if metric == "per_step" or _is_mostly_leak(change, cause):
        cause.summary = wording.leak(cause, larger.label)
    else:
        cause.summary = wording.of_change(cause, larger.label, smaller.label, failed_in)
        cause.summary += f" {wording.leak(cause, larger.label)}" if cause.growing else ""
    return cause


def _is_at_peaks(change: Change) -> bool:
    """Each side then has a moment of its own, where a mark or the end is the same moment for both."""
    return bool(change.lower_bound) or change.metric in ("reserved", "process") or change.metric.startswith("peak")


def _add_sites(
    cause: Cause, change: Change, sides: tuple[Side, Side], moments: tuple[Moment, Moment], suspects: Suspects
) -> None:
    """What is alive at like moments, by call site. ``moments`` are the smaller side's, then the larger's."""
    sign = 1 if change.direction == "regression" else -1
    (smaller, larger), (less, more) = sides[::sign], moments
    like = phases.like_moment(larger, more, smaller, less) if _is_at_peaks(change) else less
    few, many = smaller.record.with_request(like), larger.record.with_request(more)
    before, after = (few, many)[::sign]
    weight = 0.1 if _is_mostly_leak(change, cause) else 1.0
    cause.kinds, cause.sites = sites.kinds(before, after), sites.compare(sides, (before, after), sign, suspects, weight)
    for side, moment in ((larger, more), (smaller, like)):
        suspects.add_stack(side, moment.stack, 0.2 * weight)
    if not any(sign * (site.after_bytes - site.before_bytes) > 0 for site in cause.sites):
        cause.sites = []
    elif not _is_mostly_leak(change, cause):
        cause.moment = cause.moment if like is less else phases.phase_of(larger, more.stack).moment
        cause.details = attention.told(change.metric, larger, smaller)
        cause.details += phases.told(larger, more, smaller, less, like) if _is_at_peaks(change) else []
        as_measured = like is less and not (change.lower_bound or is_about_segments(change.metric))
        size = (
            abs(change.after_bytes - change.before_bytes) if as_measured else sites.size_of(many) - sites.size_of(few)
        )
        cause.details += wording.balance(cause.sites, sign, size, larger.label)


def _leak_counts(change: Change, larger: Side, smaller: Side, least: int) -> bool:
    """Whether a leak by the step is part of this change. What stays at the end has holders of its own."""
    during_the_run = change.metric not in ("residual", "uncollected", "growth")
    return during_the_run and larger.per_step - smaller.per_step >= least


def _is_mostly_leak(change: Change, cause: Cause) -> bool:
    """Then the call sites show only who allocated what is kept, which did not change."""
    leaked = sum(holder.bytes for holder in cause.growing)
    return leaked > 0 and leaked >= _LEAST_SHOWN * abs(change.after_bytes - change.before_bytes)


def _mismatch(change: Change, larger: Side, smaller: Side) -> str | None:
    if change.lower_bound:
        if larger.record.oom is None:
            return f"{larger.label} did not run out of memory when it was traced"
        return f"{smaller.label} also ran out of memory when it was traced" if smaller.record.oom else None
    measured = abs(change.after_bytes - change.before_bytes)
    recorded = larger.record.figure(change.metric) - smaller.record.figure(change.metric)
    if change.metric == "per_step":
        recorded = larger.per_step - smaller.per_step
    if recorded >= measured * _LEAST_SHOWN:
        return None
    if change.metric == "process":
        return "the difference is outside PyTorch's allocator: in the CUDA context, or in another library's own memory"
    return f"the traced runs differ by {format_size(recorded)}, and not by the {format_size(measured)} measured"


def _failure(side: Side) -> tuple[OutOfMemory | None, Link | None]:
    failure = side.record.oom
    if failure is None:
        return None, None
    frames = sites.telling_frames(side, failure.stack)
    innermost = [frame for frame in side.record.stack(failure.stack)[:1] if frame not in frames]
    oom = OutOfMemory(
        requested=failure.requested,
        allocated=failure.allocated,
        reserved=failure.reserved,
        capacity=failure.capacity,
        stack=[side.link(frame) for frame in (innermost + frames)[:_MOST_FRAMES]],
    )
    return oom, next(map(side.link, frames), None)


def of_point(side: Side, metrics: dict[str, int]) -> Cause:
    """``metrics`` are those to explain, as measured: ``oom``, one mark, what stayed at the end, or ``peak``."""
    metric = max(metrics, key=metrics.__getitem__)
    moments = [moment for name in metrics if (moment := side.record.moment(name))]
    if not moments:
        return unknown("it did not run out of memory when it was traced" if metric == "oom" else "nothing was traced")
    recorded, measured = sum(map(side.record.figure, metrics)), sum(metrics.values())
    if recorded < measured * _LEAST_SHOWN:
        return unknown(f"the traced run shows {format_size(recorded)}, and not the {format_size(measured)} measured")
    moment = replace(
        moments[0],
        groups=[group for each in moments for group in each.groups],
        chains=[chain for each in moments for chain in each.chains],
        unreached=[group for each in moments for group in each.unreached],
    )
    nobody = Suspects.nobody()
    cause = Cause(summary="", moment=wording.moment(metric))
    cause.holders = holders.compare(side, moment, Moment(), nobody)
    cause.sites, cause.kinds = sites.of_one(side, moment.groups), sites.kinds([], moment.groups)
    cause.oom, failed_in = _failure(side) if metric == "oom" else (None, None)
    # Unused reserved memory explains a failure only if the request would have fitted in it.
    fragmented = cause.oom and cause.oom.reserved - cause.oom.allocated > (cause.oom.requested or 0)
    if is_about_segments(metric) or fragmented:
        cause.segments = segments.compare(side, moment, None, nobody)
    cause.healthy = metric.startswith("peak") and bool(cause.sites) and not side.record.oom
    if not (cause.oom or cause.holders or cause.segments or cause.healthy):
        return unknown("the traced run shows nothing but cuBLAS's workspaces")
    cause.summary = wording.of_point(cause, failed_in)
    return cause


def with_leak(cause: Cause, side: Side) -> Cause:
    """Adds who holds more with each step to the cause of a single run."""
    cause.growing = growth.growing(side, Suspects.nobody())
    if not cause.growing:
        cause.notes.append("Memory grows with each step, but no one holder does in the traced run.")
        return cause
    cause.cache_limit = growth.cache_limit(side)
    before = f"{cause.summary} " if cause.oom else ""
    after = f" {cause.summary}" if cause.found and not (cause.oom or cause.healthy) else ""
    return replace(cause, summary=before + wording.leak(cause) + after, found=True, healthy=False)


def peak_split(side: Side, measured: int) -> dict[str, int]:
    """Of the peak, or of the moment when memory ran out if more was needed then. Empty if the recording missed it."""
    moments = [side.record.with_request(each) for name in ("oom", "peak") if (each := side.record.moments.get(name))]
    groups = max(moments, key=sites.size_of, default=[])
    return sites.split(groups) if groups and sites.size_of(groups) >= measured * _LEAST_SHOWN else {}
