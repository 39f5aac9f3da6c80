"""One search along one range: its runs, its outcome, and the changes between neighbours."""

from __future__ import annotations

from collections.abc import Sequence

from .. import search
from ..results.labels import short
from ..results.result import Scan
from ..search import Step
from .evidence import Evidence
from .range_runs import RangeRuns


def scan(line: RangeRuns, metrics: Sequence[str], exhaustive: bool = False) -> tuple[Evidence, list[Step]]:
    """The evidence has no changes yet: the caller finds out whose doing each step is."""
    candidates, threshold = line.candidates, line.session.threshold
    count, labels = len(candidates), [candidate.label for candidate in candidates]
    likely = [index for index, candidate in enumerate(candidates) if candidate.likely]
    while indices := search.next_steps(
        count, line.readings(), metrics, threshold, likely=likely, exhaustive=exhaustive
    ):
        line.run(indices)
    verdict = search.judge(count, line.readings(), metrics, threshold, labels=[short(label) for label in labels])
    searched = Scan(
        repro=line.workload.name,
        package=candidates[0].package,
        metrics=list(metrics),
        candidates=labels,
        outcome=verdict.outcome,
        not_looked_at=[labels[index] for index in verdict.not_looked_at],
        reason=verdict.reason,
    )
    runs = [each for _, each in sorted(line.runs.items())]
    trials = {each.trial.label: each.trial for each in runs if each.trial}
    found = Evidence([each.point for each in runs], scans=[searched], trials=trials)

    ran = [point for point in found.points if point.ran]
    if ran and not any(point.used_device for point in ran):
        searched.outcome, searched.reason = "no-device", "the script never put anything on the device"
    unused = not line.workload.upstream and all(searched.package in point.not_imported for point in ran)
    if searched.outcome == "unchanged" and unused:
        searched.outcome, searched.reason = "no-answer", f"the script never imported {searched.package}"
    return found, verdict.steps
