"""Which autograd functions keep how much for the backward pass, taken as the largest such pass begins."""

from __future__ import annotations

from collections import Counter
from typing import Any

from . import naming
from .census import Census
from .graphs import Graphs, function_of
from .tensors import storage_of

_MOST_FUNCTIONS = 40


def by_function(torch: Any, census: Census, outputs: Any) -> list[dict[str, Any]]:
    """A tensor that several nodes keep goes to one of torch's own, so a ``ctx`` has only what it alone keeps."""
    graphs, namer = Graphs(), naming.Namer(torch, {})
    nodes = graphs.nodes(outputs if isinstance(outputs, (tuple, list)) else [outputs], set())
    sizes: Counter[tuple[type, str]] = Counter()
    counts: Counter[tuple[type, str]] = Counter()
    links, counted = {}, set()
    for node in sorted(nodes, key=lambda node: function_of(node) is not None):
        for attribute, value in graphs.saved(node):
            storage = storage_of(torch, value)
            if storage is None or (place := (storage.data_ptr(), storage.nbytes())) in counted:
                continue
            counted.add(place)
            if not census.is_weight(place):
                key = type(node), attribute
                sizes[key] += storage.nbytes()
                counts[key] += 1
                if key not in links:
                    links[key] = namer.saver(node, attribute)
    largest = sizes.most_common(_MOST_FUNCTIONS)
    return [{"link": links[key], "bytes": size, "tensors": counts[key]} for key, size in largest]
