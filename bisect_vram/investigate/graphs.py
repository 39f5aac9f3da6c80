"""What autograd has to do with a change in a peak: which function keeps more, and whether any graph is needed."""

from __future__ import annotations

from ..experiment.experiment import Experiment
from ..experiment.trial import Trial
from ..explain import held, mistakes, saved
from ..explain.causes import Leads
from ..explain.record import Moment
from ..explain.side import Side
from ..results.cause import Advice, Cause
from ..results.result import Change
from ..support.sizes import format_size


def add_graphs(experiment: Experiment, cause: Cause, change: Change, leads: Leads, trials: list[Trial]) -> None:
    """``trials`` are those before and after."""
    if not (cause.found and change.metric.startswith("peak")):
        return
    larger = int(change.direction == "regression")
    size = abs(change.after_bytes - change.before_bytes)
    cause.saved = saved.compare(leads.sides[larger], leads.sides[1 - larger], size, leads.suspects)
    _try_without_graph(experiment, cause, change, leads.sides[larger], trials[larger])


def _try_without_graph(experiment: Experiment, cause: Cause, change: Change, side: Side, trial: Trial) -> None:
    """A run that builds a graph and has no backward pass is run once more, as under ``torch.no_grad()``."""
    peak = side.record.moment(change.metric) or Moment()
    activations = [group for group in peak.groups if group.kind in ("activations", "KV cache")]
    most = 2 * sum(group.bytes for group in activations) > peak.allocated
    if side.record.backwards or not (side.record.builds_graphs and most):
        return
    tried = experiment.record(trial, {"without_graphs": True}).measurement
    if tried.status != "ok" or change.metric not in tried.metrics:
        return
    before, after = max(change.before_bytes, change.after_bytes), tried.metrics[change.metric]
    path = mistakes.script_path(side, max(activations, key=lambda group: group.bytes).stack)
    if path and before - after >= abs(change.after_bytes - change.before_bytes) / 2:
        where = held.line(side, path[0])
        cause.details.append(
            f"The forward pass at {where} builds an autograd graph that no backward pass uses; without it, the peak is "
            f"{format_size(after)}."
        )
        cause.advice.insert(
            0, Advice(text=mistakes.no_grad(where), saved_bytes=0 if change.lower_bound else before - after)
        )
