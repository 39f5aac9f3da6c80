"""From the steps that single runs of many scenarios show to findings, each confirmed and proved by one scenario."""

from __future__ import annotations

import threading
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from ..results.findings import boundary_of, finding_of, rank
from ..results.result import Change
from ..search import Step
from ..session.session import overlapping
from ..support.processes import in_parallel
from .changes import judged
from .evidence import Evidence
from .range_runs import RangeRuns
from .ranges import bisect

Wanted = Callable[[RangeRuns, Step], bool]


@dataclass
class _Lead:
    """A step of one scenario, and what became of it."""

    line: RangeRuns
    step: Step
    change: Change
    found: Evidence = field(default_factory=Evidence)

    def explain(self) -> None:
        from ..explain import explain_change

        before, after = (self.line.runs[index].trial for index in (self.step.before, self.step.after))
        assert before and after
        self.change.cause = explain_change(self.line.session, self.change, before, after)

    def settle(self, commits: bool) -> None:
        """All that a range gets, for the stretch of this step: repeats, controls, a cause and a proof."""
        first, last = self.step.before, self.step.after
        part = self.line.over(self.line.candidates[first : last + 1])
        part.runs = {index - first: runs for index, runs in self.line.runs.items() if first <= index <= last}
        self.found = bisect(part, [self.step.metric], commits=commits)
        del self.found.scans[0]

    def follow(self, leader: Change) -> None:
        """It keeps its own figures and cause, and stays unconfirmed. The leader's controls stand for it."""
        control = leader.control and f"In {leader.repro}: {leader.control}"
        told = {"attribution": leader.attribution, "also_moved": leader.also_moved, "control": control}
        self.found.changes.append(replace(self.change, **told))


def settle(
    lines: Sequence[RangeRuns], wanted: Wanted, *, commits: bool = False, settled: Sequence[Change] = ()
) -> list[Evidence]:
    """The evidence of each line. The largest step of a finding is settled, unless one of ``settled`` stands for it."""
    leads = []
    for line in lines:
        evidence, steps = judged(line, line.workload.metrics)
        [scan] = evidence.scans
        leads += [_Lead(line, s, s.change(scan.repro, scan.package, scan.candidates)) for s in steps if wanted(line, s)]
    leads.sort(key=lambda lead: (lead.step.after, lead.step.before, rank(lead.change)))
    turns = {line: threading.Lock() for line in lines}  # Two steps of one scenario may share a candidate's runs.

    def settle_boundary(boundary: Hashable) -> None:
        here = [lead for lead in leads if boundary_of(lead.change) == boundary]
        known, session = [change for change in settled if boundary_of(change) == boundary], here[0].line.session
        if session.options.explain and len(here) + len(known) > 1:  # Only its cause tells which finding a step is of.
            in_parallel(_Lead.explain, here, session.workers_for([lead.line.workload for lead in here]) // 2)
        leaders = [change for change in known if change.confirmed]
        for lead in here:
            if leader := next((each for each in leaders if _stands_for(each, lead.change)), None):
                lead.follow(leader)
            else:
                with turns[lead.line]:
                    lead.settle(commits)
                leaders += [change for change in lead.found.changes if change.confirmed]

    # The most crowded first, so that no core waits for it at the end.
    boundaries = [boundary for boundary, _ in Counter(boundary_of(lead.change) for lead in leads).most_common()]
    in_parallel(settle_boundary, boundaries, overlapping(line.session for line in lines))

    found = {line: judged(line, line.workload.metrics)[0] for line in lines}
    for lead in leads:
        found[lead.line].absorb(lead.found)
        found[lead.line].changes += lead.found.changes
    return list(found.values())


def _stands_for(leader: Change, change: Change) -> bool:
    return finding_of(leader) == finding_of(replace(change, attribution=leader.attribution))
