"""Notices optimizer steps, including those that a gradient scaler or DeepSpeed skips after an overflow."""

from __future__ import annotations

import sys
from array import array
from typing import Any, Callable, Iterable

from ..imports import after_import
from . import leak_rate
from .patching import replace

_ATTRIBUTE = "_bisect_vram_steps"  # Pickling an optimizer leaves it out.

#: The most that one optimizer had at a step, in bytes, on any device.
held = {"gradients": 0, "optimizer_state": 0}


class Steps:
    """The readings at one optimizer's steps. A script may step several optimizers in one iteration."""

    def __init__(self) -> None:
        self.allocated, self.blocks = array("q"), array("q")
        self.begun = False

    def __len__(self) -> int:
        return len(self.allocated)

    def per_step(self) -> int | None:
        return leak_rate.per_step(self.allocated, self.blocks)


def _steps_of(optimizer: Any) -> Steps:
    steps: Steps = vars(optimizer).setdefault(_ATTRIBUTE, Steps())
    return steps


def _weigh(torch: Any, optimizer: Any) -> None:
    def size(values: Iterable[Any]) -> int:
        return sum(value.numel() * value.element_size() for value in values if isinstance(value, torch.Tensor))

    count = len(_steps_of(optimizer))
    if count & (count - 1) == 0:  # A model may have thousands of parameters.
        groups, states = getattr(optimizer, "param_groups", ()), getattr(optimizer, "state", {}).values()
        gradients = size(parameter.grad for group in groups for parameter in group["params"])
        state = sum(size(each.values() if isinstance(each, dict) else [each]) for each in states)
        held.update(gradients=max(held["gradients"], gradients), optimizer_state=max(held["optimizer_state"], state))


def watch(torch: Any, on_step: Callable[[Steps], None]) -> None:
    """``on_step`` adds its reading to the steps of the optimizer that has just stepped."""
    seen = 0
    in_engine = False

    def begun(optimizer: Any, *_: Any) -> None:
        _steps_of(optimizer).begun = True
        if not held["gradients"]:  # Some optimizers free them as they step.
            _weigh(torch, optimizer)

    def stepped(optimizer: Any, *_: Any) -> None:
        nonlocal seen
        _weigh(torch, optimizer)
        steps = _steps_of(optimizer)
        if steps.begun and not in_engine:  # A step that calls ``super().step()`` ends twice.
            steps.begun = False
            seen += 1
            on_step(steps)

    def scaled_step(original: Any, self: Any, optimizer: Any, *args: Any, **kwargs: Any) -> Any:
        before = seen
        result = original(self, optimizer, *args, **kwargs)
        if seen == before:
            begun(optimizer)
            stepped(optimizer)
        return result

    def engine_step(original: Any, engine: Any, *args: Any, **kwargs: Any) -> Any:
        """ZeRO steps the optimizer once for each group of parameters."""
        nonlocal in_engine
        in_engine = True
        try:
            result = original(engine, *args, **kwargs)
        finally:
            in_engine = False
        on_step(_steps_of(engine))
        return result

    module = sys.modules["torch.optim.optimizer"]
    if hasattr(module, "register_optimizer_step_post_hook"):
        module.register_optimizer_step_pre_hook(begun)
        module.register_optimizer_step_post_hook(stepped)
    replace(getattr(torch.amp, "GradScaler", None) or torch.cuda.amp.GradScaler, "step", scaled_step)
    after_import(
        "deepspeed.runtime.engine", lambda engine: replace(engine.DeepSpeedEngine, "_take_model_step", engine_step)
    )
