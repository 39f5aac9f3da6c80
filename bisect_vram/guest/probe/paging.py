"""Counts the state of bitsandbytes' paged optimizers. It is managed memory, which PyTorch's allocator never sees."""

from __future__ import annotations

from typing import Any

from ..imports import after_import
from .patching import replace

#: In bytes. It only grows, since bitsandbytes never frees that memory.
held = {"paged": 0}


def watch() -> None:
    after_import("bitsandbytes.functional", _patch)


def _patch(functional: Any) -> None:
    if hasattr(functional, "get_paged"):  # Early releases have no paged optimizers.
        replace(functional, "get_paged", _counting)


def _counting(original: Any, *args: Any, **kwargs: Any) -> Any:
    tensor = original(*args, **kwargs)
    held["paged"] += tensor.numel() * tensor.element_size()
    return tensor
