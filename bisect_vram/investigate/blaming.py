"""From a good and a bad environment to the package, and then the release, that moved a metric."""

from __future__ import annotations

from collections.abc import Mapping

from ..envfiles import Stated
from ..experiment.experiment import Experiment
from ..results.result import Blame, Note, Point
from ..support.text import some
from ..workloads.workload import Workload
from .confirm import note_widened, other_metrics
from .culprits import Causes, Group, find_causes
from .endpoints import Endpoints
from .evidence import Evidence
from .mixture_runs import GOOD, MixtureRuns
from .mixtures import Mixtures
from .releases import narrow

_FAILURES = {
    "failed": "failed",
    "unresolved": "could not be installed",
    "timeout": "timed out",
    "absent": "lacks the scenario",
}


def blame_between(
    experiment: Experiment, good: Stated, bad: Stated, workload: Workload
) -> tuple[Blame, list[Evidence]]:
    """``good`` may be the older environment or the newer. The first evidence holds the two ends and their mixtures."""
    ends = Endpoints(experiment, workload, good, bad)
    ends.establish()
    verdict = Blame(good=dict(ends.good.stated.packages), bad=dict(ends.bad.stated.packages))
    points = [end.point for end in (ends.good, ends.bad) if end.point]
    if not ends_ran(points, verdict, Mixtures.side):
        return verdict, [Evidence(points)]

    mixtures = Mixtures(experiment, ends.good.runs(ends.workload), ends.bad.runs(ends.workload), ends.bad.pins)
    for side, stated in enumerate((verdict.good, verdict.bad)):
        stated.update({name: version for name, move in mixtures.moves.items() if (version := move[side])})
    if mixtures.moves:
        moves = (f"{name} {old or 'absent'} → {new or 'absent'}" for name, (old, new) in mixtures.moves.items())
        experiment.say(f"From good to bad: {some(moves, 12)}.")
    found = narrow(mixtures, judge(mixtures, verdict))
    if verdict.outcome == "unchanged" and (not_tried := ends.not_tried()):
        verdict.outcome = "no-answer"
        verdict.reason = f"nothing else moves the memory, and these differences could not be run: {some(not_tried)}"
    return verdict, [Evidence(mixtures.points(), trials=mixtures.trials()), *found]


def ends_ran(points: list[Point], verdict: Blame, side: str) -> bool:
    """Whether the good and the bad side both gave figures. If not, the verdict says why."""
    if broken := [point for point in points if not point.ran]:
        verdict.reason = f"the {broken[0].label} {side} {_FAILURES[broken[0].status]}: {broken[0].reason}"
    elif idle := [point.label for point in points if point.idle]:
        verdict.outcome = "no-device"
        verdict.reason = f"the script put nothing on the device with the {idle[0]} {side}" if len(idle) == 1 else None
    return all(point.ran and not point.idle for point in points)


def judge(mixtures: MixtureRuns, verdict: Blame) -> list[Group]:
    """Fill in the verdict, and return the confirmed causes."""
    metrics = list(mixtures.workload.metrics)
    if "peak" not in metrics and any(point.status == "oom" for point in mixtures.points()):
        metrics.append("peak")  # Running out of memory shows in nothing else.
    outcomes = {metric: mixtures.compare(GOOD, mixtures.bad, metric) for metric in metrics}
    if "same" in outcomes.values() and set(outcomes.values()) <= {"same", "unknown"}:
        ends = {side: mixtures.runs[chosen].reading for side, chosen in enumerate((GOOD, mixtures.bad))}
        others = other_metrics(mixtures.experiment, mixtures.workload, ends)
        wider = {metric: mixtures.compare(GOOD, mixtures.bad, metric) for metric in others}
        if wider := {metric: outcome for metric, outcome in wider.items() if outcome in ("regression", "fix")}:
            note_widened(mixtures.experiment, mixtures.workload, list(wider))
            outcomes, metrics = {**wider}, list(wider)
    moved = [metric for metric in metrics if outcomes[metric] == "regression"]
    if not moved and (moved := [metric for metric in metrics if outcomes[metric] == "fix"]):
        mixtures.experiment.note(
            Note("environment", f"The bad {mixtures.side} has the lower {moved[0]}. Are the two swapped?")
        )
    if not moved:
        _explain_no_change(mixtures, outcomes, verdict)
        return []

    causes = [find_causes(mixtures, metric, outcomes[metric]) for metric in moved]
    groups = [group for each in causes for group in each.groups if group.step]
    verdict.metric = groups[0].metric if groups else moved[0]
    if not groups:
        verdict.outcome, verdict.reason = "inconclusive", "the difference went away when the runs were repeated"
        return []
    culprits = frozenset[str]().union(*(group.culprits for group in groups))
    verdict.outcome = "changed"
    verdict.culprits = {name: move for name, move in mixtures.moves.items() if name in culprits}
    verdict.cleared = [name for name in mixtures.moves if all(name in each.cleared for each in causes)]
    verdict.reason = " ".join(dict.fromkeys(_caveats(mixtures, causes, groups))) or None
    return groups


def _explain_no_change(mixtures: MixtureRuns, outcomes: Mapping[str, str], verdict: Blame) -> None:
    ends = mixtures.points()[:2]
    verdict.metric = next(iter(outcomes)) if len(outcomes) == 1 else None
    good, bad = (mixtures.runs[chosen].reading for chosen in (GOOD, mixtures.bad))
    if undone := good.short_of(bad):
        verdict.reason = f"the good {mixtures.side} did less work than the bad one: {undone}"
    elif undone := bad.short_of(good):
        verdict.reason = f"the bad {mixtures.side} did less work than the good one: {undone}"
    elif "noisy" in outcomes.values():
        verdict.outcome, verdict.reason = "inconclusive", f"runs of one {mixtures.side} differ too much from each other"
    elif "same" in outcomes.values():
        verdict.outcome = "unchanged"
        verdict.reason = None if mixtures.moves else "the packages that the repro uses are the same in both"
    elif all(point.status == "oom" for point in ends):
        verdict.reason = f"both {mixtures.side}s ran out of memory; try a larger --capacity"
    else:
        absent = {metric: why for point in ends for metric, why in point.absent.items()}
        verdict.reason = "; ".join(f"{metric}: {absent.get(metric, 'no run gave it')}" for metric in outcomes)


def _caveats(mixtures: MixtureRuns, causes: list[Causes], groups: list[Group]) -> list[str]:
    def listed(names: frozenset[str]) -> str:
        return some(name for name in mixtures.moves if name in names)

    caveats = []
    for group in groups:
        if not group.needed and len(group.changes) > 1:
            caveats.append(
                f"{listed(group.changes)} cannot be separated: no environment with only some of them could be run."
            )
        elif dragged := group.changes - group.culprits:
            caveats.append(f"{listed(dragged)} had to change with {listed(group.needed)}, but alone did not do it.")
        if len(group.needed) > 1:
            caveats.append(f"It takes all of {listed(group.needed)} to change {group.metric}.")
        if len(groups) > 1:
            where = f" on top of {listed(group.base)}" if group.base else ""
            caveats.append(f"Changing only {listed(group.changes)}{where} moves {group.metric}.")
    explained = frozenset[str]().union(*(group.changes for group in groups))
    if open_ := frozenset[str]().union(*(mixtures.bad - each.cleared for each in causes)) - explained:
        caveats.append(f"{listed(open_)} could not be cleared.")
    return caveats
