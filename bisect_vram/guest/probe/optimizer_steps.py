"""Notices optimizer steps, including those that the gradient scaler skips after an overflow."""

from __future__ import annotations

import functools
import sys
from typing import Any, Callable


def watch(torch: Any, on_step: Callable[[int], None]) -> None:
    """``on_step`` gets the number of steps that this optimizer has taken."""
    seen = [0]

    def stepped(optimizer: Any, *_: Any) -> None:
        seen[0] += 1
        # Counted for each optimizer: a script may step several in one iteration. Pickling leaves the attribute out.
        count = optimizer.__dict__["_bisect_vram_steps"] = optimizer.__dict__.get("_bisect_vram_steps", 0) + 1
        on_step(count)

    register = getattr(sys.modules["torch.optim.optimizer"], "register_optimizer_step_post_hook", None)
    if register is not None:
        register(stepped)

    scaler = getattr(torch.amp, "GradScaler", None) or torch.cuda.amp.GradScaler
    scaled_step = scaler.step

    @functools.wraps(scaled_step)
    def step(self: Any, optimizer: Any, *args: Any, **kwargs: Any) -> Any:
        before = seen[0]
        result = scaled_step(self, optimizer, *args, **kwargs)
        if seen[0] == before:
            stepped(optimizer)
        return result

    scaler.step = step
