"""Who holds more at each step than at the one before."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from itertools import pairwise
from operator import attrgetter

from ..guest.protocol import STEP_MOMENT
from ..results.cause import Holder
from . import holders
from .record import Chain, Moment
from .side import Side
from .suspects import Suspects

_NEARLY_ALL = 0.9


def growing(side: Side, suspects: Suspects, other: Side | None = None) -> list[Holder]:
    """The fastest first. One that grows as fast in ``other`` is no difference between the two, and is left out."""
    steps = side.record.steps
    if len(steps) < 2:
        return []
    moments = [side.record.moments[STEP_MOMENT.format(step)] for step in steps]
    # What holds the latest batch may gain bytes, when batches get longer, but only a leak gains blocks too.
    more_bytes, more_blocks = (_always_gaining(moments, size) for size in (attrgetter("bytes"), attrgetter("blocks")))
    found = holders.compare(side, moments[-1], moments[-2], Suspects.nobody(), only=more_blocks)
    gained = sum(holder.bytes - holder.other_bytes for holder in found) // (steps[-1] - steps[-2])
    leaking = more_blocks if 2 * gained >= side.per_step else more_blocks | more_bytes
    found = holders.compare(side, moments[-1], moments[-2], suspects, only=leaking or None)
    for holder in found:
        holder.per_step = (holder.bytes - holder.other_bytes) // (steps[-1] - steps[-2])
        holder.step, holder.other_bytes = steps[-1], 0
    theirs = Counter({each.name: each.per_step for each in growing(other, Suspects.nobody())} if other else {})
    return [holder for holder in found if holder.per_step > theirs[holder.name]]


def of_rounds(side: Side, grown: list[Chain], earlier: list[Chain], per_round: int, rounds: int) -> Holder:
    """``earlier`` are all the chains of their root at an earlier round."""
    holder = holders.of_chains(side, grown, earlier)
    holder.per_step, holder.step, holder.other_bytes = per_round, rounds, 0
    return holder


def cache_limit(side: Side) -> int:
    """If all the growth is that of caches with a limit: what they hold when full, with items of the size seen."""
    steps = side.record.steps[-2:]
    if len(steps) < 2:
        return 0
    earlier, later = (side.record.moments[STEP_MOMENT.format(step)].chains for step in steps)
    before = {holders.route_of(chain): chain for chain in earlier}
    gained = limit = 0
    for chain in later:
        old = before.get(holders.route_of(chain))
        # Where the limit itself rises, it is the number of caches that grows.
        if old and old.most_items == chain.most_items and old.items < chain.items:
            gained += chain.bytes - old.bytes
            limit += chain.bytes * chain.most_items // chain.items
        elif chain.blocks > (old.blocks if old else 0):
            return 0
    return limit if gained >= _NEARLY_ALL * side.per_step * (steps[1] - steps[0]) else 0


def _always_gaining(moments: list[Moment], size: Callable[[Chain], int]) -> set[holders.RootKey]:
    totals = [
        Counter({key: sum(map(size, chains)) for key, chains in holders.by_root(each).items()}) for each in moments
    ]
    return {key for key in totals[-1] if all(later[key] > earlier[key] for earlier, later in pairwise(totals))}
