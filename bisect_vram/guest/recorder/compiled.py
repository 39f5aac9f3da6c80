"""Lets the weights of a compiled model go when they would without the recorder.

Up to torch 2.4, a compiled function holds its model's weights until the code object that Dynamo made for it is freed.
The allocator's history keeps the code objects of its stacks, so that would never happen.
"""

from __future__ import annotations

import sys
import traceback
from typing import Any

from ..imports import after_import
from ..probe.patching import replace


def install() -> None:
    after_import("torch._dynamo.guards", _attach)


def _attach(guards: Any) -> None:
    if hasattr(guards.CheckFunctionManager, "invalidate"):
        replace(guards.CheckFunctionManager, "invalidate", _invalidate)


def _invalidate(original: Any, manager: Any, *args: Any, **kwargs: Any) -> Any:
    """Dynamo drops the code here, as its model has gone."""
    code = getattr(getattr(getattr(manager, "check_fn", None), "cache_entry", None), "code", None)
    result = original(manager, *args, **kwargs)
    cleanups = sys.modules["torch._dynamo.utils"].CleanupManager.instance
    if code in cleanups and not any(frame.f_code is code for frame, _ in traceback.walk_stack(None)):
        cleanups._remove_id(id(code))
    return result
