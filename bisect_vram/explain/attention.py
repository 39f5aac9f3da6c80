"""Says when attention ran on PyTorch's math kernel, which makes the whole matrix of scores, and why it did."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from . import operators
from .record import Kernel
from .side import Side

_CALL = re.compile(r"scaled_dot_product_attention|\bsdpa\(")
#: Asking for the kernel takes a run, which is worth it when attention has this share of the bytes in question.
_LARGE = 0.25
_HEADING = re.compile(r"(.+) kernel not used because")
_FUSED = {"flash attention": "flash", "memory efficient": "memory-efficient"}


def _by_stack(side: Side, metric: str) -> Counter[int]:
    """What the calls of attention have alive at a metric's moment."""
    moment, sizes = side.record.moment(metric), Counter[int]()
    for group in side.record.with_request(moment) if moment else []:
        stack = group.stack or group.near
        if any(_CALL.search(side.text(frame)) for frame in side.record.stack(stack)[:1]):
            sizes[stack] += group.bytes
    return sizes


def matters(metric: str, size: int, side: Side, other: Side | None = None) -> bool:
    """Whether attention has much of ``size``, which is a figure of ``side`` or what it has more than ``other``."""
    return _by_stack(side, metric).total() - (_by_stack(other, metric).total() if other else 0) > _LARGE * size


def told(metric: str, side: Side, other: Side | None = None) -> list[str]:
    """Of the call that has the most. ``other`` is the side with less memory."""
    for stack, _ in _by_stack(side, metric).most_common(1) if side.record.kernels else []:
        file, line = operators.line_of(side, stack)
        for kernel in side.record.kernels:
            if (Path(kernel.file).name, kernel.line, kernel.name) == (Path(file).name, line, "math"):
                return [_sentence(kernel, f"{file}:{line}", side, other)]
    return []


def _sentence(kernel: Kernel, where: str, side: Side, other: Side | None) -> str:
    text = f"Attention ({where}) runs on PyTorch's math kernel, which makes the whole matrix of scores"
    if other:
        others = {each.name for each in other.record.kernels} - {""}
        alike = {each.name for each in other.record.kernels if Path(each.file).name == Path(kernel.file).name} or others
        if alike == {"math"}:
            text += ", both before and after"
        else:
            text = f"In {side.label}, a{text[1:]}"
            text += "".join(
                f", where {other.label} uses the {name} kernel" for name in sorted(alike - {"math", ""})[:1]
            )
    return " ".join([f"{text}.", *_reasons(kernel.warnings)])


def _reasons(warnings: Sequence[str]) -> list[str]:
    """torch warns with a heading for each fused kernel, and then with what rules that kernel out."""
    reasons: dict[str, list[str]] = {}
    for heading, reason in zip(warnings, warnings[1:], strict=False):
        if (match := _HEADING.match(heading)) and match[1].lower() in _FUSED and not _HEADING.match(reason):
            said = re.split(r"\.\s|\.?\s*\(Triggered internally", reason)[0].rstrip(".")
            said = "turned off" if "runtime disabled" in said else f"“{said[:200]}”"
            reasons.setdefault(said, []).append(_FUSED[match[1].lower()])
    return [f"PyTorch rules out {' and '.join(names)} attention for it: {said}." for said, names in reasons.items()]
