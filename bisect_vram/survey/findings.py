"""From the steps that single runs of many scenarios show to findings, each confirmed and proved by one scenario."""

from __future__ import annotations

import threading
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from ..investigate.changes import judged
from ..investigate.evidence import Evidence
from ..investigate.range_runs import RangeRuns
from ..investigate.ranges import bisect
from ..results.findings import boundary_of, finding_of, rank
from ..results.result import Change
from ..search import Step

Wanted = Callable[[RangeRuns, Step], bool]


@dataclass
class _Lead:
    """A step of one scenario, and what became of it."""

    range_: RangeRuns
    step: Step
    change: Change
    found: Evidence = field(default_factory=Evidence)

    def explain(self) -> None:
        from ..investigate.recordings import explain_change

        before, after = (self.range_.runs[index].trial for index in (self.step.before, self.step.after))
        assert before and after
        self.change.cause = explain_change(self.range_.experiment, self.change, before, after)

    def confirm(self, commits: bool) -> None:
        """All that a range gets, for the stretch of this step: repeats, controls, a cause and a proof."""
        first, last = self.step.before, self.step.after
        part = self.range_.over(self.range_.candidates[first : last + 1])
        part.runs = {index - first: runs for index, runs in self.range_.runs.items() if first <= index <= last}
        self.found = bisect(part, [self.step.metric], commits=commits)
        del self.found.scans[0]

    def follow(self, leader: Change) -> None:
        """It keeps its own figures and cause, and stays unconfirmed. The leader's controls stand for it."""
        control = leader.control and f"In {leader.repro}: {leader.control}"
        told = {"attribution": leader.attribution, "also_moved": leader.also_moved, "control": control}
        self.found.changes.append(replace(self.change, **told))


def confirm_findings(
    ranges: Sequence[RangeRuns], wanted: Wanted, *, commits: bool = False, settled: Sequence[Change] = ()
) -> list[Evidence]:
    """The evidence of each range. The largest step of a finding is settled, unless one of ``settled`` stands for it."""
    leads = []
    for range_ in ranges:
        evidence, steps = judged(range_, range_.workload.metrics)
        [scan] = evidence.scans
        leads += [
            _Lead(range_, s, s.change(scan.repro, scan.package, scan.candidates)) for s in steps if wanted(range_, s)
        ]
    leads.sort(key=lambda lead: (lead.step.after, lead.step.before, rank(lead.change)))
    turns = {range_: threading.Lock() for range_ in ranges}  # Two steps of one scenario may share a candidate's runs.

    def confirm_boundary(boundary: Hashable) -> None:
        here = [lead for lead in leads if boundary_of(lead.change) == boundary]
        known, experiment = [change for change in settled if boundary_of(change) == boundary], here[0].range_.experiment
        if (
            experiment.options.explain and len(here) + len(known) > 1
        ):  # Only its cause tells which finding a step is of.
            experiment.each(_Lead.explain, here)
        leaders = [change for change in known if change.confirmed]
        for lead in here:
            if leader := next((each for each in leaders if _stands_for(each, lead.change)), None):
                lead.follow(leader)
            else:
                with turns[lead.range_]:
                    lead.confirm(commits)
                leaders += [change for change in lead.found.changes if change.confirmed]

    # The most crowded first, so that no core waits for it at the end.
    boundaries = [boundary for boundary, _ in Counter(boundary_of(lead.change) for lead in leads).most_common()]
    if ranges:
        ranges[0].experiment.each(confirm_boundary, boundaries)

    found = {range_: judged(range_, range_.workload.metrics)[0] for range_ in ranges}
    for lead in leads:
        found[lead.range_].absorb(lead.found)
        found[lead.range_].changes += lead.found.changes
    return list(found.values())


def _stands_for(leader: Change, change: Change) -> bool:
    return finding_of(leader) == finding_of(replace(change, attribution=leader.attribution))
