"""``torch`` as it was imported, for this package's own use.

Scripts change it. ``deepspeed.zero.Init``, for one, makes ``torch.zeros`` put its result on the card, and
``set_default_tensor_type`` does the same. The layer would then call itself without end.
"""

from __future__ import annotations

import functools
from types import SimpleNamespace
from typing import Any

import torch as _changing


class _Copy(SimpleNamespace):
    def __getattr__(self, name: str) -> Any:
        """For what torch loads only when it is asked for."""
        return getattr(_changing, name)


torch: Any = _Copy(**vars(_changing))
for _factory in ("arange", "empty", "ones", "tensor", "zeros"):
    setattr(torch, _factory, functools.partial(getattr(_changing, _factory), device="cpu"))
