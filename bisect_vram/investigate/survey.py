"""Many repros along one range. Scenarios are measured at its ends, and only those that moved are searched."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from .. import search
from ..results.labels import short
from ..results.result import Scan
from ..support.errors import InputError
from ..support.processes import in_parallel
from .changes import judged
from .evidence import Evidence
from .range_runs import RangeRuns
from .ranges import bisect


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
        _run_together(scenarios, _unread_end)
        moved = [line for line in scenarios if exhaustive or _moved(line)]
        if scenarios:
            lines[0].session.say(f"Searching {len(moved)} of {len(scenarios)} scenarios further.")
        _run_together(moved, lambda line: _next_steps(line, exhaustive))
        found = [
            judged(line, line.workload.metrics)[0]
            if line in scenarios and line not in moved
            else bisect(line, line.workload.metrics, exhaustive=exhaustive, commits=commits, backwards=backwards)
            for line in lines
        ]
    for line, evidence in zip(lines, found, strict=True):
        _excuse_absence(line, evidence.scans[0])
    return found


def _run_together(lines: Sequence[RangeRuns], wanted: Callable[[RangeRuns], Sequence[int]]) -> None:
    """One candidate at a time, so that its scenarios share their imports. The newest sets the others' packages."""
    while steps := [(index, line) for line in lines for index in wanted(line)]:
        steps.sort(key=lambda step: -step[0])
        workers = lines[0].session.workers_for([line.workload for line in lines])
        for index in dict.fromkeys(index for index, _ in steps):
            in_parallel(lambda step: step[1].run([step[0]]), [step for step in steps if step[0] == index], workers)


def _ran(line: RangeRuns) -> list[int]:
    return [index for index, reading in line.readings().items() if reading.ran]


def _unread_end(line: RangeRuns) -> list[int]:
    """The two ends. Where a scenario runs at only one, its other end is the furthest candidate on which it does."""
    last = len(line.candidates) - 1
    if unread := [end for end in {0, last} if end not in line.runs]:
        return unread
    if not (ran := _ran(line)):
        return []
    below = max((index for index in line.runs if index < ran[0]), default=ran[0])
    above = min((index for index in line.runs if index > ran[-1]), default=ran[-1])
    return [(low + high) // 2 for low, high in ((below, ran[0]), (ran[-1], above)) if high - low > 1]


def _moved(line: RangeRuns) -> bool:
    """Whether a search of the candidates that ran, as if they were all, would want another run."""
    readings = line.readings()
    ran = {position: readings[index] for position, index in enumerate(_ran(line))}
    return len(ran) > 1 and bool(search.next_steps(len(ran), ran, line.workload.metrics, line.session.threshold))


def _next_steps(line: RangeRuns, exhaustive: bool) -> list[int]:
    likely = [index for index, candidate in enumerate(line.candidates) if candidate.likely]
    count, metrics, threshold = len(line.candidates), line.workload.metrics, line.session.threshold
    return search.next_steps(count, line.readings(), metrics, threshold, likely=likely, exhaustive=exhaustive)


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
