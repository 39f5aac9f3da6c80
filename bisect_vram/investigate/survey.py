"""Many repros along one range. Scenarios are measured at its ends, and only those that moved are searched."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import zip_longest

from .. import search
from ..results.labels import short
from ..results.result import Scan
from ..search import Step
from ..search.comparison import seems
from ..support.errors import InputError
from ..support.processes import in_parallel
from .evidence import Evidence
from .findings import settle
from .range_runs import RangeRuns
from .ranges import bisect

_CANDIDATES_AT_ONCE = 3


def bisect_each(
    lines: Sequence[RangeRuns], *, exhaustive: bool = False, commits: bool = False, backwards: bool = False
) -> list[Evidence]:
    """The evidence of each line, in their order. They share one session."""
    scenarios = [line for line in lines if line.workload.project]
    if len(scenarios) < 2:
        scenarios = []
    elif backwards:
        raise InputError("A survey needs both ends of its range.", "Write A..B, or name one scenario.")
    with lines[0].session.forking():
        if scenarios:
            close_in(scenarios, samples=len(scenarios[0].candidates) if exhaustive else 2)
        known = dict(zip(scenarios, settle(scenarios, _any_step, commits=commits), strict=True))
        found = [
            known.get(line)
            or bisect(line, line.workload.metrics, exhaustive=exhaustive, commits=commits, backwards=backwards)
            for line in lines
        ]
    for line, evidence in zip(lines, found, strict=True):
        _excuse_absence(line, evidence.scans[0])
    return found


def close_in(lines: Sequence[RangeRuns], samples: int) -> None:
    """Measure that many evenly spread candidates, the ends first, and close in on each step with single runs."""
    _run_together(lines, _unread_end)
    _run_together(lines, lambda line: _unread(line, samples))
    moved = [line for line in lines if _verdict(line).outcome in ("changed", "inconclusive")]
    if len(lines) > 1:
        lines[0].session.say(f"Searching {len(moved)} of {len(lines)} scenarios further.")
    _run_together(moved, _halves)


def _any_step(line: RangeRuns, step: Step) -> bool:
    return True


def is_standing_rise(line: RangeRuns, step: Step) -> bool:
    """No later candidate that was read has given it all back."""
    readings, threshold = line.readings(), line.session.threshold
    later = [reading for index, reading in readings.items() if index >= step.after]
    return {seems(readings[step.before], each, step.metric, threshold) for each in later} - {None} == {"regression"}


def _run_together(lines: Sequence[RangeRuns], wanted: Callable[[RangeRuns], Sequence[int]]) -> None:
    """A few candidates at a time: the scenarios of one share their imports, while the next makes its own."""
    while asked := [(index, line) for line in lines for index in wanted(line)]:
        indices = sorted({index for index, _ in asked}, reverse=True)
        if any(line.hold is None and not line.runs for _, line in asked):
            del indices[1:]  # The newest sets the others' packages.
        queues = [[step for step in asked if step[0] == index] for index in indices]
        few = (queues[start : start + _CANDIDATES_AT_ONCE] for start in range(0, len(queues), _CANDIDATES_AT_ONCE))
        steps = [step for group in few for turn in zip_longest(*group) for step in turn if step]
        workers = lines[0].session.workers_for([line.workload for line in lines])
        in_parallel(lambda step: step[1].run([step[0]]), steps, workers)


def _ran(line: RangeRuns) -> list[int]:
    return [index for index, reading in line.readings().items() if reading.ran]


def _unread(line: RangeRuns, samples: int) -> list[int]:
    last = len(line.candidates) - 1
    return sorted({number * last // max(samples - 1, 1) for number in range(samples)} - line.runs.keys())


def _unread_end(line: RangeRuns) -> list[int]:
    """The two ends. Where a scenario runs at only one, its other end is the furthest candidate on which it does."""
    last = len(line.candidates) - 1
    if unread := [end for end in {0, last} if end not in line.runs]:
        return unread
    ran = _ran(line)
    return [*_halfway(line, ran[0], 0), *_halfway(line, ran[-1], last)] if ran else []


def _halves(line: RangeRuns) -> list[int]:
    """The middle of each step or, where it holds candidates that do not run, the way to those from both sides."""
    readings = line.readings()
    if any(reading.random for reading in readings.values()):  # Single runs of such a repro show no step.
        return search.next_steps(len(line.candidates), readings, line.workload.metrics, line.session.threshold)
    pairs = [(step.before, step.after) for step in _verdict(line).steps if step.kind == "step"]
    return sorted({index for a, b in pairs for index in (*_halfway(line, a, b), *_halfway(line, b, a))})


def _halfway(line: RangeRuns, start: int, end: int) -> list[int]:
    """Between ``start`` and the nearest candidate towards ``end`` that was read, if any lies there."""
    read = [index for index in line.runs if index != start and min(start, end) <= index <= max(start, end)]
    nearest = min(read, key=lambda index: abs(index - start), default=start)
    return [(start + nearest) // 2] if abs(nearest - start) > 1 else []


def _verdict(line: RangeRuns) -> search.Verdict:
    return search.judge(len(line.candidates), line.readings(), line.workload.metrics, line.session.threshold)


def _excuse_absence(line: RangeRuns, scan: Scan) -> None:
    """A verdict need only cover the candidates that have the scenario. With fewer than two, there is none."""
    lacking = [runs.point for _, runs in sorted(line.runs.items()) if runs.point.status == "absent"]
    ran, readings = _ran(line), line.readings()
    if scan.outcome != "no-answer" or not lacking or len(lacking) + len(ran) < len(line.runs):
        return
    if len(ran) < 2:
        scan.outcome, scan.reason = "absent", f"{short(lacking[-1].label)}: {lacking[-1].reason}"
        return
    present = {index - ran[0]: readings[index] for index in ran}
    if search.judge(ran[-1] - ran[0] + 1, present, scan.metrics, line.session.threshold).outcome == "unchanged":
        scan.outcome = "unchanged"
