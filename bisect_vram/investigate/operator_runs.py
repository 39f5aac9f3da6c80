"""A further run that watches PyTorch's operators, for a cause that lies inside torch."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec.structs import replace

from ..experiment.experiment import Experiment
from ..experiment.trial import Trial
from ..explain import attention, operators
from ..explain.side import Side

#: Attention takes the same kernel at every step, so a long run need not be made again in full.
_STEPS = 2


def watch_operators(experiment: Experiment, trials: Sequence[Trial], sides: Sequence[Side]) -> None:
    """Each side learns what its operators returned, and which kernel its attention took."""
    runs = experiment.each(lambda trial: experiment.record(trial, {"operators": True}), trials)
    for run, side in zip(runs, sides, strict=True):
        operators.add_to(side, run.folder)


def attention_of(experiment: Experiment, trial: Trial, side: Side) -> list[str]:
    """For a single run: says if the math kernel has much of its peak. Writes that are kept must not be made twice."""
    if not experiment.options.writable and attention.matters("peak", side.record.figure("peak"), side):
        workload = replace(trial.workload, stop_after_steps=min(_STEPS, trial.workload.stop_after_steps or _STEPS))
        watch_operators(experiment, [replace(trial, workload=workload)], [side])
    return attention.told("peak", side)
