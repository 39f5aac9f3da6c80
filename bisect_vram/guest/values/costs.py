"""What it costs to redo the operators that do far more than read their inputs and write their results."""

from __future__ import annotations

import math
import re
from typing import Any, NamedTuple

from .contents import View

_SORTING = re.compile(r"sort|topk|(nan)?median|kthvalue|mode|isin|searchsorted|bucketize")
_PRODUCTS_PER_ELEMENT = 64
"""The CPU does about this many multiplications of a matrix product in the time that it takes to write one element."""


class Cost(NamedTuple):
    """Beyond the operator's inputs and results."""

    work: int = 0
    scratch: int = 0  # bytes


def extra(name: str, is_product: bool, is_random: bool, arguments: dict[str, Any], sizes: list[int]) -> Cost:
    """``sizes`` are the element counts of the operator's inputs and results."""
    largest = max(sizes)
    query, key, weight = arguments.get("query"), arguments.get("key"), arguments.get("weight")
    if isinstance(query, View) and isinstance(key, View) and is_product:
        scores = math.prod(query.shape[:-1]) * key.shape[-2]
        return Cost(4 * scores, 16 * scores)
    if isinstance(weight, View) and is_product:
        products = largest * math.prod(weight.shape[1:])
        return Cost(products // _PRODUCTS_PER_ELEMENT, 4 * products // max(weight.shape[0], 1))
    if is_product:
        return Cost(int(largest**1.5) // _PRODUCTS_PER_ELEMENT)
    if isinstance(arguments.get("kernel_size"), list):
        return Cost(sizes[-1] * math.prod(arguments["kernel_size"]))
    if _SORTING.fullmatch(name):
        return sorting(largest)
    return Cost(4 * largest if is_random else 0)


def sorting(elements: int) -> Cost:
    return Cost(elements * elements.bit_length(), 16 * elements)
