"""Chains of references, grouped by their root and set against those of the other run."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence

from ..results.cause import Holder, Link
from . import sites
from .outline import MODULE
from .record import BlockGroup, Chain, Moment, RecordedLink
from .side import Side
from .suspects import Suspects

_MOST_HOLDERS = 12
_NOTICEABLE = 0.005
#: A link stands for a holder while this much of the holder's gain lies behind it.
_NEARLY_ALL = 0.9
_RUNNING = "the forward pass that is running"

RootKey = tuple[str, str]  # its form and its name
_Route = tuple[str, ...]


def by_root(moment: Moment) -> dict[RootKey, list[Chain]]:
    roots = defaultdict(list)
    for chain in moment.chains:
        roots[chain.root.form, _RUNNING if _is_torchs(chain.root) else chain.root.name].append(chain)
    # Blocks that no Python object refers to have no holder to name, so they are taken together.
    for group in moment.unreached:
        if group.kind != "workspace":
            roots["tensor", "Tensor"].append(_stray(group))
    return roots


def _is_torchs(root: RecordedLink) -> bool:
    """A variable of one of torch's own layers, whose name would tell the reader nothing."""
    return root.form == "variable" and "/torch/nn/" in (root.file or "")


def _stray(group: BlockGroup) -> Chain:
    return Chain(RecordedLink("Tensor", form="tensor"), [], group.bytes, 1, group.stack or group.near, "memory")


def _bytes(chains: Sequence[Chain]) -> int:
    return sum(chain.bytes for chain in chains)


def route_of(chain: Chain) -> _Route:
    return tuple(link.name for link in chain.links)


def _by_route(chains: Sequence[Chain]) -> Counter[_Route]:
    totals: Counter[_Route] = Counter()
    for chain in chains:
        totals[route_of(chain)] += chain.bytes
    return totals


def _follow_renames(roots: dict[RootKey, list[Chain]], others: dict[RootKey, list[Chain]]) -> None:
    """A new chain with exactly the blocks of one that is gone holds the same tensors by another way."""
    mine, theirs = ({(key, route_of(chain)) for key in each for chain in each[key]} for each in (roots, others))
    gone = defaultdict(list)
    for key, chains in others.items():
        for chain in chains:
            if (key, route_of(chain)) not in mine:
                gone[chain.bytes, chain.blocks].append((key, chain))
    for key, chains in roots.items():
        for chain in chains:
            if (key, route_of(chain)) not in theirs and (twins := gone[chain.bytes, chain.blocks]):
                old_key, twin = twins.pop()
                others[old_key].remove(twin)
                others[key].append(chain)


def compare(
    side: Side, larger: Moment, smaller: Moment, suspects: Suspects, only: Collection[RootKey] | None = None
) -> list[Holder]:
    """The roots that hold more in ``larger``, which is a moment of ``side``."""
    roots, others = by_root(larger), by_root(smaller)
    _follow_renames(roots, others)
    growth = {key: _bytes(chains) - _bytes(others[key]) for key, chains in roots.items() if only is None or key in only}
    total = sum(size for size in growth.values() if size > 0)
    ranked = sorted((key for key in growth if growth[key] > total * _NOTICEABLE), key=lambda key: -growth[key])
    return [_holder(side, roots[key], others[key], growth[key] / total, suspects) for key in ranked[:_MOST_HOLDERS]]


def of_chains(side: Side, chains: list[Chain], others: Sequence[Chain] = ()) -> Holder:
    """For chains of one root. It is named by what sets them apart from ``others``."""
    return _holder(side, chains, list(others), 1, Suspects.nobody())


