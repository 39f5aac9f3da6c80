"""Reserved memory that is not allocated: which segments it is in, and what keeps them from being returned."""

from __future__ import annotations

from collections import defaultdict

from ..results.cause import Segment
from . import sites
from .record import BlockGroup, Moment, Segments
from .side import Side
from .suspects import Suspects

_MOST_SEGMENTS = 10
_MOST_PINS = 4
_NOTICEABLE = 0.005


def _by_maker(side: Side, moment: Moment) -> dict[tuple[str, bool], list[Segments]]:
    """By the name of the function that made them, without its file, and by whether they are pinned."""
    groups = defaultdict(list)
    for segments in moment.segments:
        frames = sites.telling_frames(side, segments.stack)
        groups[side.place(frames[0]).function if frames else "", bool(segments.pins)].append(segments)
    return groups


def compare(side: Side, moment: Moment, other: tuple[Side, Moment] | None, suspects: Suspects) -> list[Segment]:
    """The segments of ``moment`` that have more cached in them than their like in the other run."""
    groups, others = _by_maker(side, moment), _by_maker(*other) if other else {}
    growth = {
        key: sum(each.cached for each in group) - sum(each.cached for each in others.get(key, []))
        for key, group in groups.items()
    }
    total = sum(size for size in growth.values() if size > 0)
    found = []
    for key in sorted(groups, key=lambda key: -growth[key])[:_MOST_SEGMENTS]:
        if growth[key] <= total * _NOTICEABLE:
            break
        group = groups[key]
        stack = max(group, key=lambda each: each.cached).stack
        pins = [pin for each in group for pin in each.pins]
        suspects.add_stack(side, stack, growth[key] / total / 2)
        for pin in sorted(pins, key=lambda pin: -pin.bytes)[:_MOST_PINS]:
            suspects.add_stack(side, pin.stack, growth[key] / total / 8)
        found.append(
            Segment(
                size=sum(each.size for each in group),
                cached=sum(each.cached for each in group),
                count=sum(each.count for each in group),
                created_by=next(map(side.link, sites.telling_frames(side, stack)), None),
                pinned_by=sites.of_one(side, pins)[:_MOST_PINS],
            )
        )
    return found


def as_groups(moment: Moment) -> list[BlockGroup]:
    """Reserved bytes by the stack that made the allocator ask for them."""
    return [BlockGroup(segments.stack, "reserved", segments.size) for segments in moment.segments]
