"""Finds what keeps each live block alive, by walking Python's references from the tensors back to their roots."""

from __future__ import annotations

import functools
import gc
import sys
from collections import deque
from types import FrameType, ModuleType
from typing import Any, Callable, Container, Iterable, NamedTuple, Sequence

from ..probe.patching import caller
from . import naming, roots
from .graphs import function_of, node_of
from .history import RawBlock
from .roots import Root
from .tensors import Kept, Tensors, attachments

_MOST_CHAINS = 3000
_ROOTS_WITH_RIVALS = 24
_MOST_RIVALS = 8
_MOST_REACHED = 200_000


class Claim(NamedTuple):
    root: Root
    tensor: int
    kept: Kept


class Held(NamedTuple):
    chains: list[dict[str, Any]]  # each with its blocks
    unreached: list[RawBlock]  # to which none of the objects that were walked leads


def held(
    torch: Any,
    blocks: list[RawBlock],
    frames: list[FrameType],
    handled: BaseException | None = None,
    results: Sequence[Any] = (),
    on_graph: Callable[[Any, int], None] | None = None,
    whole_heap: bool = True,
) -> Held:
    """Without ``whole_heap``, only what the script and the running functions can reach is walked.

    ``results`` have been returned by a call, and are in no variable yet. ``on_graph`` is given a node for each stack
    whose blocks only a graph keeps.
    """
    nameless = [Root(id(each), "result", line=caller().f_lineno) for each in results]
    if handled is not None and (trace := handled.__traceback__):
        nameless.insert(0, Root(id(handled), "exception", file=trace.tb_frame.f_code.co_filename, line=trace.tb_lineno))
    if whole_heap:
        objects = {id(each): each for each in gc.get_objects()}
    else:
        spaces = roots.namespaces((), frames)
        objects = reachable([handled, *results, *roots.of_script(spaces, frames)], spaces)
    try:
        return _Walk(torch, objects, blocks, frames).run(nameless, whole_heap, on_graph)
    finally:
        objects.clear()  # Not left to the collector, nor to a traceback: it holds every object there is.


