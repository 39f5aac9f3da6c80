"""A pytest suite along a range. All of it runs at the ends, and from then on only the tests that moved."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from itertools import pairwise

from msgspec.structs import replace

from ..experiment.trial import Trial
from ..results import tests
from ..results.labels import short
from ..results.result import Change, Direction, Note, Point, Scan
from ..search import differs
from ..support.sizes import MIB
from ..workloads.workload import Workload
from .changes import judged
from .evidence import Evidence
from .range_runs import RangeRuns

_MOST_SEARCHES = 3  # tests whose change is searched and explained
_ALIKE = 0.1  # Two tests moved alike if the amounts are within this share of each other.

Moved = dict[str, tuple[int, int]]  # by metric: before and after


def only(workload: Workload, point: Point, names: Sequence[str]) -> Workload:
    """The suite, cut down to what it takes to run these of the point's tests."""
    runs_with = {test.id: test.runs_with for test in point.tests}
    return replace(workload, tests=sorted({runs_with.get(name) or name for name in names}), open_ended=False)


def search_suite(
    range_: RangeRuns, exhaustive: bool, bisect: Callable[[RangeRuns, list[str]], Evidence]
) -> Evidence | None:
    """None unless two of the candidates ran several tests. ``bisect`` searches one test's range."""
    last = len(range_.candidates) - 1
    range_.run([index for index in (range(last + 1) if exhaustive else {0, last}) if index not in range_.runs])
    ran = [runs for _, runs in sorted(range_.runs.items()) if runs.trial and runs.point.status == "ok"]
    if len(ran) < 2 or all(len(tests.real(runs.point.tests)) < 2 for runs in ran):
        return None
    found, _ = judged(range_, [])
    found.points = [runs.point for _, runs in sorted(range_.runs.items())]
    [scan] = found.scans
    for before, after in pairwise(ran):
        assert before.trial and after.trial
        _Pair(range_, found, (before.trial, after.trial), (before.point, after.point)).search(bisect)
    scan.metrics = list(dict.fromkeys(change.metric for change in found.changes if change.like is None)) or ["peak"]
    scan.not_looked_at = [label for label in scan.candidates if all(label != point.label for point in found.points)]
    _conclude(scan, found, [runs.point for runs in ran], range_)
    return found


def _conclude(scan: Scan, found: Evidence, points: list[Point], range_: RangeRuns) -> None:
    first, last = points[0], points[-1]
    compared = [old for old, new in tests.pairs(first.tests, last.tests) if old and tests.is_comparable(old, new)]
    unused = not range_.workload.moves_with_package and all(scan.package in point.not_imported for point in points)
    scan.outcome, scan.reason = "changed" if found.changes else "unchanged", None
    if found.changes:
        return
    if scan.unsteady:
        scan.outcome, scan.reason = "inconclusive", f"{scan.unsteady[0]} differs between runs of one version"
    elif broken := [
        point
        for point in found.points
        if point.label in (scan.candidates[0], scan.candidates[-1]) and point not in (first, last)
    ]:
        scan.outcome, scan.reason = "no-answer", f"{short(broken[0].label)}: {broken[0].reason}"
    elif not tests.real(compared):
        scan.outcome, scan.reason = "no-answer", "no test gave figures on both sides"
    elif not any(first.metrics.get(f"peak@{test.id}") for test in compared):
        scan.outcome, scan.reason = "no-device", "no test that could be compared put anything on the device"
    elif unused and first.packages.keys() == last.packages.keys():
        scan.outcome, scan.reason = "no-answer", f"the tests never imported {scan.package}"


