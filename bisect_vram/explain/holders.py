"""Chains of references, grouped by their root and set against those of the other run."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence

from ..results.cause import Holder, Link
from . import sites
from .record import BlockGroup, Chain, Moment, RecordedLink
from .side import Side
from .suspects import Suspects

_MOST_HOLDERS = 12
_NOTICEABLE = 0.005

_Roots = dict[tuple[str, str], list[Chain]]


def _by_root(moment: Moment) -> _Roots:
    roots: _Roots = defaultdict(list)
    for chain in moment.chains:
        roots[chain.root.form, chain.root.name].append(chain)
    # Blocks that no Python object refers to have no holder to name, so they are grouped by their kind.
    for group in moment.unreached:
        if group.kind != "workspace":
            roots["tensor", "Tensor"].append(_stray(group))
    return roots


def _stray(group: BlockGroup) -> Chain:
    return Chain(RecordedLink("Tensor", form="tensor"), [], group.bytes, 1, group.stack or group.near, "memory")


def _bytes(chains: Sequence[Chain]) -> int:
    return sum(chain.bytes for chain in chains)


def _route(chain: Chain) -> tuple[str, ...]:
    return tuple(link.name for link in chain.links)


def compare(side: Side, larger: Moment, smaller: Moment, suspects: Suspects) -> list[Holder]:
    """The roots that hold more in ``larger``, which is a moment of ``side``."""
    roots, others = _by_root(larger), _by_root(smaller)
    # A new root with exactly the bytes of one that is gone is taken to be the same root, renamed.
    vanished = {(_bytes(chains), len(chains)): chains for key, chains in others.items() if key not in roots}
    for key, chains in roots.items():
        if key not in others:
            others[key] = vanished.pop((_bytes(chains), len(chains)), [])
    growth = {key: _bytes(chains) - _bytes(others[key]) for key, chains in roots.items()}
    total = sum(size for size in growth.values() if size > 0)
    ranked = sorted((key for key in roots if growth[key] > total * _NOTICEABLE), key=lambda key: -growth[key])
    return [_holder(side, roots[key], others[key], growth[key] / total, suspects) for key in ranked[:_MOST_HOLDERS]]


def _holder(side: Side, chains: list[Chain], others: list[Chain], share: float, suspects: Suspects) -> Holder:
    known: Counter[tuple[str, ...]] = Counter()
    for chain in others:
        known[_route(chain)] += chain.bytes
    chain = max(chains, key=lambda chain: chain.bytes - known[_route(chain)])
    root, route = chain.root, chain.links
    if len(route) > 1 and route[1].cache and route[1].name.endswith(route[0].name.rpartition(".")[2]):
        route = route[1:]  # The cache is named after the function, which is the root.
    steps = [*chain.loop, *route]
    also = next((each.also for each in chains if each.also), [])

    for depth, step in enumerate(steps):
        suspects.add_step(side, step, share * (1 if step.cache or depth < len(chain.loop) else 0.6**depth))
    for step in also:
        suspects.add_step(side, step, share / 2)
    suspects.add_stack(side, chain.stack, share * (1 if root.form == "tensor" else 0.1))

    links = [side.locate(step) for step in chain.loop]
    if links:
        links.append(Link(name=f"back to the same {root.name}"))
    links += [side.locate(step) for step in route]
    allocation = [side.link(frame) for frame in sites.telling_frames(side, chain.stack)[:1]]
    for link in allocation:
        links.append(Link(name=f"{chain.tensor or 'memory'}, allocated in {link.name}", file=link.file, line=link.line))
    if not allocation and chain.tensor:
        links.append(Link(name=chain.tensor))
    return Holder(
        name=_name(chain, chains),
        bytes=_bytes(chains),
        other_bytes=_bytes(others),
        tensors=sum(each.blocks for each in chains),
        chain=links,
        cycle=root.form == "cycle",
        outside_python=root.form in ("outside", "tensor"),
        also=[side.locate(step) for step in also],
    )


def _name(chain: Chain, chains: list[Chain]) -> str:
    root = chain.root
    if root.form == "tensor":
        return "code outside Python"
    if root.form == "outside":
        return f"code outside Python, through {_route(chain)[0] if chain.links else root.name}"
    if root.form == "cycle":
        return "the cycle " + " → ".join([*(step.name for step in chain.loop[:4]), root.name])
    if cache := next((step for step in chain.links[:3] if step.cache), None):
        return cache.name
    # The first link may go further than the root's own name, into a dictionary; say so if all of it is in there.
    alike = [each for each in chains if each.links[0].name == chain.links[0].name]
    if chain.links[0].key and root.form == "class" and _bytes(alike) >= 0.9 * _bytes(chains):
        return chain.links[0].name
    return root.name
