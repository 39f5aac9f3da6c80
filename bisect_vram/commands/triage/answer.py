"""What the runs say to the reporter: whether their trouble was seen, and whether the latest release cures it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from datetime import timedelta
from typing import NamedTuple

from packaging.version import Version

from ...envs.lock import Lock
from ...envs.mend import torch_choices
from ...envs.request import parse_date
from ...experiment.experiment import Experiment
from ...experiment.trial import Trial
from ...investigate.changes import find_changes
from ...investigate.confirm import Runs, confirm
from ...investigate.evidence import Evidence
from ...investigate.range_runs import RangeRuns
from ...results.result import Blame, Change, Note
from ...results.triage import Latest, Mismatch, Triage
from ...search import compare
from ...support.errors import Error, Unresolvable
from ...versions.candidate import Candidate
from ...versions.packages import SUSPECTS
from .matching import mismatch


class _Rise(NamedTuple):
    position: int  # among the result's changes
    change: Change
    good: Runs
    mismatch: Mismatch | None


def answer(experiment: Experiment, told: Triage, blame: Blame | None, found: list[Evidence]) -> Evidence:
    """Fill in ``told``. Returns the runs that were made of later releases."""
    bad = _runs(found[0], "bad" if blame else next(iter(told.bad.values())))
    if bad is None or bad.trial is None or not bad.reading.ran:
        return Evidence()
    package, metric, good = next(iter(told.bad)), bad.trial.workload.metrics[0], None
    stated = _runs(found[0], "good" if blame else told.good.get(package, ""))
    rises = list(_rises(experiment, told, found, stated, bad))
    if met := max((rise for rise in rises if not rise.mismatch), key=_weight, default=None):
        told.outcome, told.change = "reproduced" if told.symptom.describes_a_rise else "rise-found", met.position
        package, metric, good = met.change.package, met.change.metric, met.good
    elif rises:
        other = max(rises, key=_weight)
        told.outcome, told.instead, told.mismatch = "not-reproduced", other.position, other.mismatch
    elif (blame or found[0].scans[0]).outcome in ("changed", "unchanged"):
        if not told.good:
            told.outcome = "no-better-release"
        elif stated and _goes(experiment, stated, bad, metric) in ("same", "fix"):
            told.outcome = "not-reproduced"
    if package not in bad.trial.lock.packages or ((told.good or rises) and not met):
        return Evidence()
    try:
        return _check_latest(experiment, told, package, metric, good, bad)
    except Error as error:  # What was found so far must not be lost.
        experiment.note(Note("triage", f"The latest release of {package} could not be checked: {error}"))
        return Evidence()


def _rises(
    experiment: Experiment, told: Triage, found: list[Evidence], stated: Runs | None, bad: Runs
) -> Iterator[_Rise]:
    """The changes that leave the bad version worse than the ``stated`` good one, or than an older release."""
    changes = [(change, evidence) for evidence in found for change in evidence.changes]
    for position, (change, evidence) in enumerate(changes):
        good = stated if stated and stated.reading.ran else _runs(evidence, _better_label(change))
        if good is None or change.within or not _leads_to_trouble(change, told):
            continue
        if _goes(experiment, good, bad, change.metric) == "regression":  # Otherwise it was undone on the way.
            searched_back_from = None if told.good else told.bad.get(change.package)
            why_not = mismatch(told.symptom, change, good.reading, bad.reading, searched_back_from)
            yield _Rise(position, change, good, why_not)


def _weight(rise: _Rise) -> tuple[bool, int]:
    return bool(rise.change.lower_bound), abs(rise.change.after_bytes - rise.change.before_bytes)


def _runs(evidence: Evidence, label: str) -> Runs | None:
    point = next((point for point in evidence.points if point.label == label), None)
    return Runs(evidence.trials.get(label), [point]) if point else None


def _better_label(change: Change) -> str:
    return change.before if change.direction == "regression" else change.after


def _leads_to_trouble(change: Change, told: Triage) -> bool:
    """Where the good version is the newer one, the reporter's trouble is what a fix ended."""
    good, bad = told.good.get(change.package), told.bad.get(change.package)
    return change.direction == ("fix" if good and bad and Version(good) > Version(bad) else "regression")


