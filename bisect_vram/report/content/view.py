"""A result, indexed for the questions that reports ask of it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cached_property

from ...results.result import Change, Commit, Point, Result, Scan
from ...results.tests import test_of
from ..render.words import short


def size(change: Change) -> int:
    return abs(change.after_bytes - change.before_bytes)


def weight(change: Change) -> tuple[bool, int]:
    """Running out of memory outweighs any number of bytes."""
    return change.lower_bound is not None, size(change)


def _undoes(change: Change, earlier: Change) -> bool:
    if change.direction == earlier.direction or not change.kind == earlier.kind == "step":
        return False
    if change.lower_bound or earlier.lower_bound:
        return bool(change.lower_bound and earlier.lower_bound)
    return abs(size(change) - size(earlier)) <= 0.1 * size(earlier)


def is_measured(point: Point) -> bool:
    """Whether the point's figures count. Those of a run that never used the GPU do not."""
    return point.status == "oom" or (point.status == "ok" and (point.used_device or bool(point.metrics.get("peak"))))


class ResultView:
    def __init__(self, result: Result) -> None:
        self.result, self.device = result, str(result.device)
        self._points: dict[tuple[str, str], list[Point]] = {}
        for point in result.points:
            self._points.setdefault((point.repro, point.label), []).append(point)
        self._narrower: dict[tuple[object, ...], list[Change]] = {}
        for change in result.changes:
            self._narrower.setdefault((change.repro, change.metric, change.within), []).append(change)
        spans = {(change.repro, change.before, change.after) for change in result.changes}
        #: The changes and scans that were asked for, without those that narrow them to commits.
        self.changes = [
            c for c in result.changes if c.like is None and (c.within is None or (c.repro, *c.within) not in spans)
        ]
        self.scans = [scan for scan in result.scans if scan.within is None]
        self.repros = list(dict.fromkeys(item.repro for item in self.scans or self.changes or result.points))

    def point(self, repro: str, label: str, package: str | None = None) -> Point | None:
        points = self._points.get((repro, label), [])
        return next((point for point in points if not package or point.package in (package, None)), None)

    def points(self, scan: Scan) -> list[Point]:
        """The points of the scan's candidates that were tried, oldest first."""
        tried = (self.point(scan.repro, label, scan.package) for label in scan.candidates)
        return [point for point in tried if point]

    def sides(self, change: Change) -> tuple[Point | None, Point | None]:
        return self._side(change, change.before), self._side(change, change.after)

    def _side(self, change: Change, label: str) -> Point | None:
        if change.kind != "variant":
            return self.point(change.repro, label, change.package)
        return next((p for p in self.result.points if label in (p.label, p.repro, p.repro.partition(":")[2])), None)

    def name(self, change: Change, label: str) -> str:
        """``4.46.0 (yanked)``."""
        point = self.point(change.repro, label, change.package)
        return short(label) + (" (yanked)" if point and point.yanked else "")

    def narrowed(self, change: Change) -> list[Change]:
        """The changes between commits that were found inside this one, widest first."""
        chain, waiting = [change], [change]
        while waiting:
            outer = waiting.pop(0)
            inner = self._narrower.get((outer.repro, outer.metric, (outer.before, outer.after)), [])
            fresh = [c for c in inner if c.package == change.package and all(c is not known for known in chain)]
            chain += fresh
            waiting += fresh
        return chain[1:]

    def commit(self, change: Change) -> Commit | None:
        """The commit to blame, if known. A drift has none, nor has a change that other packages caused."""
        return change.commit if change.kind == "step" and change.attribution != "others" else None

    def main_change(self) -> Change | None:
        """The first of the changes that are about as large as the largest."""
        if not self.changes:
            return None
        out_of_memory, largest = max(map(weight, self.changes))
        return self.headline(next(c for c in self.changes if weight(c) >= (out_of_memory, largest * 0.9)))

    def headline(self, change: Change) -> Change:
        """Of the metrics that changed at the same place, the one that the verdict tells."""
        place = change.repro, change.package, change.before, change.after
        told = [c for story in self.stories for c in story if (c.repro, c.package, c.before, c.after) == place]
        return max(told, key=weight)

    @cached_property
    def stories(self) -> list[list[Change]]:
        """A story is a change and those that undo it in turn. Of metrics with the same story, the largest is kept."""
        by_metric: dict[tuple[str, str, str], list[list[Change]]] = {}
        for change in self.changes:
            runs = by_metric.setdefault((change.repro, change.package, change.metric), [])
            if runs and _undoes(change, runs[-1][-1]):
                runs[-1].append(change)
            else:
                runs.append([change])
        stories: dict[tuple[tuple[str, ...], ...], list[Change]] = {}
        for story in (story for runs in by_metric.values() for story in runs):
            place = tuple((c.repro, c.package, c.before, c.after, c.direction) for c in story)
            stories[place] = max(stories.get(place, story), story, key=lambda told: weight(told[0]))
        return list(stories.values())

    def judged(self, repro: str) -> list[str]:
        result = self.result
        named = [metric for scan in result.scans if scan.repro == repro for metric in scan.metrics]
        if result.blame and result.blame.metric:
            named.append(result.blame.metric)
        named = named or [metric for info in result.repros if info.name == repro for metric in info.metrics]
        named += [change.metric for change in result.changes if change.like is None and change.repro == repro]
        return list(dict.fromkeys(named or ["peak", "residual"]))


def metrics_of(points: Iterable[Point], first: Sequence[str] = ()) -> list[str]:
    """Every metric that the points have, beginning with those of ``first``."""
    present = dict.fromkeys(
        metric for point in points for metric in point.metrics if metric in first or not test_of(metric)
    )
    return list(dict.fromkeys([*(metric for metric in first if metric in present), *present]))
