"""The one sentence that sums a cause up. Backticks stand around names from the code."""

from __future__ import annotations

from ..results.cause import Cause, Holder, Link, OutOfMemory, Segment, Site
from ..support.sizes import format_size

_MOST_NAMED = 3
_WORTH_NAMING = 0.02


def moment(metric: str) -> str:
    kind, _, mark = metric.partition("@")
    if mark:
        return f"at the mark {mark}"
    return {
        "peak": "at the peak",
        "oom": "when memory ran out",
        "reserved": "when the most was reserved",
        "process": "when the most was reserved",
        "uncollected": "after the script ends, until garbage is collected",
    }.get(kind, "after the script ends")


def _code(text: str) -> str:
    return f"`{text.replace('`', '')}`"


def _where(link: Link | Site) -> str:
    return f" ({link.file}:{link.line})" if link.file and link.line else f" ({link.file})" if link.file else ""


def _function(link: Link | Site) -> str:
    name = link.name if isinstance(link, Link) else link.function
    if name == "<module>":
        return f"the top level of {link.file}, line {link.line}"
    if name.startswith("the "):
        return name + _where(link)
    return _code(name) + _where(link)


def _series(names: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def _holders(holders: list[Holder]) -> str:
    """The largest item, with the other large ones unless it accounts for nearly all the bytes."""
    sizes = [holder.bytes - holder.other_bytes for holder in holders]
    named = holders[:1]
    if sizes[0] < 0.95 * sum(sizes):
        named = [each for each, size in zip(holders, sizes, strict=True) if size >= _WORTH_NAMING * sum(sizes)]
        named = named[: 1 if holders[0].cycle else _MOST_NAMED] or holders[:1]
    names = [each.name if each.cycle or each.outside_python else _code(each.name) for each in named]
    if len(named) == 1 and named[0].chain and not named[0].outside_python:
        names[0] += _where(named[0].chain[0])
    more = " more" if any(each.other_bytes for each in named) else ""
    held = sum(sizes[: len(named)])
    whole = f" of {format_size(sum(sizes))}" if held < 0.9 * sum(sizes) else ""
    return f"{_series(names)} hold{'s' * (len(named) == 1)} {format_size(held)}{whole}{more}"


def _segment(segment: Segment) -> str:
    which = "a segment" if segment.count == 1 else f"{segment.count} segments"
    made = f" that {_function(segment.created_by)} made" if segment.created_by else ""
    text = f"{format_size(segment.cached)} lies unused in {which} of {format_size(segment.size)}{made}"
    if not segment.pinned_by:
        return f"{text}, which `empty_cache()` would return"
    pin = segment.pinned_by[0]
    what = "tensors" if pin.kind == "other" else pin.kind
    return f"{text}, which cannot be returned because {what} from {_function(pin)} live there"


def _failure(oom: OutOfMemory, site: Link | None) -> str:
    request = "A request" if oom.requested is None else f"A request for {format_size(oom.requested)}"
    totals = f" with {format_size(oom.allocated)} allocated" if oom.allocated else ""
    return f"{request}{f' in {_function(site)}' if site else ''} failed{totals}"


def _kind(site: Site) -> str:
    kinds = [kind for kind in site.kind.split(", ") if kind not in ("other", "reserved")]
    return f" ({', '.join(kinds)})".replace("the failed", "with the failed") if kinds else ""


def _opening(cause: Cause) -> str:
    return cause.moment[0].upper() + cause.moment[1:]


def of_change(cause: Cause, larger: str, smaller: str, failed_in: Link | None) -> str:
    if cause.holders:
        return f"In {larger}, {_holders(cause.holders)} {cause.moment}."
    if cause.segments:
        return f"In {larger}, {cause.moment}, {_segment(cause.segments[0])}."
    site = cause.sites[0]
    verb = "has reserved" if site.kind == "reserved" else "accounts for"
    size = format_size(abs(site.after_bytes - site.before_bytes))
    grew = f"{_function(site)} {verb} {size} more{_kind(site)}"
    if cause.oom:
        return f"{_failure(cause.oom, failed_in)} in {larger}, where {grew} than at the peak of {smaller}."
    return f"{_opening(cause)}, {grew} in {larger} than in {smaller}."


def of_point(cause: Cause, failed_in: Link | None) -> str:
    if cause.oom:
        largest = next((f", {format_size(each.after_bytes)} of it by {_function(each)}" for each in cause.sites), "")
        return f"{_failure(cause.oom, failed_in)}{largest}."
    text = _holders(cause.holders) if cause.holders else _segment(cause.segments[0])
    return f"{_opening(cause)}, {text}."