def _goes(experiment: Experiment, before: Runs, after: Runs, metric: str) -> str:
    """Repeats that were made before come from the cache."""
    confirm(experiment, before, after, [metric])
    return compare(before.reading, after.reading, metric, experiment.threshold)


def _check_latest(
    experiment: Experiment, told: Triage, package: str, metric: str, good: Runs | None, bad: Runs
) -> Evidence:
    assert bad.trial
    workload, reported = bad.trial.workload, bad.trial.lock
    newest = experiment.candidate(package, "latest")
    latest = told.latest = Latest(package=package, version=newest.label, outcome="unknown", metric=metric)
    if Version(newest.label) <= Version(reported.packages[package]):
        latest.outcome = "reported"
        return Evidence()
    runs = None
    for lock in _environments(experiment, bad.trial, newest):
        trial, point = experiment.measure_mending(Trial(workload, lock, newest.label, newest), [newest])
        runs = Runs(trial, [point])
        if point.ran:
            break
    if runs is None or runs.trial is None or not runs.reading.ran:
        latest.reason = (runs.point.reason or "it put nothing on the device") if runs else "it cannot be installed"
        return Evidence([runs.point] if runs else [])

    now = runs.trial.lock.packages
    others = (name for name in SUSPECTS if name != package and name in now)
    latest.moved = [f"{name} {now[name]}" for name in others if now[name] != reported.packages.get(name)]
    controls: list[Runs] = []

    def since(side: Runs) -> str:
        """Another torch moves most figures, if only by its workspaces, so ``side`` is run on the same one."""
        control = _on_torch_of(experiment, side, package, runs.trial.lock) if runs.trial else None
        controls.extend(filter(None, [control]))
        return _goes(experiment, control if control and control.reading.ran else side, runs, metric)

    went = since(bad)
    if controls and controls[0].reading.ran:
        latest.control = controls[0].point.label
    if went == "fix":
        latest.outcome = "partly" if good and since(good) == "regression" else "fixed"
    elif went in ("same", "regression") or runs.point.status == bad.point.status == "oom":
        latest.outcome = "not-fixed"
    else:
        latest.reason = "its runs could not be compared with those of the bad version"
    if latest.outcome != "fixed" or latest.moved or len(told.bad) > 1:
        return Evidence([runs.point], controls=[control.point for control in controls])
    # With all else held, the release that brought the fix can be found too.
    later = experiment.candidates(package, f"{reported.packages[package]}..{newest.label}")
    found = find_changes(RangeRuns(experiment, workload, later, reported), [metric])
    fixes = [change for change in found.changes if change.direction == "fix"]
    latest.fixed_in = fixes[-1].after if fixes and not fixes[-1].untested else None
    return found


def _environments(experiment: Experiment, bad: Trial, newest: Candidate) -> Iterator[Lock]:
    """The reporter's own first. A much newer release may run only beside the packages of its day, or its torch."""
    torch = {name: version for name, version in bad.lock.packages.items() if name == "torch"}
    with suppress(Unresolvable):
        yield experiment.resolve(bad.workload, [newest], hold=bad.lock)
    day = newest.date and newest.date + timedelta(seconds=1)  # The search's --as-of is older than this release.
    for preferred in (torch, {}):
        with suppress(Unresolvable):
            yield experiment.resolve(bad.workload, [newest], preferred=preferred, python=bad.lock.python, at=day)


def _on_torch_of(experiment: Experiment, side: Runs, package: str, latest: Lock) -> Runs | None:
    """``side`` with the torch that the latest release ran on. None if it has that one already, or cannot have it."""
    assert side.trial
    workload, lock, torch = side.trial.workload, side.trial.lock, latest.packages.get("torch")
    if package == "torch" or package not in lock.packages or torch in (None, lock.packages.get("torch")):
        return None
    pin = experiment.candidate(package, lock.packages[package])
    day = parse_date(latest.as_of) if latest.as_of else None
    try:
        moved = experiment.resolve(workload, [pin], hold=lock, extra=torch_choices(latest)[0], at=day)
    except Unresolvable:
        return None
    trial = Trial(workload, moved, f"{side.trial.label} on torch {torch}", control=True)
    return Runs(trial, experiment.measure([trial]))
