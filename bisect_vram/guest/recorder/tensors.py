"""From a tensor to the blocks that it keeps alive, including the ways that only C++ knows."""

from __future__ import annotations

from bisect import bisect_right
from typing import Any, Iterable, Iterator, NamedTuple

from .graphs import Graphs, function_of, node_of
from .history import RawBlock

GRAPH = ".grad_fn (its autograd graph)"


class Kept(NamedTuple):
    block: RawBlock
    through: str = ""  # the way from the tensor to the block, when the block is not its own
    node: Any = None  # of its graph, which saved the block
    attribute: str = ""  # of that node


def storage_of(torch: Any, value: Any) -> Any:
    """None for anything but a tensor with memory of its own on a card."""
    if not issubclass(type(value), torch.Tensor) or not value.is_cuda:
        return None
    try:
        storage = value.untyped_storage()
        return storage if storage.data_ptr() else None
    except (RuntimeError, NotImplementedError):  # Sparse tensors and wrapper subclasses.
        return None


def attachments(tensor: Any) -> list[Any]:
    """The Python objects that a tensor holds, and that it hides from the collector if C++ holds the tensor too."""
    node = node_of(tensor)
    return [getattr(tensor, "__dict__", {}), getattr(tensor, "_backward_hooks", None), function_of(node) and node]


class Tensors:
    def __init__(self, torch: Any, blocks: list[RawBlock]) -> None:
        self._torch = torch
        self._types = (torch.Tensor, torch.UntypedStorage)
        self.blocks = sorted(blocks, key=lambda block: block.address)
        self._starts = [block.address for block in self.blocks]
        self._graphs = Graphs()
        self._of_nodes: dict[int, list[Kept]] = {}

    def may_hold(self, value: Any) -> bool:
        # Not isinstance, which asks proxies and lazy modules for their ``__class__``.
        return issubclass(type(value), self._types)

    def describe(self, tensor: Any) -> str:
        if not issubclass(type(tensor), self._torch.Tensor) or tensor.is_nested:
            return type(tensor).__name__
        return f"{type(tensor).__name__} {str(tensor.dtype).rpartition('.')[2]} {list(tensor.shape)}"

    def _blocks_of(self, value: Any) -> Iterator[RawBlock]:
        try:
            if not self.may_hold(value) or value.device.type != "cuda":
                return
            if not issubclass(type(value), self._torch.Tensor):
                addresses = [value.data_ptr()]
            elif value.is_sparse:
                addresses = [value._values().data_ptr(), value._indices().data_ptr()]
            else:
                addresses = [value.untyped_storage().data_ptr()]
        except (RuntimeError, NotImplementedError):  # A wrapper subclass: its parts are among its attributes.
            return
        for address in addresses:
            place = bisect_right(self._starts, address) - 1
            if place >= 0 and address < self._starts[place] + self.blocks[place].size:
                yield self.blocks[place]

    def own(self, tensor: Any) -> Iterator[Kept]:
        return map(Kept, self._blocks_of(tensor))

    def gradient(self, tensor: Any) -> Iterator[Kept]:
        if issubclass(type(tensor), self._torch.Tensor) and (tensor.is_leaf or tensor.retains_grad):
            yield from (Kept(block, ".grad") for block in self._blocks_of(tensor.grad))

    def graph(self, tensors: Iterable[Any], seen: set[int]) -> Iterator[Kept]:
        """What the tensors' autograd graphs have saved, and the leaves at their ends, but for the nodes in ``seen``."""
        for node in self._graphs.nodes(tensors, seen):
            if id(node) not in self._of_nodes:
                saved, leaf = self._graphs.saved(node), getattr(node, "variable", None)
                self._of_nodes[id(node)] = [
                    *(Kept(block, GRAPH, node, name) for name, value in saved for block in self._blocks_of(value)),
                    *(Kept(kept.block, GRAPH) for kept in (*self.own(leaf), *self.gradient(leaf))),
                ]
            yield from self._of_nodes[id(node)]
