"""Reads autograd graphs: their nodes, and the tensors that each keeps for the backward pass."""

from __future__ import annotations

import sys
from typing import Any, Iterable, Iterator

_MOST_NODES = 500_000


class _WouldRunPython(Exception):
    pass


def _refuse_python(frame: Any, event: str, argument: Any) -> None:
    if event == "call":
        raise _WouldRunPython


def node_of(tensor: Any) -> Any:
    try:
        return getattr(tensor, "grad_fn", None)
    except RuntimeError:  # A view whose base was changed in place.
        return None


def function_of(node: Any) -> Any:
    """The ``torch.autograd.Function`` of which this object is the ``ctx``. None for torch's own nodes."""
    return vars(type(node)).get("_forward_cls")


class Graphs:
    def __init__(self) -> None:
        self._nodes: dict[int, Any] = {}  # Held, because a node's Python object lives only while it is referred to.
        self._saved_names: dict[type, list[str]] = {}

    def nodes(self, tensors: Iterable[Any], seen: set[int]) -> Iterator[Any]:
        """The nodes behind these tensors that are not yet among ``seen``."""
        waiting = list(map(node_of, tensors))
        while waiting and len(seen) < _MOST_NODES:
            node = waiting.pop()
            if node is not None and id(node) not in seen:
                seen.add(id(node))
                self._nodes[id(node)] = node
                waiting += [following for following, _ in node.next_functions]
                yield node

    def saved(self, node: Any) -> list[tuple[str, Any]]:
        """What a node keeps, each with the attribute that has it. Not all of them are tensors."""
        if type(node) not in self._saved_names:
            names = [name for name in dir(type(node)) if name.startswith("_raw_saved_")]
            if getattr(function_of(node), "clear_saved_tensors_on_access", False):
                names = []
            self._saved_names[type(node)] = [name[5:] if name == "_raw_saved_tensors" else name[4:] for name in names]
        found: list[tuple[str, Any]] = []
        for name in self._saved_names[type(node)]:
            # Reading a saved tensor calls its unpack hook, which under checkpointing would run the model again.
            profiler = sys.getprofile()
            sys.setprofile(_refuse_python)
            try:
                found.append((name, getattr(node, name, None)))
            except (_WouldRunPython, RuntimeError):  # The second: backward has released it.
                pass
            finally:
                sys.setprofile(profiler)
        found += getattr(node, "__dict__", {}).items()
        return [(name, item) for name, value in found for item in (value if type(value) in (tuple, list) else [value])]
