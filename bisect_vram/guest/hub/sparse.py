"""A safetensors file with its header and its small integer tensors, and holes in place of the weights."""

from __future__ import annotations

import json
import os
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Callable

Read = Callable[[int, int], bytes]  # offset, length

_FIRST_READ = 64 << 10
_LARGEST_HEADER = 100_000_000  # the format's own limit
_LARGEST_KEPT_TENSOR = 256 << 10
_MOST_KEPT = 2 << 20
_BRIDGED_GAP = 4 << 10
_PACKED_WEIGHTS = re.compile(r"(^|[._])(q?weight|qzeros|absmax|packed|blocks|scales?)$")


class NotHollowable(Exception):
    """The real file has to be fetched."""


def write(path: str, size: int, read: Read) -> None:
    """``read`` gives pieces of the real file. Other processes see the whole result or nothing."""
    head = read(0, min(size, _FIRST_READ))
    start = 8 + int.from_bytes(head[:8], "little")
    if start > min(size, _LARGEST_HEADER):
        raise NotHollowable("it has no safetensors header")
    if start > len(head):
        head += read(len(head), start - len(head))
    try:
        spans = _kept_spans(json.loads(head[8:start]), size - start)
    except (ValueError, LookupError, TypeError, AttributeError):
        raise NotHollowable("its safetensors header is damaged") from None

    def piece(span: tuple[int, int]) -> bytes:
        begin, end = start + span[0], start + span[1]
        return head[begin:end] if end <= len(head) else read(begin, end - begin)

    os.makedirs(os.path.dirname(path), exist_ok=True)
    partial = f"{path}.{os.getpid()}.{threading.get_ident()}.partial"
    try:
        with open(partial, "wb") as file, ThreadPoolExecutor(8) as pool:
            file.write(head[:start])
            requests = _bridged(spans)
            for (begin, end), data in zip(requests, pool.map(piece, requests)):
                for low, high in (span for span in spans if begin <= span[0] < end):
                    file.seek(start + low)
                    file.write(data[low - begin : high - begin])
            file.truncate(size)
        os.replace(partial, path)
    finally:
        if os.path.exists(partial):
            os.unlink(partial)


def copy(source: str, path: str) -> None:
    """A hollow file from a real or a hollow one on disk."""
    with open(source, "rb") as file:
        write(path, os.path.getsize(source), lambda offset, length: os.pread(file.fileno(), length, offset))


def _kept_spans(header: dict[str, Any], data_size: int) -> list[tuple[int, int]]:
    """Indices, masks, shapes and quantisation settings steer what is allocated; weights do not. Smallest first."""
    wanted = []
    for name, tensor in header.items():
        if name != "__metadata__":
            begin, end = map(int, tensor["data_offsets"])
            if not 0 <= begin <= end <= data_size:
                raise ValueError(name)
            integral = tensor["dtype"][0] in "IU" or tensor["dtype"] == "BOOL"
            if integral and 0 < end - begin <= _LARGEST_KEPT_TENSOR and not _PACKED_WEIGHTS.search(name):
                wanted.append((end - begin, begin))
            elif name in ("shared.weight", "lm_head.weight") and any(".block.0.layer." in each for each in header):
                wanted.append((min(end - begin, 64), begin))  # transformers 5 ties T5's two if their values are equal.
    spans, total = [], 0
    for length, begin in sorted(wanted):
        total += length
        if total <= _MOST_KEPT:
            spans.append((begin, begin + length))
    return sorted(spans)


def _bridged(spans: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """Neighbours share a request."""
    joined: list[tuple[int, int]] = []
    for begin, end in spans:
        if joined and begin - joined[-1][1] <= _BRIDGED_GAP:
            joined[-1] = (joined[-1][0], max(end, joined[-1][1]))
        else:
            joined.append((begin, end))
    return joined
