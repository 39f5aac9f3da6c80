"""The changes along a range, each attributed. Among commits, a merge is followed into the branch that it brought."""

from __future__ import annotations

from collections.abc import Sequence

from .. import search
from ..results.labels import short
from ..results.result import Change, Note, Scan, moves_between
from ..search import Step
from ..search.accounting import accounting_for
from ..versions.candidate import Candidate
from .confirm import untested
from .controls import attribute
from .evidence import Evidence
from .range_runs import RangeRuns

_MOST_MERGES = 4  # searched for one change that lies among untested commits


def find_changes(range_: RangeRuns, metrics: Sequence[str], exhaustive: bool = False) -> Evidence:
    found, steps = _scan(range_, metrics, exhaustive)
    [searched] = found.scans
    for step in steps:
        change = step.change(searched.repro, searched.package, searched.candidates)
        span = range_.candidates[step.before : step.after + 1]
        if span[-1].parents and (inner := _place_among_commits(range_, found, change, span)):
            found.changes += inner
            continue
        controls = attribute(range_.experiment, change, range_.runs[step.before], range_.runs[step.after])
        found.absorb(Evidence(controls=controls))
        found.changes.append(change)
    return found


def changes_within(outer: Change, commits: RangeRuns, found: Evidence) -> list[Change]:
    """The changes of ``outer``'s metric along a chain of commits. Their runs are added to ``found``."""
    if len(commits.candidates) < 2:
        return []
    inner = find_changes(commits, [outer.metric])
    inner.scans[0].within = outer.before, outer.after
    found.absorb(inner)
    return inner.changes


def _scan(range_: RangeRuns, metrics: Sequence[str], exhaustive: bool) -> tuple[Evidence, list[Step]]:
    """The evidence has no changes yet: the caller finds out whose doing each step is."""
    candidates, threshold = range_.candidates, range_.experiment.threshold
    count, workers = len(candidates), range_.experiment.runs_at_once(range_.workload)
    likely = [index for index, candidate in enumerate(candidates) if candidate.likely]
    while indices := search.next_steps(
        count, range_.readings(), metrics, threshold, likely=likely, exhaustive=exhaustive, at_once=workers
    ):
        range_.run(indices)
        points = [runs.point for runs in range_.runs.values()]
        if len(points) > 1 and all(point.missing_input for point in points):  # The versions between lack it too.
            found, steps = judged(range_, metrics)
            found.scans[0].reason = points[0].reason
            return found, steps
    return judged(range_, metrics)


def judged(range_: RangeRuns, metrics: Sequence[str]) -> tuple[Evidence, list[Step]]:
    """What the runs made so far show."""
    candidates, threshold = range_.candidates, range_.experiment.threshold
    count, labels = len(candidates), [candidate.title for candidate in candidates]
    verdict = search.judge(count, range_.readings(), metrics, threshold, labels=[short(label) for label in labels])
    searched = Scan(
        repro=range_.workload.name,
        package=candidates[0].package,
        metrics=list(metrics),
        candidates=labels,
        outcome=verdict.outcome,
        not_looked_at=[labels[index] for index in verdict.not_looked_at],
        reason=verdict.reason,
    )
    points = [untested(runs.point, verdict.short.get(index)) for index, runs in sorted(range_.runs.items())]
    trials = {runs.trial.label: runs.trial for runs in range_.runs.values() if runs.trial}
    found = Evidence(points, scans=[searched], trials=trials)

    ran = [point for point in found.points if point.ran]
    if ran and not any(point.used_device for point in ran):
        searched.outcome, searched.reason = "no-device", "the script never put anything on the device"
    # A commit that brings its own environment is also tested through its dependencies and its other projects.
    brought = moves_between(ran[0].packages, ran[-1].packages) if ran and range_.workload.per_commit else {}
    tested = {searched.package, *brought}
    unused = not range_.workload.moves_with_package and all(tested <= set(point.not_imported) for point in ran)
    if searched.outcome == "unchanged" and unused:
        searched.outcome, searched.reason = "no-answer", f"the script never imported {searched.package}"
    return found, verdict.steps


def _place_among_commits(range_: RangeRuns, found: Evidence, change: Change, span: list[Candidate]) -> list[Change]:
    """Name a commit only against its own parent. Where a merge brought the change, return the changes on its side."""
    before, after = span[0], span[-1]
    repository = range_.experiment.repository(after.package, after.repo)
    adjacent = before.label in after.parents
    if not adjacent and not repository.descends(before, after):
        message = f"{short(before.label)} is on a side branch: the {change.metric} change between it and "
        range_.experiment.note(
            Note("side-branch", f"{message}{short(after.label)} comes from that branch's own commits.")
        )
        return []
    merges = [pair for pair in zip(span, span[1:], strict=False) if len(pair[1].parents) > 1]
    if change.kind == "drift" or len(merges) > _MOST_MERGES:
        merges = []
    # A merged branch lacks what the main line gained meanwhile, so its last commit is not compared with the merge.
    sides = [
        chain[:-1] for pair in merges for chain in repository.sides(*pair, range_.workload.paths_in(after.package))
    ]
    inner = [each for side in sides for each in changes_within(change, range_.over(side), found)]
    if causes := accounting_for(change, [each for each in inner if not repository.already_has(before, each.after)]):
        return causes
    broken = {point.label for point in found.points if not point.ran}
    hiding = [side for side in sides if {side[0].label, side[-1].label} & broken]
    change.untested += [commit.label for side in hiding for commit in side if commit.label in broken]
    if adjacent and not change.untested:
        change.commit = after.commit
        if sides:
            message = f"No one commit that the merge {short(after.label)} brings in explains the {change.metric} change"
            range_.experiment.note(Note("merge", f"{message}; it may take both branches together."))
    return []
