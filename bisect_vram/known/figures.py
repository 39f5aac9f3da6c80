"""A history's figures by release, for versions that it may never have measured."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import pairwise, takewhile

from packaging.version import Version

from ..report.history import steps
from ..results.check import Effect
from ..results.history import LESS_WORK, Finding, History, Line, as_version
from ..results.labels import is_commit
from ..results.result import Change


class Figures:
    """Of one package on one device."""

    def __init__(self, history: History, package: str, device: str) -> None:
        picks = history.versions.get(package, [])
        self.labels = [pick.label for pick in picks]
        self.place = {label: place for place, label in enumerate(self.labels)}
        names = {pick.label: pick.name if pick.commit else pick.label for pick in picks}
        #: By label. A commit is a release only if it is a tag.
        self.releases = {
            label: number for label, name in names.items() if not is_commit(name) and (number := as_version(name))
        }
        self.lines: dict[str, list[Line]] = {}
        for line in history.lines:
            if (line.package, line.device) == (package, device):
                self.lines.setdefault(line.scenario, []).append(line)

    def up_to(self, label: str) -> Version | None:
        """The release itself or, for a commit, the last one before it."""
        return self._first_release(reversed(self.labels[: self.place[label] + 1]))

    def from_on(self, label: str | None) -> Version | None:
        """The release itself or, for a commit, the first one after it."""
        return self._first_release(self.labels[self.place[label] :]) if label in self.place else None

    def _first_release(self, labels: Iterable[str]) -> Version | None:
        return next((self.releases[label] for label in labels if label in self.releases), None)

    def measured(self, scenario: str) -> dict[Version, str]:
        """The releases on which it gave a figure, with their labels."""
        ran = (label for line in self.lines.get(scenario, []) for label in steps.with_figures(line, list(line.figures)))
        return {self.releases[label]: label for label in ran if label in self.releases}

    def effects(self, rise: Finding) -> list[Effect]:
        """A finding states only its largest scenario. The others rose by other amounts, and may be fixed apart."""
        own = Effect(scenario=rise.scenario, metric=rise.metric, bytes=rise.bytes, fixed=rise.fixed)
        return [own, *(self._effect(rise, scenario) for scenario in rise.also_in)]

    def _effect(self, rise: Finding, scenario: str) -> Effect:
        lines = sorted(self._comparable(scenario), key=lambda line: line.metric != rise.metric)
        start, end = self.place[rise.before], self.place[rise.introduced]
        for line in lines:
            for before, after in pairwise(steps.with_figures(line, self._oldest_first(line))):
                change = self.place[before] <= start and end <= self.place[after] and steps.step_on(line, before, after)
                if change and change.direction == "regression":
                    size, fixed = change.after_bytes - change.before_bytes, self._fix(change, after)
                    return Effect(scenario=scenario, metric=line.metric, bytes=size, fixed=fixed)
        return Effect(scenario=scenario, metric=rise.metric, bytes=None, fixed=rise.fixed)

    def _fix(self, rise: Change, start: str) -> str | None:
        lines = (line for line in self._comparable(rise.repro) if line.metric == rise.metric)
        fixes = (steps.undone_at(rise, line, self._since(line, start)) for line in lines)
        return min(filter(None, fixes), key=self.place.__getitem__, default=None)

    def saving(self, fall: Finding, start: str) -> int | None:
        """What is left of a fall for someone on ``start``, after the rises in between. None if no figures lead there.

        Figures of two lines are never compared: the way goes from line to line at the versions that they share.
        """
        lines = [line for line in self._comparable(fall.scenario) if line.metric == fall.metric]
        total, at = 0, start
        while at != fall.introduced:
            onward = [
                (self.place[label], label, size - first)
                for line in lines
                if isinstance(first := line.figures.get(at), int)
                for label in self._since(line, at)[1:]
                if isinstance(size := line.figures[label], int) and self.place[label] <= self.place[fall.introduced]
            ]
            if not onward:
                return None
            _, at, difference = max(onward)
            total += difference
        after = fall.change.after_bytes
        counts = total < 0 and steps.differ(lines[0], after - total, after)
        return max(total, fall.bytes) if counts else 0

    def _comparable(self, scenario: str) -> list[Line]:
        return [line for line in self.lines.get(scenario, []) if line.script]

    def _oldest_first(self, line: Line) -> list[str]:
        return sorted(line.figures, key=self.place.__getitem__)

    def _since(self, line: Line, start: str) -> list[str]:
        later = (label for label in self._oldest_first(line) if self.place[label] >= self.place[start])
        return list(takewhile(lambda label: line.figures[label] != LESS_WORK, later))