def _telling_depth(chain: Chain, mine: Counter[_Route], theirs: Counter[_Route]) -> int | None:
    """The first link of a chain behind which nothing is the same on both sides; ``None`` if the root is that.

    A trainer holds its model on both sides, so it is the trainer's list of metrics that names the difference.
    """
    gains = mine - theirs
    same = [route for route in theirs if route not in gains]
    nameless = chain.root.form == "variable" and chain.root.attribute == "self" and theirs
    if not (same or nameless) or chain.root.form not in ("variable", "global", "class"):
        return None
    route, found = route_of(chain), None
    for depth, link in enumerate(chain.links):
        start = route[: depth + 1]
        gained = sum(size for each, size in gains.items() if each[: depth + 1] == start)
        if gained < _NEARLY_ALL * gains.total() or link.name.startswith("Tensor."):
            break
        found = depth
        if not any(each[: depth + 1] == start for each in same) and not (nameless and depth == 0):
            break
    return found


def _holder(side: Side, chains: list[Chain], others: list[Chain], share: float, suspects: Suspects) -> Holder:
    mine, theirs = _by_route(chains), _by_route(others)
    chain = max(chains, key=lambda chain: chain.bytes - theirs[route_of(chain)])
    root, route, name = chain.root, chain.links, _name(chain, chains)
    also = next((each.also for each in chains if each.also), [])
    telling = next((step for step in route[:3] if step.cache), None)
    if not telling and (depth := _telling_depth(chain, mine, theirs)) is not None:
        telling, start = route[depth], route_of(chain)[: depth + 1]
        name = re.sub(r"(\[\*\])+( in \S+)?$", r"\2", telling.name)
        chains, others = (
            [each for each in group if route_of(each)[: depth + 1] == start] for group in (chains, others)
        )
    if len(route) > 1 and route[1].cache and route[1].name.endswith(route[0].name.rpartition(".")[2]):
        route = route[1:]  # The cache is named after the function, which is the root.
    place = route.index(telling) if telling and not chain.loop else 0
    steps = [*chain.loop, *route]

    for depth, step in enumerate(steps):
        suspects.add_step(
            side, step, share * (1 if step.cache or depth < len(chain.loop) else 0.6 ** abs(depth - place))
        )
    for step in also:
        suspects.add_step(side, step, share / 2)
    suspects.add_stack(side, chain.stack, share * (1 if root.form == "tensor" else 0.1))

    links = [side.locate(step) for step in chain.loop]
    if links:
        links.append(Link(name=f"back to the same {root.name}"))
    links += [side.locate(step) for step in route]
    allocation = [side.link(frame) for frame in sites.telling_frames(side, chain.stack)[:1]]
    for link in allocation:
        where = f"on line {link.line}" if link.name == MODULE else f"in {link.name}"
        links.append(Link(name=f"{chain.tensor or 'memory'}, allocated {where}", file=link.file, line=link.line))
    if not allocation and chain.tensor:
        links.append(Link(name=chain.tensor))
    return Holder(
        name=name,
        bytes=_bytes(chains),
        other_bytes=_bytes(others),
        tensors=sum(each.blocks for each in chains),
        chain=links,
        cycle=root.form == "cycle",
        outside_python=root.form in ("outside", "tensor"),
        also=[side.locate(step) for step in also],
        telling=place,
    )


def _name(chain: Chain, chains: list[Chain]) -> str:
    root = chain.root
    if root.form == "tensor":
        return "code outside Python"
    if root.form == "outside":
        return f"code outside Python, through {route_of(chain)[0] if chain.links else root.name}"
    if root.form == "cycle":
        return "the cycle " + " → ".join([*(step.name for step in chain.loop[:4]), root.name])
    if cache := next((step for step in chain.links[:3] if step.cache), None):
        return cache.name
    if _is_torchs(root):
        return _RUNNING
    if root.form in ("exception", "result"):
        return root.name
    # The first link may go further than the root's own name, into a dictionary; say so if all of it is in there.
    alike = [each for each in chains if each.links[0].name == chain.links[0].name]
    if chain.links[0].key and root.form == "class" and _bytes(alike) >= 0.9 * _bytes(chains):
        return chain.links[0].name
    return root.name
