"""Finds the setting that undoes a rise, by running the later side with a changed default put back."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress

from msgspec.structs import replace

from ..envs.lock import Lock
from ..experiment.experiment import Experiment
from ..experiment.trial import Trial
from ..explain import defaults
from ..explain.defaults import Default
from ..explain.side import Side
from ..results.cause import Advice
from ..results.result import Change
from ..search.reading import Reading
from ..support.errors import Error

_MOST_TRIED = 3
#: A setting is offered if it gives back this much of the rise.
_LEAST_SHARE = 0.5


def undoing(
    experiment: Experiment, change: Change, trials: Sequence[Trial], side: Side, changed: Sequence[Default]
) -> list[Advice]:
    """``side`` is the later one. Where no default changed this takes no run, and where none matters it takes one."""
    if changed and isinstance(trials[1].environment, Lock):  # The user's own environment is not ours to patch.
        with suppress(Error, OSError):
            return _measured(experiment, change, trials, side, changed)
    return [_advice(default, measured=False) for default in changed[:1] if default.near]


def _measured(
    experiment: Experiment, change: Change, trials: Sequence[Trial], side: Side, changed: Sequence[Default]
) -> list[Advice]:
    after = trials[1]
    ends = [Reading.of([point]) for point in experiment.measure(trials)]

    def saved(some: Sequence[Default]) -> int | None:
        """None if the run failed, or did less work than either side."""
        lock = replace(after.lock, patched=defaults.undone(side, some))
        label = f"{side.label} with {', '.join(default.setting for default in some)}"
        run = Reading.of(experiment.measure([replace(after, environment=lock, label=label, control=True)]))
        if not run.ran or all(map(run.short_of, ends)):
            return None
        return 0 if run.status == "oom" else change.after_bytes - run.value(change.metric)

    def helps(size: int | None) -> bool:
        least = _LEAST_SHARE * (change.after_bytes - change.before_bytes)
        return bool(size) if change.lower_bound else size is not None and size >= least

    if (together := saved(changed)) is None or helps(together):
        for default in changed[:_MOST_TRIED]:
            if helps(size := saved([default])):
                return [_advice(default, True, 0 if change.lower_bound else size or 0)]
    return []


def _advice(default: Default, measured: bool, saved: int = 0) -> Advice:
    return Advice(text=f"{default.advice}.", saved_bytes=saved, measured=measured, setting=default.setting)
