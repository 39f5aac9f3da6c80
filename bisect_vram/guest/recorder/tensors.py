"""From a tensor to the blocks that it keeps alive, including the ways that only C++ knows."""

from __future__ import annotations

import sys
from bisect import bisect_right
from typing import Any, Iterator

from .history import RawBlock

_MOST_NODES = 500_000
GRAPH = ".grad_fn (its autograd graph)"


class _WouldRunPython(Exception):
    pass


def _refuse_python(frame: Any, event: str, argument: Any) -> None:
    if event == "call":
        raise _WouldRunPython


class Tensors:
    def __init__(self, torch: Any, blocks: list[RawBlock]) -> None:
        self._torch = torch
        self._types = (torch.Tensor, torch.UntypedStorage)
        self.blocks = sorted(blocks, key=lambda block: block.address)
        self._starts = [block.address for block in self.blocks]
        self._nodes: dict[int, Any] = {}  # Held, because a node's Python object lives only while it is referred to.
        self._saved_names: dict[type, list[str]] = {}

    def may_hold(self, value: Any) -> bool:
        # Not isinstance, which asks proxies and lazy modules for their ``__class__``.
        return issubclass(type(value), self._types)

    def attachments(self, tensor: Any) -> list[Any]:
        attributes = getattr(tensor, "__dict__", {})
        return [attributes, getattr(tensor, "_backward_hooks", None)]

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

    def own(self, tensor: Any) -> Iterator[tuple[RawBlock, str]]:
        return ((block, "") for block in self._blocks_of(tensor))

    def gradient(self, tensor: Any) -> Iterator[tuple[RawBlock, str]]:
        if issubclass(type(tensor), self._torch.Tensor) and (tensor.is_leaf or tensor.retains_grad):
            yield from ((block, ".grad") for block in self._blocks_of(tensor.grad))

    def graph(self, tensor: Any) -> Iterator[tuple[RawBlock, str]]:
        """What the tensor's autograd graph has saved, and the leaves at its ends. Each node is visited once."""
        try:
            waiting = [getattr(tensor, "grad_fn", None)]
        except RuntimeError:  # A view whose base was changed in place.
            return
        while waiting and len(self._nodes) < _MOST_NODES:
            node = waiting.pop()
            if node is None or id(node) in self._nodes:
                continue
            self._nodes[id(node)] = node
            waiting += [following for following, _ in node.next_functions]
            for saved in self._saved(node):
                yield from ((block, GRAPH) for block in self._blocks_of(saved))
            leaf = getattr(node, "variable", None)
            for find in (self.own, self.gradient):
                yield from ((block, GRAPH) for block, _ in find(leaf))

    def _saved(self, node: Any) -> list[Any]:
        if type(node) not in self._saved_names:
            names = [name for name in dir(type(node)) if name.startswith("_raw_saved_")]
            self._saved_names[type(node)] = [name[5:] if name == "_raw_saved_tensors" else name[4:] for name in names]
        values = list(getattr(node, "__dict__", {}).values())
        for name in self._saved_names[type(node)]:
            # Reading a saved tensor calls its unpack hook, which under checkpointing would run the model again.
            profiler = sys.getprofile()
            sys.setprofile(_refuse_python)
            try:
                values.append(getattr(node, name, None))
            except (_WouldRunPython, RuntimeError):  # The second: backward has released it.
                pass
            finally:
                sys.setprofile(profiler)
        return [item for value in values for item in (value if type(value) in (tuple, list) else [value])]
