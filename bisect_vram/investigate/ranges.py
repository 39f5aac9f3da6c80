"""The steps of one search."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec import Struct

from .. import search
from ..envs.lock import Lock
from ..results.result import Change, Note, Point, Scan
from ..search.accounting import accounting_for
from ..session.session import Lab, Trial
from ..support.errors import InputError
from ..support.processes import in_parallel
from ..versions.candidate import Candidate
from ..workloads.workload import Workload
from .backwards import reach_back
from .controls import attribute
from .range_runs import Line, short

_MOST_MERGES = 4  # searched for one change that lies among untested commits


class Findings(Struct):
    points: list[Point] = []
    changes: list[Change] = []
    scans: list[Scan] = []
    controls: list[Point] = []
    trials: dict[str, Trial] = {}  # by label

    def absorb(self, other: Findings) -> None:
        """Take the evidence of a narrower search, but not its changes."""
        for name in ("points", "controls"):
            known = {point.label for point in getattr(self, name)}
            getattr(self, name).extend(point for point in getattr(other, name) if point.label not in known)
        self.scans += [scan for scan in other.scans if scan not in self.scans]
        self.trials = other.trials | self.trials


def bisect(
    lab: Lab,
    workload: Workload,
    candidates: Sequence[Candidate],
    metrics: Sequence[str],
    *,
    hold: Lock | None = None,
    pins: Sequence[Candidate] = (),
    exhaustive: bool = False,
    commits: bool = False,
    backwards: bool = False,
) -> Findings:
    """Find every change along ``candidates``, with ``pins`` and the packages of ``hold`` kept still."""
    line = Line(lab, workload, candidates, hold, pins)
    with lab.forking():
        if backwards and not exhaustive:
            start = reach_back(line, metrics)
            line = Line(lab, workload, candidates[start:], line.hold, pins)
        found = _search(line, metrics, exhaustive)
        if commits:
            for change in [change for change in found.changes if not line.candidates[0].commit]:
                _narrow_to_commit(line, found, change)
    if lab.options.explain:
        _explain(lab, workload, found)
    return found


def _search(line: Line, metrics: Sequence[str], exhaustive: bool = False) -> Findings:
    lab, candidates = line.lab, line.candidates
    count, threshold, labels = len(candidates), lab.options.threshold, [candidate.label for candidate in candidates]
    likely = [index for index, candidate in enumerate(candidates) if candidate.likely]
    while indices := search.next_steps(
        count, line.readings(), metrics, threshold, likely=likely, exhaustive=exhaustive
    ):
        line.run(indices)
    readings = line.readings()
    verdict = search.findings(count, readings, metrics, threshold, labels=[short(label) for label in labels])
    scan = Scan(
        repro=line.workload.name,
        package=candidates[0].package,
        metrics=list(metrics),
        candidates=labels,
        outcome=verdict.outcome,
        not_looked_at=[labels[index] for index in verdict.not_looked_at],
        reason=verdict.reason,
    )
    found = Findings(line.points(), scans=[scan], trials={trial.label: trial for trial in line.trials.values()})
    ran = [point for point in found.points if point.status in ("ok", "oom")]
    if ran and not any(point.used_device for point in ran):
        scan.outcome, scan.reason = "no-device", "the script never put anything on the device"
    unused = not line.workload.upstream and all(scan.package in point.not_imported for point in ran)
    if scan.outcome == "unchanged" and unused:
        scan.outcome, scan.reason = "no-answer", f"the script never imported {scan.package}"
    for step in verdict.steps:
        change = Change(
            repro=scan.repro,
            package=scan.package,
            metric=step.metric,
            direction=step.direction,
            before=labels[step.before],
            after=labels[step.after],
            before_bytes=step.before_bytes,
            after_bytes=step.after_bytes,
            untested=[labels[index] for index in step.untested],
            kind=step.kind,
            lower_bound=step.lower_bound,
            confirmed=step.confirmed,
        )
        span = candidates[step.before : step.after + 1]
        if span[-1].commit and (inner := _place_among_commits(line, found, change, span)):
            found.changes += inner
            continue
        sides = (step.before, step.after)
        controls = attribute(lab, change, [line.trials[side] for side in sides], [readings[side] for side in sides])
        found.absorb(Findings(controls=controls))
        found.changes.append(change)
    return found


def _place_among_commits(line: Line, found: Findings, change: Change, span: list[Candidate]) -> list[Change]:
    """Name a commit only against its own parent. Where a merge brought the change, return the changes on its side."""
    from ..versions.git import Repository

    before, after = span[0], span[-1]
    repository = Repository.open(after.package, after.repo)
    adjacent = before.label in after.parents
    if not adjacent and not repository.descends(before, after):
        message = f"{short(before.label)} is on a side branch: the {change.metric} change between it and "
        line.lab.note(Note("side-branch", f"{message}{short(after.label)} comes from that branch's own commits."))
        return []
    merges = [pair for pair in zip(span, span[1:], strict=False) if len(pair[1].parents) > 1]
    if change.kind == "drift" or len(merges) > _MOST_MERGES:
        merges = []
    # A side lacks what the main line gained since the fork, so its last commit is not compared with the merge.
    sides = [chain[:-1] for pair in merges for chain in repository.sides(*pair, _paths(line.workload))]
    inner = [each for side in sides for each in _narrow(line, found, change, side, line.hold)]
    if causes := accounting_for(change, [each for each in inner if not repository.already_has(before, each.after)]):
        return causes
    broken = {point.label for point in found.points if point.status not in ("ok", "oom")}
    hiding = [side for side in sides if {side[0].label, side[-1].label} & broken]
    change.untested += [commit.label for side in hiding for commit in side if commit.label in broken]
    if adjacent and not change.untested:
        change.commit = after.commit
        if sides:
            message = f"No one commit that the merge {short(after.label)} brings in explains the {change.metric} change"
            line.lab.note(Note("merge", f"{message}; it may take both sides together."))
    return []


def _narrow(line: Line, found: Findings, outer: Change, chain: list[Candidate], hold: Lock | None) -> list[Change]:
    """The changes of ``outer``'s metric along a chain of commits."""
    if len(chain) < 2:
        return []
    inner = _search(Line(line.lab, line.workload, chain, hold, line.pins), [outer.metric])
    inner.scans[0].within = outer.before, outer.after
    found.absorb(inner)
    return inner.changes


