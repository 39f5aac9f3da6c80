"""Notices optimizer steps, including those that the gradient scaler skips after an overflow."""

from __future__ import annotations

import sys
from array import array
from typing import Any, Callable

from . import leak_rate
from .patching import replace

_ATTRIBUTE = "_bisect_vram_steps"  # Pickling an optimizer leaves it out.


class Steps:
    """The readings at one optimizer's steps. A script may step several optimizers in one iteration."""

    def __init__(self) -> None:
        self.allocated, self.blocks = array("q"), array("q")

    def __len__(self) -> int:
        return len(self.allocated)

    def per_step(self) -> int | None:
        return leak_rate.per_step(self.allocated, self.blocks)


def watch(torch: Any, on_step: Callable[[Steps], None]) -> None:
    """``on_step`` adds its reading to the steps of the optimizer that has just stepped."""
    seen = [0]

    def stepped(optimizer: Any, *_: Any) -> None:
        seen[0] += 1
        on_step(vars(optimizer).setdefault(_ATTRIBUTE, Steps()))

    register = getattr(sys.modules["torch.optim.optimizer"], "register_optimizer_step_post_hook", None)
    if register is not None:
        register(stepped)

    def scaled_step(original: Any, self: Any, optimizer: Any, *args: Any, **kwargs: Any) -> Any:
        before = seen[0]
        result = original(self, optimizer, *args, **kwargs)
        if seen[0] == before:
            stepped(optimizer)
        return result

    replace(getattr(torch.amp, "GradScaler", None) or torch.cuda.amp.GradScaler, "step", scaled_step)