class _Pair:
    """Two neighbours among the candidates that ran the whole suite."""

    def __init__(
        self, range_: RangeRuns, found: Evidence, trials: tuple[Trial, Trial], points: tuple[Point, Point]
    ) -> None:
        self._range, self._found, self._trials, self._points = range_, found, trials, points
        self._experiment, self._scan = range_.experiment, found.scans[0]
        start, end = (self._scan.candidates.index(trial.label) for trial in trials)
        self._candidates = range_.candidates[start : end + 1]

    def search(self, bisect: Callable[[RangeRuns, list[str]], Evidence]) -> None:
        moved, followed = self._confirmed(), set[str]()
        while len(followed) < _MOST_SEARCHES and (waiting := sorted(moved.keys() - followed)):
            # Rises come first: the largest, and then those that stand for most others.
            amounts = Counter(_by(sizes) // MIB * bool(followed) for sizes in moved.values())
            weights = {
                each: (by > 0, amounts[by // MIB * bool(followed)], abs(by))
                for each in waiting
                for by in [_by(moved[each])]
            }
            leader = max(weights, key=weights.__getitem__)
            followed.add(leader)
            self._follow(leader, moved, bisect)
        ends = [trial.label for trial in self._trials]
        between = [candidate.title for candidate in self._candidates[1:-1]]
        like = Change(
            repro=self._scan.repro, package=self._scan.package, metric="", direction="fix", before=ends[0],
            after=ends[1], before_bytes=0, after_bytes=0, untested=between, confirmed=True,
        )  # fmt: skip
        self._found.changes += [_like(like, metric, sizes) for metric, sizes in moved.items()]

    def _moved(self, before: Point, after: Point) -> Moved:
        every = tests.moves(before.tests, after.tests, before.metrics, after.metrics)
        return {metric: (a, b) for metric, a, b in every if differs(a, b, self._experiment.threshold)}

    def _again(self, trials: Sequence[Trial], names: Sequence[str]) -> list[Point]:
        own = [replace(trial, workload=only(trial.workload, self._points[1], names), sample=1) for trial in trials]
        return self._experiment.measure(own)

    def _confirmed(self) -> Moved:
        """What moved or broke runs again, in a new process and without the others."""
        moved, failing = self._moved(*self._points), tests.newly_failing(self._points[0].tests, self._points[1].tests)
        if not (moved or failing):
            return {}
        self._experiment.say(f"Running the {len({*map(_test, moved), *failing}):,} tests that moved or failed again.")
        before, after = self._again(self._trials, [*map(_test, moved), *failing])
        # If they are all that ran, their failing makes the run fail.
        passes = {test.id for test in after.tests if test.outcome == "passed"}
        self._scan.newly_failing += [name for name in failing if name not in passes]
        again = self._moved(before, after)
        confirmed = {
            metric: moved[metric] for metric in moved if _by(again.get(metric, (0, 0))) * _by(moved[metric]) > 0
        }
        # A rise that is not seen again is no pass, since it may need the tests before it.
        self._scan.unsteady += [_test(metric) for metric in moved if metric not in confirmed and _by(moved[metric]) > 0]
        self._scan.unsteady += [name for name in failing if name in passes]
        return confirmed

    def _follow(self, leader: str, moved: Moved, bisect: Callable[[RangeRuns, list[str]], Evidence]) -> None:
        """Search one test, and take it out of ``moved`` with those that move alike at the same place."""
        range_, workload = self._range, only(self._range.workload, self._points[1], [_test(leader)])
        own = bisect(range_.over(self._candidates, workload=workload), [leader])
        if not own.changes:
            why = own.scans[0].reason or "it does not move when it runs alone"
            self._experiment.note(Note("not-traced", f"No cause was looked for in {_test(leader)}: {why}."))
            return
        del moved[leader]
        self._found.absorb(Evidence(own.points, scans=own.scans[1:], controls=own.controls, trials=own.trials))
        self._found.changes += own.changes
        for change in (change for change in own.changes if not change.within and moved):
            trials = [own.trials[label] for label in (change.before, change.after)]
            at_ends = [trial.label for trial in trials] == [trial.label for trial in self._trials]
            there = moved if at_ends else self._moved(*self._again(trials, [*map(_test, moved)]))
            by = change.after_bytes - change.before_bytes
            for metric in [each for each in moved if each in there and abs(_by(there[each]) - by) <= _ALIKE * abs(by)]:
                self._found.changes.append(_like(change, metric, there[metric]))
                del moved[metric]


def _by(sizes: tuple[int, int]) -> int:
    return sizes[1] - sizes[0]


def _test(metric: str) -> str:
    return metric.partition("@")[2]


def _like(change: Change, metric: str, sizes: tuple[int, int]) -> Change:
    direction: Direction = "regression" if _by(sizes) > 0 else "fix"
    return replace(
        change,
        metric=metric,
        direction=direction,
        before_bytes=sizes[0],
        after_bytes=sizes[1],
        cause=None,
        like=change.metric,
    )
