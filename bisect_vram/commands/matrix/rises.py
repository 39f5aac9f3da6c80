"""A cell uses more than the one that it follows: is that true, and which package and release did it?

The earlier cell is a good environment and tonight's a bad one, so the steps are those of ``blame``.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from msgspec.structs import replace

from ...envs.lock import Lock, Source
from ...experiment.experiment import Experiment
from ...experiment.trial import Trial
from ...investigate.confirm import Runs, confirm
from ...investigate.culprits import Group, find_causes
from ...investigate.evidence import Evidence
from ...investigate.mixture_runs import GOOD
from ...investigate.mixtures import Mixtures
from ...investigate.range_runs import RangeRuns
from ...investigate.releases import narrow, search_releases, whole_move
from ...investigate.suites import only
from ...results.labels import is_commit
from ...results.matrix import Cell, Reference
from ...results.result import Change, Note, moves_between
from ...results.tests import test_of
from ...search import Step, differs
from ...support.errors import Unresolvable
from ...survey.findings import confirm_findings
from ...survey.search import is_standing_rise
from .baseline import as_reference
from .plan import GridPlan


@dataclass
class Rise:
    grid_plan: GridPlan
    cell: Cell
    earlier: Reference
    bad: Runs
    metrics: list[str]  # those that rose
    doubt: str | None = None  # why it could be neither confirmed nor dismissed

    def size(self, metric: str) -> int:
        return self.bad.point.figures.get(metric, 0) - self.earlier.metrics.get(metric, 0)

    def is_explained_by(self, changes: Sequence[Change]) -> bool:
        for metric in self.metrics:
            own = [change for change in changes if change.metric == metric]
            tonight = self.earlier.metrics.get(metric, 0) + self.size(metric)
            left = self.size(metric) - sum(change.after_bytes - change.before_bytes for change in own)
            unexplained = left > 0 and differs(tonight - left, tonight, self.grid_plan.experiment.threshold.of(metric))
            if not own or (unexplained and not any(change.lower_bound for change in own)):
                return False
        return True


def investigate_rises(rises: Sequence[Rise]) -> Iterator[tuple[Rise, Change, Evidence]]:
    """For rises between the same two environments. The largest is blamed, and the others are tried at its boundary."""
    waiting = sorted(rises, key=lambda rise: -max(map(rise.size, rise.metrics)))
    while waiting:
        first, *waiting = waiting
        shared: list[list[Change]] = [[] for _ in waiting]
        for leader, search in _investigate(first):
            yield first, leader, search
            for rise, changes, evidence in zip(waiting, shared, _at_boundary(waiting, leader, search), strict=False):
                changes += evidence.changes
                yield from ((rise, change, evidence) for change in evidence.changes)
        waiting = [rise for rise, changes in zip(waiting, shared, strict=True) if not rise.is_explained_by(changes)]


def _at_boundary(rises: Sequence[Rise], leader: Change, search: Evidence) -> list[Evidence]:
    """What each repro does in the two environments of a change. There is nothing if it names no release."""
    trials = [search.trials[label] for label in (leader.before, leader.after) if label in search.trials]
    candidates = [trial.candidate for trial in trials if trial.candidate]
    if len(candidates) < 2 or not rises:
        return []
    grid_plan, cell = rises[0].grid_plan, rises[0].cell
    experiment, pins = (
        grid_plan.experiment,
        [pin for pin in grid_plan.pins(cell.picks) if pin.package != leader.package],
    )
    ranges = [RangeRuns(experiment, rise.grid_plan.workload, candidates, trials[1].lock, pins) for rise in rises]
    for index, trial in enumerate(trials):
        own = [replace(trial, workload=range_.workload) for range_ in ranges]
        for range_, each, point in zip(ranges, own, experiment.measure(own), strict=True):
            range_.runs[index] = Runs(each, [point])
    found = confirm_findings(ranges, is_standing_rise, settled=[leader])
    # These ran at the two ends only, however far apart those are.
    labels = next(scan.candidates for scan in search.scans if {leader.before, leader.after} <= {*scan.candidates})
    for change in (change for evidence in found for change in evidence.changes):
        change.untested = labels[labels.index(leader.before) + 1 : labels.index(leader.after)]
    return found


def _investigate(risen_cell: Rise) -> list[tuple[Change, Evidence]]:
    """Each regression found, with the search that it came from."""
    grid_plan, earlier, bad, metrics = risen_cell.grid_plan, risen_cell.earlier, risen_cell.bad, risen_cell.metrics
    assert bad.trial
    experiment = grid_plan.experiment
    trial = earlier_trial(grid_plan, earlier, bad.trial)
    if names := [name for name in map(test_of, metrics) if name]:  # Only the tests that rose need run from here on.
        metrics, workload = list(filter(test_of, metrics)), only(grid_plan.workload, bad.point, names)
        trial, tonight = replace(trial, workload=workload), replace(bad.trial, workload=workload)
        bad = Runs(tonight, experiment.measure([tonight]))
    assert bad.trial
    where = f"{grid_plan.grid.repro} with {bad.trial.label} uses more {' and '.join(metrics)} than before, but"
    if trial.lock.key == bad.trial.lock.key:
        experiment.note(Note("no-regression", f"{where} no package differs: the repro or its settings changed."))
        return []

    # The earlier environment is run again tonight, since the repro or this tool may be what changed.
    good = figures = Runs(trial, experiment.measure([trial]))
    if not good.reading.ran:
        saved = replace(good.point, status="oom" if earlier.state == "oom" else "ok", metrics=earlier.metrics)
        figures = Runs(None, [replace(saved, used_device=True)])
    verdict = confirm(experiment, figures, bad, metrics)
    rises = [step for step in verdict.steps if step.direction == "regression"]
    if not rises:
        noisy = verdict.outcome == "inconclusive"
        why = (
            "its runs differ too much from each other to tell" if noisy else "not when both environments are run again"
        )
        experiment.note(Note("inconclusive" if noisy else "no-regression", f"{where} {why}."))
        risen_cell.doubt = f"it seems to use more {' and '.join(metrics)} than before, but {why}" if noisy else None
        return []

    pins = {pin.package: pin for pin in grid_plan.pins(risen_cell.cell.picks)}
    mixtures = Mixtures(experiment, good, bad, pins, by_force=True)
    if good is figures and mixtures.moves:
        causes = [find_causes(mixtures, rise.metric, "regression") for rise in rises]
        found = narrow(mixtures, [group for each in causes for group in each.groups if group.step], "regression")
    else:  # With no good end to mix with, the axes are searched in tonight's environment.
        risen, axes = [rise.metric for rise in rises], mixtures.bad & pins.keys()
        found = [search_releases(mixtures, package, risen, mixtures.bad, axes) for package in pins if package in axes]
    explained = {change.metric for change, _ in _regressions(found)}
    found += [_undivided(mixtures, rise) for rise in rises if rise.metric not in explained]
    for change, evidence in _regressions(found):
        if change.after not in {point.label for point in evidence.points}:  # No release was named: show the two ends.
            ends = ((good, change.before), (bad, change.after))
            evidence.points += [
                replace(runs.point, label=label, package=change.package, cell={}) for runs, label in ends
            ]
            evidence.controls += mixtures.points()[2:]
    return _regressions(found)


def _regressions(found: Sequence[Evidence]) -> list[tuple[Change, Evidence]]:
    """Packages that cannot be separated make one regression, under the likeliest of them."""
    kept: list[tuple[Change, Evidence]] = []
    for evidence in found:
        for change in evidence.changes:
            told = any(
                other.attribution == "inseparable"
                and other.metric == change.metric
                and change.package in other.also_moved
                for other, _ in kept
            )
            if change.direction == "regression" and not told:
                kept.append((change, evidence))
    return kept


def _undivided(mixtures: Mixtures, rise: Step) -> Evidence:
    """The rise between the two environments as it is, when no part of their difference could be tested."""
    if not mixtures.moves:  # Only torch's CUDA build or its own libraries differ.
        mixtures.moves["torch"] = (mixtures.locks[GOOD].versions.get("torch"),) * 2
    package = next(iter(mixtures.moves))
    change = whole_move(mixtures, package, Group(rise.metric, GOOD, mixtures.bad, frozenset(), rise))
    why = "No single release could be named." if rise.confirmed else "The earlier environment no longer runs."
    change.control = f"{why} The cause is among: {', '.join(mixtures.moves)}."
    return Evidence(changes=[change])


def earlier_trial(grid_plan: GridPlan, earlier: Reference, tonight: Trial) -> Trial:
    return Trial(grid_plan.workload, _rebuilt(grid_plan.experiment, earlier, tonight.lock), "the earlier environment")


def with_the_fall(grid_plan: GridPlan, cell: Cell, earlier: Reference, tonight: Runs, metric: str) -> Reference | None:
    """The earlier environment with only the packages that lowered ``metric``, if that is a third environment."""
    assert tonight.trial
    experiment, trial = grid_plan.experiment, earlier_trial(grid_plan, earlier, tonight.trial)
    if len(moves_between(trial.lock.versions, tonight.trial.lock.versions)) < 2:
        return None
    before = Runs(trial, experiment.measure([trial]))
    mixtures = Mixtures(experiment, before, tonight, {}, by_force=True)
    if not (before.reading.ran and mixtures.moves):
        return None
    falls = [group.changes for group in find_causes(mixtures, metric, "fix").groups if group.step]
    fallen = mixtures.complete(GOOD.union(*falls))
    if not fallen or fallen == mixtures.bad:
        return None
    [point] = experiment.measure([Trial(grid_plan.workload, mixtures.locks[fallen], "only what fell", control=True)])
    return as_reference(grid_plan.grid, cell, point) if point.ran and not point.idle else None


def _rebuilt(experiment: Experiment, earlier: Reference, tonight: Lock) -> Lock:
    """The earlier cell's environment, from its list of packages."""
    commits = {package: version for package, version in earlier.packages.items() if is_commit(version)}
    torch, backend = earlier.packages.get("torch"), None
    if torch == tonight.packages.get("torch"):
        backend = tonight.torch_backend
    elif torch and "://" not in torch:
        with suppress(Unresolvable):
            backend = experiment.torch_backend(torch)
    return Lock(
        python=earlier.python,
        packages={package: version for package, version in earlier.packages.items() if package not in commits},
        sources=[
            Source(package=package, repo=experiment.repository(package).store.place, commit=commit)
            for package, commit in commits.items()
        ],
        stand_ins=tonight.stand_ins,
        torch_backend=backend,
        interpreter=tonight.interpreter if earlier.python == tonight.python else None,
    )
