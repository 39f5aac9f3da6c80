"""Many repros along one range. Scenarios are measured at its ends, and only those that moved are searched."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import zip_longest
from typing import TypeVar

from .. import search
from ..investigate.evidence import Evidence
from ..investigate.range_runs import RangeRuns
from ..investigate.ranges import bisect
from ..results.labels import short
from ..results.result import Scan
from ..search import Step
from ..search.comparison import NOISY_RUNS, seems
from ..search.track import tracks
from ..support.errors import InputError
from .findings import confirm_findings

T = TypeVar("T")

#: Each queue is of one environment, which keeps two fork servers. With more than eight of those in use, they would
#: have to make room for each other, and import everything again for nearly every run.
_QUEUES_AT_ONCE, SURVEYS_AT_ONCE = 2, 2


def bisect_each(
    ranges: Sequence[RangeRuns], *, exhaustive: bool = False, commits: bool = False, backwards: bool = False
) -> list[Evidence]:
    """The evidence of each range, in their order. They share one experiment."""
    scenarios = [range_ for range_ in ranges if range_.workload.project]
    if len(scenarios) < 2:
        scenarios = []
    elif backwards:
        raise InputError("A survey needs both ends of its range.", "Write A..B, or name one scenario.")
    if scenarios:
        locate_steps(scenarios, samples=len(scenarios[0].candidates) if exhaustive else 2)
    known = dict(zip(scenarios, confirm_findings(scenarios, _any_step, commits=commits), strict=True))
    found = [
        known.get(range_)
        or bisect(range_, range_.workload.metrics, exhaustive=exhaustive, commits=commits, backwards=backwards)
        for range_ in ranges
    ]
    for range_, evidence in zip(ranges, found, strict=True):
        _excuse_absence(range_, evidence.scans[0])
    return found


def locate_steps(ranges: Sequence[RangeRuns], samples: int, *, for_rises: bool = False) -> None:
    """Measure that many evenly spread candidates, the ends first, and close in on each step with single runs.

    ``for_rises`` says that only a rise which still stands needs to be told from noise.
    """
    _run_together(ranges, _unread_end)
    _run_together(ranges, lambda range_: _unread(range_, samples))
    moved = [range_ for range_ in ranges if _verdict(range_).outcome in ("changed", "inconclusive")]
    if len(ranges) > 1:
        ranges[0].experiment.say(f"Searching {len(moved)} of {len(ranges)} scenarios further.")
    _run_together(moved, lambda range_: _halves(range_, settle=not for_rises or may_have_risen(range_)))


def _any_step(range_: RangeRuns, step: Step) -> bool:
    return True


def is_standing_rise(range_: RangeRuns, step: Step) -> bool:
    """No later candidate that was read has given it all back."""
    readings, threshold = range_.readings(), range_.experiment.threshold
    later = [reading for index, reading in readings.items() if index >= step.after]
    return {seems(readings[step.before], each, step.metric, threshold) for each in later} - {None} == {"regression"}


def may_have_risen(range_: RangeRuns) -> bool:
    """Whether the last candidate seems to take more than some earlier one, or its own runs disagree."""
    *earlier, last = range_.readings().values()
    metrics, threshold = {*range_.workload.metrics, "peak"}, range_.experiment.threshold
    if last.others or any(last.unsteady(metric, threshold) for metric in metrics):
        return True
    return any(seems(each, last, metric, threshold) == "regression" for each in earlier for metric in metrics)


def _run_together(ranges: Sequence[RangeRuns], wanted: Callable[[RangeRuns], Sequence[int]]) -> None:
    while asked := [(index, range_) for range_ in ranges for index in wanted(range_)]:
        indices = sorted({index for index, _ in asked}, reverse=True)
        if any(range_.hold is None and not range_.runs for _, range_ in asked):
            del indices[1:]  # The newest sets the others' packages.
        queues = [[step for step in asked if step[0] == index] for index in indices]
        ranges[0].experiment.each(lambda step: step[1].run([step[0]]), a_few_at_a_time(queues))


def a_few_at_a_time(queues: Sequence[Sequence[T]]) -> list[T]:
    """Each queue has the scenarios of one environment, which share their imports while the next makes its own."""
    few = (queues[start : start + _QUEUES_AT_ONCE] for start in range(0, len(queues), _QUEUES_AT_ONCE))
    return [item for group in few for turn in zip_longest(*group) for item in turn if item is not None]


def _ran(range_: RangeRuns) -> list[int]:
    return [index for index, reading in range_.readings().items() if reading.ran]


def _unread(range_: RangeRuns, samples: int) -> list[int]:
    last = len(range_.candidates) - 1
    return sorted({number * last // max(samples - 1, 1) for number in range(samples)} - range_.runs.keys())


def _unread_end(range_: RangeRuns) -> list[int]:
    """The two ends. Where a scenario runs at only one, its other end is the furthest candidate on which it does."""
    last = len(range_.candidates) - 1
    if unread := [end for end in {0, last} if end not in range_.runs]:
        return unread
    ran = _ran(range_)
    return [*_halfway(range_, ran[0], 0), *_halfway(range_, ran[-1], last)] if ran else []


def _halves(range_: RangeRuns, settle: bool) -> list[int]:
    """The middle of each step or, where it holds candidates that do not run, the way to those from both sides."""
    readings, metrics, threshold = range_.readings(), range_.workload.metrics, range_.experiment.threshold
    last = max(readings)
    if not any(each.may_vary(*metrics) for each in readings.values()):
        pairs = [(step.before, step.after) for step in _verdict(range_).steps if step.kind == "step"]
    elif settle:  # Single runs show no step then, and each that they suggest takes five runs a side or more.
        return search.next_steps(len(range_.candidates), readings, metrics, threshold)
    elif readings[last].may_vary(*metrics) and readings[last].runs < NOISY_RUNS:
        return [last]  # It may have been low by luck.
    else:  # A fall may still hide a version that took less than the last.
        pairs = [pair for track in tracks(readings, metrics, threshold) for pair in track.jumps]
    return sorted({index for a, b in pairs for index in (*_halfway(range_, a, b), *_halfway(range_, b, a))})


def _halfway(range_: RangeRuns, start: int, end: int) -> list[int]:
    """Between ``start`` and the nearest candidate towards ``end`` that was read, if any lies there."""
    read = [index for index in range_.runs if index != start and min(start, end) <= index <= max(start, end)]
    nearest = min(read, key=lambda index: abs(index - start), default=start)
    return [(start + nearest) // 2] if abs(nearest - start) > 1 else []


def _verdict(range_: RangeRuns) -> search.Verdict:
    return search.judge(len(range_.candidates), range_.readings(), range_.workload.metrics, range_.experiment.threshold)


def _excuse_absence(range_: RangeRuns, scan: Scan) -> None:
    """A verdict need only cover the candidates that have the scenario. With fewer than two, there is none."""
    lacking = [runs.point for _, runs in sorted(range_.runs.items()) if runs.point.status == "absent"]
    ran, readings = _ran(range_), range_.readings()
    if scan.outcome != "no-answer" or not lacking or len(lacking) + len(ran) < len(range_.runs):
        return
    if len(ran) < 2:
        scan.outcome, scan.reason = "absent", f"{short(lacking[-1].label)}: {lacking[-1].reason}"
        return
    present = {index - ran[0]: readings[index] for index in ran}
    if search.judge(ran[-1] - ran[0] + 1, present, scan.metrics, range_.experiment.threshold).outcome == "unchanged":
        scan.outcome = "unchanged"
