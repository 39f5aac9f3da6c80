"""A cell uses more than the one that it follows: is that true, and which package and release did it?

The earlier cell is a good environment and tonight's a bad one, so the steps are those of ``blame``.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress

from msgspec.structs import replace

from ...envs.lock import Lock, Source
from ...investigate.confirm import Runs, confirm
from ...investigate.culprits import Group, find_causes
from ...investigate.evidence import Evidence
from ...investigate.mixing import GOOD
from ...investigate.mixtures import Mixtures
from ...investigate.releases import narrow, search_releases, whole_move
from ...results.labels import is_commit
from ...results.matrix import Pick, Reference
from ...results.result import Change, Note
from ...search import Step
from ...session.session import Session
from ...session.trial import Trial
from ...support.errors import Unresolvable
from .plan import GridPlan


def investigate_rise(
    grid_plan: GridPlan, earlier: Reference, picks: Mapping[str, Pick], bad: Runs, metrics: Sequence[str]
) -> list[tuple[Change, Evidence]]:
    """Each regression found, with the search that it came from."""
    assert bad.trial
    session = grid_plan.session
    trial = Trial(grid_plan.workload, _rebuilt(session, earlier, bad.trial.lock), "the earlier environment")
    where = f"{grid_plan.grid.repro} with {bad.trial.label} uses more {' and '.join(metrics)} than before, but"
    if trial.lock.key == bad.trial.lock.key:
        session.note(Note("no-regression", f"{where} no package differs: the repro or its settings changed."))
        return []

    # The earlier environment is run again tonight, since the repro or this tool may be what changed.
    good = figures = Runs(trial, session.measure([trial]))
    if not good.reading.ran:
        saved = replace(good.point, status="oom" if earlier.state == "oom" else "ok", metrics=earlier.metrics)
        figures = Runs(None, [replace(saved, used_device=True)])
    verdict = confirm(session, figures, bad, metrics)
    rises = [step for step in verdict.steps if step.direction == "regression"]
    if not rises:
        noisy = verdict.outcome == "inconclusive"
        why = (
            "its runs differ too much from each other to tell" if noisy else "not when both environments are run again"
        )
        session.note(Note("inconclusive" if noisy else "no-regression", f"{where} {why}."))
        return []

    pins = {pin.package: pin for pin in grid_plan.pins(picks)}
    mixtures = Mixtures(session, good, bad, pins, by_force=True)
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


def _rebuilt(session: Session, earlier: Reference, tonight: Lock) -> Lock:
    """The earlier cell's environment, from its list of packages."""
    commits = {package: version for package, version in earlier.packages.items() if is_commit(version)}
    torch, backend = earlier.packages.get("torch"), None
    if torch == tonight.packages.get("torch"):
        backend = tonight.torch_backend
    elif torch and "://" not in torch:
        with suppress(Unresolvable):
            backend = session.torch_backend(torch)
    return Lock(
        python=earlier.python,
        packages={package: version for package, version in earlier.packages.items() if package not in commits},
        sources=[
            Source(package=package, repo=session.repository(package).store.place, commit=commit)
            for package, commit in commits.items()
        ],
        stand_ins=tonight.stand_ins,
        torch_backend=backend,
        interpreter=tonight.interpreter if earlier.python == tonight.python else None,
    )
