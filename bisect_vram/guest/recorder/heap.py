"""Finds what keeps each live block alive, by walking Python's references from the tensors back to their roots."""

from __future__ import annotations

import gc
import sys
from collections import deque
from types import FrameType
from typing import Any, Iterable, NamedTuple

from . import naming, roots
from .history import RawBlock
from .roots import Root
from .tensors import Tensors

_MOST_CHAINS = 3000
_ROOTS_WITH_RIVALS = 24
_MOST_RIVALS = 8


class Claim(NamedTuple):
    root: Root
    tensor: int
    through: str = ""  # the way from the tensor to the block, when the block is not its own


def held(torch: Any, blocks: list[RawBlock], frames: list[FrameType]) -> tuple[list[dict[str, Any]], list[RawBlock]]:
    """The chains, each with its blocks, and the blocks that no Python object leads to."""
    objects = {id(each): each for each in gc.get_objects()}
    try:
        return _Walk(torch, objects, blocks, frames).run()
    finally:
        objects.clear()  # Not left to the collector, nor to a traceback: it holds every object there is.


class _Walk:
    """Objects go by their ids, and only ``_objects`` refers to them, so that reference counts can be read."""

    def __init__(self, torch: Any, objects: dict[int, Any], blocks: list[RawBlock], frames: list[FrameType]) -> None:
        self._objects = objects
        self._torch = torch
        self._tensors = Tensors(torch, blocks)
        self._seeds = [key for key, each in self._objects.items() if self._tensors.may_hold(each)]
        self._spaces = roots.namespaces(self._objects.values(), frames)
        self._referrers = self._invert()
        self._children = self._leading_to_tensors()
        self._named = roots.named(self._spaces, frames, self._children, self._objects)
        self._parents: dict[int, int | None] = {}
        self._claims: dict[RawBlock, Claim] = {}

    def _invert(self) -> dict[int, list[int]]:
        objects, referrers = self._objects, {}  # type: dict[int, Any], dict[int, list[int]]
        for key, each in objects.items():
            for child in map(id, filter(gc.is_tracked, gc.get_referents(each))):
                referrers.setdefault(child, []).append(key)
        # A tensor that C++ also holds hides its attributes from the collector.
        for key in self._seeds:
            for child in filter(objects.__contains__, map(id, self._tensors.attachments(objects[key]))):
                if key not in referrers.setdefault(child, []):
                    referrers[child].append(key)
        return referrers

    def _leading_to_tensors(self) -> dict[int, list[int]]:
        """The objects from which a tensor can be reached without passing a module or a class."""
        children: dict[int, list[int]] = {key: [] for key in self._seeds}
        queue = deque(self._seeds)
        while queue:
            key = queue.popleft()
            for parent in self._referrers.get(key, ()):
                if parent in self._spaces:
                    continue
                if parent not in children:
                    children[parent] = []
                    queue.append(parent)
                children[parent].append(key)
        return children

    def run(self) -> tuple[list[dict[str, Any]], list[RawBlock]]:
        self._claim(root for root in self._named if root.in_script)
        self._claim(root for root in self._named if not root.in_script)
        nameless = self._nameless()
        for form in ("outside", "cycle", "tensor"):
            self._claim(root for root in nameless if root.form == form)
        return self._chains(), [block for block in self._tensors.blocks if block not in self._claims]

    def _claim(self, tier: Iterable[Root]) -> None:
        """Give every block not yet claimed to the nearest of these roots."""
        queue: deque[tuple[int, Root]] = deque()
        for root in tier:
            if root.target not in self._parents:
                self._parents[root.target] = None
                queue.append((root.target, root))
        reached = []
        while queue:
            key, root = queue.popleft()
            if self._tensors.may_hold(self._objects[key]):
                reached.append((key, root))
            for child in self._children[key]:
                if child not in self._parents:
                    self._parents[child] = key
                    queue.append((child, root))
        for find in (self._tensors.own, self._tensors.gradient, self._tensors.graph):
            for key, root in reached:
                if len(self._claims) < len(self._tensors.blocks):
                    for block, through in find(self._objects[key]):
                        self._claims.setdefault(block, Claim(root, key, through))

    def _nameless(self) -> list[Root]:
        """Roots for what no name reaches: objects that C code holds, and cycles that nothing holds."""
        graph = {
            key: [child for child in children if child not in self._parents]
            for key, children in self._children.items()
            if key not in self._parents
        }
        found = []
        for group in roots.sources(graph):
            outside = [key for key in group if self._held_from_c(key)]
            if outside or (len(group) == 1 and group[0] not in graph[group[0]]):
                target = (outside or group)[0]
                found.append(Root(target, "tensor" if self._tensors.may_hold(self._objects[target]) else "outside"))
            else:
                anchor = max(group, key=lambda key: (naming.interest(self._objects[key]), len(self._referrers[key])))
                found.append(Root(anchor, "cycle", loop=roots.loop(graph, anchor)))
        return found

    def _held_from_c(self, key: int) -> bool:
        if self._tensors.may_hold(self._objects[key]):
            return False  # The C++ half of a tensor holds its Python half, and goes with whatever holds the tensor.
        referrers = self._referrers.get(key, [])
        if any(self._tensors.may_hold(self._objects[parent]) for parent in referrers):
            return False
        return sys.getrefcount(self._objects[key]) > len(referrers) + 2  # ``_objects``, and the argument

    def _path(self, key: int) -> list[int]:
        path = [key]
        while (parent := self._parents[path[-1]]) is not None:
            path.append(parent)
        return path[::-1]

    def _rivals(self, claim: Claim) -> list[Root]:
        """The other named roots that reach a tensor."""
        above, queue = {claim.tensor}, [claim.tensor]
        while queue:
            for parent in self._referrers.get(queue.pop(), ()):
                if parent in self._children and parent not in above:
                    above.add(parent)
                    queue.append(parent)
        rivals = [root for root in self._named if root.target in above and root != claim.root]
        return sorted(rivals, key=lambda root: not root.in_script)[:_MOST_RIVALS]

    def _chains(self) -> list[dict[str, Any]]:
        namer = naming.Namer(self._torch, self._objects)
        chains: dict[tuple[str, ...], dict[str, Any]] = {}
        compared: set[Root] = set()
        unbounded: set[tuple[str, ...]] = set()
        for block, claim in sorted(self._claims.items(), key=lambda item: -item[0].size):
            path = self._path(claim.tensor)
            links = namer.chain(claim.root, path, claim.through)
            if len(chains) >= _MOST_CHAINS:
                links = links[:1]
            key = (claim.root.form, *(link["name"] for link in links))
            if key not in chains:
                chains[key] = {
                    "root": namer.root(claim.root),
                    "links": links,
                    "loop": namer.loop(claim.root),
                    "tensor": self._tensors.describe(self._objects[claim.tensor]) if not claim.through else "",
                    "stack": block.stack,
                    "bytes": 0,
                    "blocks": [],
                    "caches": {},
                }
                if claim.root not in compared and len(compared) < _ROOTS_WITH_RIVALS:
                    compared.add(claim.root)
                    chains[key]["also"] = [namer.root(rival) for rival in self._rivals(claim)]
            if cache := _bounded_cache(map(self._objects.__getitem__, path), claim.through):
                chains[key]["caches"][cache[0]] = cache[1:]
            else:
                unbounded.add(key)
            chains[key]["bytes"] += block.bytes
            chains[key]["blocks"].append(block)
        for key, chain in chains.items():
            caches = chain.pop("caches").values()
            if key not in unbounded:
                chain["items"], chain["most_items"] = map(sum, zip(*caches))
        return list(chains.values())


def _bounded_cache(path: Iterable[Any], through: str) -> tuple[int, int, int] | None:
    """The first container on the way to a tensor that has a limit: its id, its length and that limit."""
    if "graph" in through:  # One tensor's graph may reach back through every earlier step.
        return None
    for value in path:
        if issubclass(type(value), deque) and value.maxlen:
            return id(value), len(value), value.maxlen
        if type(value) is naming.LRU_CACHE and (info := value.cache_info()).maxsize:
            return id(value), info.currsize, info.maxsize
    return None