def reachable(starts: list[Any], spaces: Container[int]) -> dict[int, Any]:
    """The nearest objects that these lead to without passing a module. Of classes, only the starts are entered."""
    tensor = sys.modules["torch"].Tensor
    found = {id(each): each for each in starts if gc.is_tracked(each) and not issubclass(type(each), ModuleType)}
    queue = deque(each for each in found.values() if not issubclass(type(each), type))
    while queue and len(found) < _MOST_REACHED:
        value = queue.popleft()
        children = gc.get_referents(value) + (attachments(value) if issubclass(type(value), tensor) else [])
        for child in filter(gc.is_tracked, children):
            if id(child) not in found and id(child) not in spaces and not issubclass(type(child), (type, ModuleType)):
                found[id(child)] = child
                queue.append(child)
    return found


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
        self._nodes_seen: set[int] = set()
        self._with_graphs: dict[Root, list[int]] = {}  # the tensors of each root that have a graph

    def _invert(self) -> dict[int, list[int]]:
        objects, referrers = self._objects, {}  # type: dict[int, Any], dict[int, list[int]]
        for key, each in objects.items():
            for child in map(id, filter(gc.is_tracked, gc.get_referents(each))):
                referrers.setdefault(child, []).append(key)
        for key in self._seeds:
            for child in filter(objects.__contains__, map(id, attachments(objects[key]))):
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

    def run(self, unnamed: list[Root], whole_heap: bool, on_graph: Callable[[Any, int], None] | None) -> Held:
        unnamed = [root for root in unnamed if root.target in self._children]
        handled = [root for root in unnamed if root.form == "exception"]
        self._named = [root for root in self._named if root.target not in [each.target for each in handled]]
        own = [root for root in self._named if root.in_script and not root.argument]
        # Weights go to the variable that is the model, though an optimizer may be fewer references from them.
        models = [root for root in own if issubclass(type(self._objects[root.target]), self._torch.nn.Module)]
        self._claim(models, own, [root for root in self._named if root.in_script and root.argument])
        self._claim(root for root in unnamed if root.form == "result")
        self._claim(root for root in self._named if not root.in_script)
        self._claim(handled)
        nameless = self._nameless() if whole_heap else []
        for form in ("outside", "cycle", "tensor"):
            self._claim(root for root in nameless if root.form == form)
        if on_graph:
            savers = {block.stack: claim.kept.node for block, claim in self._claims.items() if claim.kept.node}
            for stack, node in savers.items():
                on_graph(node, stack)
        return Held(self._chains(), [block for block in self._tensors.blocks if block not in self._claims])

    def _claim(self, *tiers: Iterable[Root]) -> None:
        """Give every block not yet claimed to the nearest root of the first tier that reaches it."""
        reached = [pair for tier in tiers for pair in self._spread(tier)]
        for key, root in reached:
            if node_of(self._objects[key]) is not None:
                self._with_graphs.setdefault(root, []).append(key)
        for find in (self._tensors.own, self._tensors.gradient, self._graph):
            for key, root in reached:
                if len(self._claims) < len(self._tensors.blocks):
                    for kept in find(self._objects[key]):
                        self._claims.setdefault(kept.block, Claim(root, key, kept))

    def _graph(self, tensor: Any) -> Iterable[Kept]:
        return self._tensors.graph([tensor], self._nodes_seen)

    def _spread(self, tier: Iterable[Root]) -> list[tuple[int, Root]]:
        """The tensors that no earlier root has reached, each with the nearest of these."""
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
        return reached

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

    @functools.cached_property
    def _through_graphs(self) -> dict[Root, set[RawBlock]]:
        """All that the graphs of the first few named roots keep, whoever has claimed it."""
        named = [root for root in self._with_graphs if root.name][:_ROOTS_WITH_RIVALS]
        tensors = {root: map(self._objects.__getitem__, self._with_graphs[root]) for root in named}
        return {root: {kept.block for kept in self._tensors.graph(tensors[root], set())} for root in named}

    def _rivals(self, claim: Claim) -> list[Root]:
        """The other named roots that reach a tensor, or its block through a graph."""
        above, queue = {claim.tensor}, [claim.tensor]
        while queue:
            for parent in self._referrers.get(queue.pop(), ()):
                if parent in self._children and parent not in above:
                    above.add(parent)
                    queue.append(parent)
        by_graph = [root for root, blocks in self._through_graphs.items() if claim.kept.block in blocks]
        rivals = [root for root in self._named if (root.target in above or root in by_graph) and root != claim.root]
        return sorted(rivals, key=lambda root: not root.in_script)[:_MOST_RIVALS]

    def _chains(self) -> list[dict[str, Any]]:
        namer = naming.Namer(self._torch, self._objects)
        chains: dict[tuple[str, ...], dict[str, Any]] = {}
        compared: set[Root] = set()
        unbounded: set[tuple[str, ...]] = set()
        for block, claim in sorted(self._claims.items(), key=lambda item: -item[0].size):
            path = self._path(claim.tensor)
            _, through, node, attribute = claim.kept
            links = namer.chain(claim.root, path, through)
            if function_of(node):
                links.append(namer.saver(node, attribute))
            if len(chains) >= _MOST_CHAINS:
                links = links[:1]
            key = (claim.root.form, *(link["name"] for link in links))
            if key not in chains:
                chains[key] = {
                    "root": namer.root(claim.root),
                    "links": links,
                    "loop": namer.loop(claim.root),
                    "tensor": self._tensors.describe(self._objects[claim.tensor]) if not through else "",
                    "graph": False,
                    "stack": block.stack,
                    "bytes": 0,
                    "blocks": [],
                    "caches": {},
                }
                if claim.root not in compared and len(compared) < _ROOTS_WITH_RIVALS:
                    compared.add(claim.root)
                    chains[key]["also"] = [namer.root(rival) for rival in self._rivals(claim)]
            if cache := _bounded_cache(map(self._objects.__getitem__, path), through):
                chains[key]["caches"][cache[0]] = cache[1:]
            else:
                unbounded.add(key)
            chains[key]["graph"] |= node is not None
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
