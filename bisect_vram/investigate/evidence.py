"""What an investigation ran and found."""

from __future__ import annotations

from typing import Any

from msgspec import Struct

from ..experiment.trial import Trial
from ..results.result import Change, Point, Scan


class Evidence(Struct):
    points: list[Point] = []
    changes: list[Change] = []
    scans: list[Scan] = []
    controls: list[Point] = []
    trials: dict[str, Trial] = {}  # by label

    def absorb(self, narrower: Evidence) -> None:
        """Take the runs of a search within this one, but not its changes."""
        for ours, theirs in ((self.points, narrower.points), (self.controls, narrower.controls)):
            known = {point.label for point in ours}
            ours += [point for point in theirs if point.label not in known]
        for scan in self.scans:
            scan.not_looked_at = [label for label in scan.not_looked_at if label not in narrower.trials]
        self.scans += [scan for scan in narrower.scans if scan not in self.scans]
        self.trials = narrower.trials | self.trials


def result_parts(*found: Evidence) -> dict[str, Any]:
    """The fields of a ``Result`` that hold all this evidence."""
    names = ("points", "changes", "scans", "controls")
    parts: dict[str, Any] = {name: [item for evidence in found for item in getattr(evidence, name)] for name in names}
    dates = [trial.lock.as_of for evidence in found for trial in evidence.trials.values()]
    return parts | {"as_of": max(filter(None, dates), default=None)}
