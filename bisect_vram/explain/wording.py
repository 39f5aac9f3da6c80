"""The one sentence that sums a cause up. Backticks stand around names from the code."""

from __future__ import annotations

from ..results.cause import Cause, Holder, Link, OutOfMemory, Segment, Site
from ..results.metrics import AT_END
from ..support.sizes import format_size
from .record import Moment

_MOST_NAMED = 3
_WORTH_NAMING = 0.02
#: A cause that is from this share of the change up to about all of it needs no account of the rest.
_NEARLY_ALL = 0.9


def moment(metric: str) -> str:
    if metric == AT_END:
        return "at the script's last line"
    kind, _, mark = metric.partition("@")
    if mark == "step":
        return "at the peak of an optimizer step" if kind == "peak" else "after an optimizer step"
    if mark:
        return f"at the peak before the moment “{mark}”" if kind == "peak" else f"at the moment “{mark}”"
    return {
        "peak": "at the peak",
        "per_step": "from step to step",
        "oom": "when memory ran out",
        "reserved": "when the most was reserved",
        "process": "when the most was reserved",
        "uncollected": "after the script ends, until garbage is collected",
    }.get(kind, "after the script ends")


def _code(text: str) -> str:
    return f"`{text.replace('`', '')}`"


def _where(link: Link | Site) -> str:
    return f" ({link.file}:{link.line})" if link.file and link.line else f" ({link.file})" if link.file else ""


def _function(link: Link | Site, where: bool = True) -> str:
    name, place = link.name if isinstance(link, Link) else link.function, _where(link) if where else ""
    if isinstance(link, Site) and link.layer:
        return f"the layer {_code(name)}{place}"
    if name == "<module>":
        return f"the top level of {link.file}, line {link.line}" if where else f"{link.file}:{link.line}"
    if name.startswith("the "):
        return name + place
    return _code(name) + place


