"""Which moment of the smaller side to set against the larger side's peak: the same phase of the run, if it has one."""

from __future__ import annotations

from typing import NamedTuple

from ..support.sizes import format_size
from . import sites
from .outline import MODULE
from .record import Frame, Moment
from .side import Side

#: Moments are about as alike as each other if what they share with the peak differs by this share of the change.
_ABOUT = 0.1
_WORK = {
    ("torch/nn/modules/module.py", "_call_impl"): "forward",
    ("torch/autograd/__init__.py", "backward"): "backward",  # as an error's traceback shows it
    ("torch/optim/optimizer.py", "wrapper"): "step",
}


class Phase(NamedTuple):
    name: str  # such as "the optimizer's step"; empty at the script's top level
    is_pass: bool = False  # a forward pass, a backward pass or a step, and not just a function that the script called
    line: str = ""  # the text of the script's line
    where: str = ""  # and its file and number

    def is_like(self, other: Phase) -> bool:
        return self.name == other.name and (self.line == other.line or not self.is_pass)

    @property
    def moment(self) -> str:
        return f"in {self.name.replace('`', '') or self}"

    def __str__(self) -> str:
        return (self.name or "the script's own code") + (f" ({self.where})" if self.where else "")


def phase_of(side: Side, stack: int) -> Phase:
    frames = side.record.stack(stack)[::-1]
    works = (_WORK.get((side.relative(file), function)) for file, _, function in frames)
    start, work = next(((depth, work) for depth, work in enumerate(works) if work), (len(frames), None))
    if work == "backward" or not frames or _is_autograds_thread(side, frames):
        return Phase(sites.BACKWARD, is_pass=True)
    script = next((file for file, _, _ in frames if side.relative(file) in side.loose), None)
    own = [frame for frame in frames[:start] if frame[0] == script]
    line = (side.text(own[-1]), f"{side.relative(own[-1][0])}:{own[-1][1]}") if own else ("", "")
    if work == "step":
        return Phase("the optimizer's step", True, *line)
    if work == "forward":
        module = _first_function(side, stack, frames[start:]).rpartition(".")[0]
        return Phase(f"the forward pass of `{module}`" if module else "a forward pass", True, *line)
    function = _first_function(side, stack, frames[frames.index(own[-1]) + 1 :] if own else frames)
    function = function or (side.place(own[-1]).function if own else MODULE)
    return Phase("" if function == MODULE else f"`{function}`", False, *line)


def _is_autograds_thread(side: Side, frames: list[Frame]) -> bool:
    """Its stacks begin in a function of torch's. So may one that was cut short, but in a module's call."""
    file = side.relative(frames[0][0])
    return file.startswith("torch/") and not file.startswith("torch/nn/") and frames[0][2] != MODULE


def _first_function(side: Side, stack: int, frames: list[Frame]) -> str:
    telling = sites.telling_frames(side, stack)
    return next((side.place(frame).function for frame in frames if frame in telling), "")


def like_moment(larger: Side, more: Moment, smaller: Side, less: Moment) -> Moment:
    """``more`` and ``less`` are the two peaks. The best moment is in the same pass, and has most in common with it."""
    phase = phase_of(larger, more.stack)
    if phase.is_like(phase_of(smaller, less.stack)):
        return less
    moments = [less, *(each for each in smaller.record.phases if each.allocated < less.allocated)]
    phases = [phase_of(smaller, each.stack) for each in moments]
    wanted = sites.totals(larger, more.groups)
    shared = [(sites.totals(smaller, each.groups) & wanted).total() for each in moments]
    enough = max(shared) - _ABOUT * abs(more.allocated - less.allocated)

    def fit(index: int) -> tuple[bool, ...]:
        same, alike = phases[index].name == phase.name, shared[index] >= enough
        return same and phase.is_pass, alike, same, phases[index].is_like(phase)

    return moments[max(range(len(moments)), key=lambda index: (fit(index), moments[index].allocated))]


def told(larger: Side, more: Moment, smaller: Side, less: Moment, like: Moment) -> list[str]:
    """Says that the two peaks are in different phases, if they are, and what was compared instead."""
    first, second, compared = phase_of(larger, more.stack), phase_of(smaller, less.stack), phase_of(smaller, like.stack)
    if like is less and first.name == second.name:
        return []
    text = f"The two peak in different phases: {_in(larger, first)}, and {_in(smaller, second)}."
    if like is less:
        return [text]
    which = "in the first of these" if compared.name == first.name else f"at its most similar moment, in {compared}"
    text += f" So {smaller.label} is compared {which}, where it has {format_size(like.allocated)}."
    hidden = format_size(less.allocated - like.allocated)
    return [f"{text} Its own peak is {hidden} higher, which hides that much of the difference."]


def _in(side: Side, phase: Phase) -> str:
    """A call such as ``Trainer.train`` has passes within it, which are phases of their own."""
    others = (phase_of(side, each.stack) for each in side.record.phases)
    between = not phase.is_pass and phase.where and any(each.is_pass and each.where == phase.where for each in others)
    return f"{side.label} in {phase}" + (" outside the model's passes" if between else "")
