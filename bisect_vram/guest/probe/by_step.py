"""The peak of each step, and of each evaluation, generation and save between the steps, in bounded space.

The run is cut into stretches wherever PyTorch or a library signals that it turns to something else.
"""

from __future__ import annotations

from functools import partial
from typing import Any, Callable

from ..imports import after_import
from . import events
from .meter import Meter
from .patching import replace

_MOST_ROWS = 400
#: Functions that are a phase from start to end. The outermost counts, so generating may be part of an evaluation.
_SPANS = {
    "transformers.trainer:Trainer.evaluation_loop": "evaluate",
    "transformers.trainer:Trainer._save_checkpoint": "save",
    "transformers.trainer:Trainer.save_model": "save",
    "transformers.generation.utils:GenerationMixin.generate": "generate",
    "accelerate.accelerator:Accelerator.save_state": "save",
    "safetensors.torch:save_file": "save",
    "torch:save": "save",
}


class ByStep:
    """``steps_done`` counts the optimizer's steps."""

    def __init__(self, meter: Meter, steps_done: Callable[[], int]) -> None:
        self._meter, self._steps_done = meter, steps_done
        self._rows: dict[tuple[str, int], tuple[int, str, int, int]] = {}  # step, phase, peak, reserved
        self._width = 1  # steps to a row
        self._phase = "load"
        self._trains = self._in_span = False

    def watch(self, torch: Any) -> None:
        def optimizer_made(original: Any, *args: Any, **kwargs: Any) -> None:
            original(*args, **kwargs)
            self._trains = True
            self._turn_to("train")

        def set_mode(original: Any, module: Any, mode: bool = True) -> Any:
            if self._trains:
                self._turn_to("train" if mode else "evaluate")
            return original(module, mode)

        def pipeline_begins(original: Any, *args: Any, **kwargs: Any) -> Any:
            self._turn_to("generate")
            return original(*args, **kwargs)

        def pipeline_ends(original: Any, *args: Any, **kwargs: Any) -> Any:
            self._turn_to("train" if self._trains else "load")
            return original(*args, **kwargs)

        replace(torch.optim.Optimizer, "__init__", optimizer_made)
        replace(torch.nn.Module, "train", set_mode)
        stand_ins: dict[str, Any] = {place: partial(self.during, phase) for place, phase in _SPANS.items()}
        pipeline = "diffusers.pipelines.pipeline_utils:DiffusionPipeline"
        stand_ins.update(
            {f"{pipeline}.progress_bar": pipeline_begins, f"{pipeline}.maybe_free_model_hooks": pipeline_ends}
        )
        for place, stand_in in stand_ins.items():
            module, _, path = place.partition(":")
            after_import(module, partial(_replace_if_there, path, stand_in))

    def during(self, phase: str, work: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        if self._in_span or not self._meter.cards:
            return work(*args, **kwargs)
        before = self._phase
        self._turn_to(phase)
        self._in_span = True
        try:
            return work(*args, **kwargs)
        finally:
            self._in_span = False
            self._turn_to(before)

    def stepped(self) -> None:
        """The meter has just been read, for the step's mark."""
        self._add("train", self._steps_done())
        if not self._in_span:
            self._phase = "train"

    def rows(self, failed: bool) -> list[tuple[int, str, int, int]]:
        """In the order of the run. What follows the last step of a training that ends well is no step."""
        if failed or self._phase != "train" or not self._rows:
            self._add(self._phase, self._steps_done() + (self._phase == "train"))
        return list(self._rows.values())

    def _turn_to(self, phase: str) -> None:
        if phase == self._phase or self._in_span:
            return
        if self._meter.cards:
            with self._meter.undisturbed():
                self._meter.read(restart_peaks=True)
            self._add(self._phase, self._steps_done())
            events.emit("phase ended", self._phase)
        self._phase = phase

    def _add(self, phase: str, step: int) -> None:
        if stretch := self._meter.end_stretch():
            self._merge((step, phase, *stretch))
        if len(self._rows) > _MOST_ROWS:
            rows, self._rows, self._width = self._rows, {}, 2 * self._width
            for row in rows.values():
                self._merge(row)

    def _merge(self, row: tuple[int, str, int, int]) -> None:
        """A row of several steps is that of the highest."""
        key = row[1], row[0] // self._width
        old = self._rows.get(key, row)
        self._rows[key] = (*(row if row[2] > old[2] else old)[:3], max(row[3], old[3]))


def _replace_if_there(path: str, stand_in: Callable[..., Any], module: Any) -> None:
    """Not every release has each function."""
    owner, _, name = path.rpartition(".")
    holder = getattr(module, owner, None) if owner else module
    if hasattr(holder, name):
        replace(holder, name, stand_in)