def _narrow_to_commit(line: Line, found: Findings, change: Change) -> None:
    from ..versions.git import Repository

    lab, package = line.lab, change.package
    pair = f"{package} {change.before} and {change.after}"
    if change.attribution == "others" or change.kind == "drift":
        lab.note(Note("no-commit", f"No single commit between {pair} is behind the {change.metric} change."))
        return
    try:
        repository = Repository.open(package, lab.resolver.repo_of(package), lab.progress)
        chain = repository.line(
            repository.tag_of(change.before), repository.tag_of(change.after), _paths(line.workload)
        )
    except InputError as error:
        lab.note(Note("no-commit", f"The commits between {pair} could not be searched: {error}"))
        return
    hold = found.trials[change.after].lock
    assert isinstance(hold, Lock)
    causes = accounting_for(change, _narrow(line, found, change, chain, hold))
    for cause in causes:
        cause.within = change.before, change.after
    found.changes += causes
    if len(causes) == 1:
        change.commit = causes[0].commit
    elif not causes:
        lab.note(Note("no-commit", f"The {change.metric} change was not found in the commits between {pair}."))


def _explain(lab: Lab, workload: Workload, found: Findings) -> None:
    """A release pair that was narrowed shares the cause of its commit."""
    if not found.changes:
        return
    from ..explain import explain_change

    narrowed = {(change.within, change.metric): change for change in found.changes if change.within}

    def explain(change: Change) -> None:
        change.cause = explain_change(lab, change, found.trials[change.before], found.trials[change.after])

    outer = [(change, narrowed.get(((change.before, change.after), change.metric))) for change in found.changes]
    in_parallel(explain, [change for change, inner in outer if not inner], lab.workers_for([workload]) // 2)
    for change, inner in outer:
        if inner:
            change.cause = inner.cause


def _paths(workload: Workload) -> list[str]:
    return workload.upstream.paths if workload.upstream else []
