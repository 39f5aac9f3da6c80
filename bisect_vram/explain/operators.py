"""Names the operator, dtype and shape of a site's blocks. Inside torch there are no Python functions to name."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import msgspec

from ..guest.protocol import OPERATORS_FILE
from ..results.cause import Allocation
from .record import BlockGroup, Kernel, Returned
from .side import Side, top_level

_MOST_ALLOCATIONS = 4
_MOST_OPERATORS = 3


class _File(msgspec.Struct):
    results: list[Returned]
    kernels: list[Kernel]


def add_to(side: Side, folder: Path) -> None:
    """Adds what a run that watched its operators saw."""
    for path in sorted(folder.glob(OPERATORS_FILE.format("*"))):
        with suppress(OSError, msgspec.DecodeError):
            found = msgspec.json.decode(path.read_bytes(), type=_File)
            side.returned += found.results
            side.record.kernels += found.kernels


def line_of(side: Side, stack: int) -> tuple[str, int]:
    places = ((side.relative(file), line) for file, line, _ in side.record.stack(stack))
    return next((place for place in places if top_level(place[0]) != "torch"), ("", 0))


def allocations(side: Side, groups: Sequence[BlockGroup]) -> list[Allocation]:
    """The largest blocks of those groups. A block is matched by its line and its exact size."""
    sizes: Counter[tuple[str, int, int]] = Counter()
    for group in groups:
        for size, total in group.sizes:
            sizes[(*line_of(side, group.stack), size)] += total
    alike = defaultdict(list)
    for each in side.returned:
        # Each run has the script in a folder of its own.
        alike[Path(each.file).name, each.line, each.size].append(each)
    found = []
    for (file, line, size), total in sizes.most_common(_MOST_ALLOCATIONS):
        matches = alike[Path(file).name, line, size]
        allocation = Allocation(size=size, count=max(1, total // (-(-size // 512) * 512)))
        if matches:
            allocation.function = matches[0].function if file else ""
            allocation.operators = list(dict.fromkeys(each.operator for each in matches))[:_MOST_OPERATORS]
            # Blocks of one size may differ in dtype or shape, and then all are given.
            allocation.tensors = list(dict.fromkeys(f"{each.dtype} {each.shape}" for each in matches))[:_MOST_OPERATORS]
        found.append(allocation)
    return found