def _series(names: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def _holder(holder: Holder) -> str:
    return holder.name if holder.cycle or holder.outside_python else _code(holder.name)


def leak(cause: Cause, label: str = "") -> str:
    first, total = cause.growing[0], sum(holder.per_step for holder in cause.growing)
    where = _where(first.chain[first.telling]) if first.chain and not first.outside_python else ""
    share = f"{format_size(first.per_step)} of it " if first.per_step < 0.9 * total else ""
    graph = any("autograd graph" in link.name for link in first.chain)
    why = ", whose tensors keep each step's autograd graph" if graph else ""
    if cause.cache_limit:
        why = f", a cache that is full at {format_size(cause.cache_limit)} with items of this size"
    opening = f"In {label}, memory" if label else "Memory"
    return f"{opening} grows by {format_size(total)} each step, {share}held by {_holder(first)}{where}{why}."


def _operator(site: Site, smaller: str) -> str:
    """A sentence on the largest blocks of a site inside torch, if they are known."""
    less, more = (site.before_blocks, site.after_blocks)[:: 1 if site.after_bytes > site.before_bytes else -1]
    if not more:
        return ""
    inner = [_code(name) for name in more[0].operators if name != more[0].function]
    called = f"In {_code(more[0].function)} it" if more[0].function else "It"
    text = f" {called} has {more[0]}" + (f" (from {', '.join(inner)})" if inner else "")
    return text + (f", where {smaller} has {less[0]}." if less else ".")


def _holders(holders: list[Holder]) -> str:
    """The largest item, with the other large ones unless it accounts for nearly all the bytes."""
    sizes = [holder.bytes - holder.other_bytes for holder in holders]
    named = holders[:1]
    if sizes[0] < 0.95 * sum(sizes):
        named = [each for each, size in zip(holders, sizes, strict=True) if size >= _WORTH_NAMING * sum(sizes)]
        named = named[: 1 if holders[0].cycle else _MOST_NAMED] or holders[:1]
    names = list(map(_holder, named))
    if len(named) == 1 and named[0].chain and not named[0].outside_python:
        names[0] += _where(named[0].chain[named[0].telling])
    more = " more" if any(each.other_bytes for each in named) else ""
    held = sum(sizes[: len(named)])
    whole = f" of {format_size(sum(sizes))}" if held < 0.9 * sum(sizes) else ""
    return f"{_series(names)} hold{'s' * (len(named) == 1)} {format_size(held)}{whole}{more}"


def _segment(segment: Segment) -> str:
    which = "a segment of" if segment.count == 1 else f"{segment.count} segments that total"
    made = f" that {_function(segment.created_by)} made" if segment.created_by else ""
    text = f"{format_size(segment.cached)} lies unused in {which} {format_size(segment.size)}{made}"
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
    kinds = [
        kind for kind in site.kind.replace("parameters", "weights").split(", ") if kind not in ("other", "reserved")
    ]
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
    same_place = cause.oom and failed_in and _function(failed_in) == _function(site)
    grew = f"{'the same place' if same_place else _function(site)} {verb} {size} more{_kind(site)}"
    inside = _operator(site, smaller)
    if cause.oom:
        return f"{_failure(cause.oom, failed_in)} in {larger}, where {grew} than in {smaller}.{inside}"
    return f"{_opening(cause)}, {grew} in {larger} than in {smaller}.{inside}"


def balance(sites: list[Site], sign: int, size: int, larger: str) -> list[str]:
    """Where the first site is not about the whole of ``size``: the parts that add up to it."""
    names = [site.kind if site.kind == "the failed request" else _function(site, where=False) for site in sites]
    parts = [(sign * (site.after_bytes - site.before_bytes), name) for site, name in zip(sites, names, strict=True)]
    if _is_about(parts[0][0], size) or size <= 0:
        return []
    layers = [part for part, site in zip(parts[1:], sites[1:], strict=True) if site.layer]
    if len({amount > 0 for amount, _ in layers}) > 1:  # Weights that went from one layer to another are the same.
        parts = [part for part in parts if part not in layers] + [(sum(each[0] for each in layers), "other weights")]
    least = abs(size - parts[0][0]) / 10
    rest = sorted((part for part in parts[1:] if abs(part[0]) > least), key=lambda part: -abs(part[0]))
    named = [parts[0], *[part for part in rest if part[0] > 0][:2], *[part for part in rest if part[0] < 0][:2]]
    terms = [f"{_more_or_less(amount)} in {name}" for amount, name in named]
    if abs(left := size - sum(amount for amount, _ in named)) > _WORTH_NAMING / 10 * size:
        terms.append(f"{_more_or_less(left)} elsewhere")
    return [f"In all, {larger} has {_more_or_less(size)}: {_series(terms)}."]


def unused(segments: list[Segment], size: int, *sides: tuple[str, Moment]) -> list[str]:
    """Where the first segment is not about the whole of ``size``: what each side's reserved memory is made of."""
    if not segments or _is_about(segments[0].cached, size):
        return []
    totals = [
        f"{label} has {format_size(each.reserved - each.allocated)} unused and {format_size(each.allocated)} allocated"
        for label, each in sides
    ]
    return [f"In all, {', where '.join(totals)}."]


def _is_about(part: int, size: int) -> bool:
    return _NEARLY_ALL * size <= part <= (1 + _WORTH_NAMING) * size


def _more_or_less(size: int) -> str:
    return f"{format_size(abs(size))} {'less' if size < 0 else 'more'}"


def holders_that_fell(rose: list[Holder], fell: list[Holder], size: int, smaller: str) -> list[str]:
    """``fell`` hold more on the smaller side. They are named if the others hold more than the whole change."""
    too_much = sum(holder.bytes - holder.other_bytes for holder in rose) > (1 + _WORTH_NAMING) * size
    return [f"Against that, in {smaller}, {_holders(fell)}."] if too_much and fell else []


def of_point(cause: Cause, failed_in: Link | None) -> str:
    if cause.oom:
        largest = next((f", {format_size(each.after_bytes)} of it by {_function(each)}" for each in cause.sites), "")
        return f"{_failure(cause.oom, failed_in)}{largest}."
    if cause.healthy:
        site = cause.sites[0]
        return f"{_opening(cause)}, {_function(site)} accounts for {format_size(site.after_bytes)}{_kind(site)}."
    text = _holders(cause.holders) if cause.holders else _segment(cause.segments[0])
    return f"{_opening(cause)}, {text}."
