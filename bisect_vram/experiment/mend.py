"""When a script fails, trying the other environments that may cure it."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from msgspec.structs import replace

from ..envs.lock import Lock
from ..envs.mend import remedies
from ..envs.resolve import Resolver
from ..results.result import Moves, Point
from ..versions.candidate import Candidate
from .trial import Trial

_MOST_MENDS = 6


def measure_mending(
    measure: Callable[[Trial], Point], resolver: Resolver, trial: Trial, pins: Sequence[Candidate]
) -> tuple[Trial, Point]:
    """Returns the first trial that runs or, if none does, the failure that says most."""
    reported = trial, measure(trial)
    failures = [reported] if isinstance(trial.environment, Lock) else []  # The user's own is never altered.
    tried: set[str] = set()
    answered: set[str | None] = set()
    while failures and len(tried) < _MOST_MENDS:
        failed, point = failures.pop(0)
        if point.reason in answered:  # The remedies for this very error have had their turn.
            continue
        answered.add(point.reason)
        for lock, change in remedies(resolver, trial.workload, pins, failed.lock, point):
            if lock.key in tried or lock.key == trial.lock.key or lock.moved.keys() <= set(point.not_imported):
                continue
            tried.add(lock.key)
            resolver.progress.say(f"{trial.title}: trying again {change}.")
            mended = replace(trial, environment=replace(lock, moved=_chained(failed.lock.moved, lock.moved)))
            outcome = measure(mended)
            if outcome.ran:
                return mended, outcome
            failures.append((mended, outcome))
            if point.missing_module and point is reported[1]:
                reported = mended, outcome  # With the module added the script got further, so this failure says more.
    return reported


def _chained(first: Moves, second: Moves) -> Moves:
    moves = first | {name: (first.get(name, move)[0], move[1]) for name, move in second.items()}
    return {name: move for name, move in moves.items() if move[0] != move[1]}
