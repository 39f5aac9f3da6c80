"""The search that fits what an issue claims: a range, two environments, or backwards from a first bad one."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress

from packaging.version import Version

from ... import versions
from ...envfiles import Stated
from ...envs.lock import Lock
from ...experiment.experiment import Experiment
from ...experiment.trial import Trial
from ...investigate.blaming import blame_between
from ...investigate.evidence import Evidence
from ...investigate.range_runs import RangeRuns
from ...investigate.ranges import bisect
from ...results.result import Blame, Note
from ...results.triage import Triage
from ...support.errors import InputError, Unresolvable, placed
from ...versions.candidate import Candidate
from ...versions.packages import SUSPECTS
from ...workloads.workload import Workload
from ..finish import package_of
from .issue import Claims


def search(
    experiment: Experiment, workload: Workload, claims: Claims, told: Triage, commits: bool
) -> tuple[Blame | None, list[Evidence]]:
    """Fills in ``told``."""
    held = releases(experiment, workload, claims, told)
    if len(told.bad) > 1:
        good, bad = (
            Stated(source=f"the issue's {side} side", python=claims.python, packages=held | packages, inventory=True)
            for side, packages in (("good", told.good), ("bad", told.bad))
        )
        return blame_between(experiment, good, bad, workload)

    [(package, worse)] = told.bad.items()
    if told.good.get(package) == worse:
        raise InputError(f"{told.source}: the good and the bad version both come to {package} {worse}.")
    ends = sorted([*told.good.values(), worse], key=Version)
    candidates = experiment.candidates(package, "..".join(ends) if told.good else f"..{worse}")
    range_ = _holding(experiment, workload, candidates, held, claims.python)
    return None, [bisect(range_, workload.metrics, commits=commits, backwards=not told.good)]


def releases(experiment: Experiment, workload: Workload, claims: Claims, told: Triage) -> dict[str, str]:
    """Fills in ``told`` with the releases that stand for the issue's versions. Returns those of the other packages."""
    # A pasted freeze also lists private packages, which no index has and the script does not need.
    looked_up = {*SUSPECTS, *map(package_of, workload.requirements)}
    with placed(told.source):
        told.good, told.bad = (
            {
                name: _release(experiment, name, text, older) if name in looked_up else text
                for name, text in side.items()
            }
            for side, older in ((claims.good, True), (claims.bad, False))
        )
    told.bad = told.bad or {name: experiment.candidate(name, "latest").label for name in told.good}
    held = {}
    for name, text in claims.held.items():
        with suppress(InputError):  # Such as a vendor's build of torch: the resolver then chooses.
            held[name] = _release(experiment, name, text) if name in looked_up else text
    return held


def _release(experiment: Experiment, package: str, text: str, older: bool = False) -> str:
    """A series is its first release. A development build is the release that it led to or, if ``older``, came after."""
    wanted = Version(text)
    if not wanted.is_devrelease and len(wanted.release) > 2:
        return experiment.candidate(package, text).label
    listed = [Version(each.label) for each in versions.releases(package, refresh=True) if not each.yanked]
    listed = [version for version in listed if not (version.is_prerelease or version.local)]
    if wanted.is_devrelease:
        before, after = [v for v in listed if v < wanted][-1:], [v for v in listed if v > wanted][:1]
        fitting = before if older else after or before
    else:
        fitting = [version for version in listed if version.release[:2] == wanted.release][:1]
    if not fitting:
        return experiment.candidate(package, text).label  # Its error names the nearest releases.
    if str(fitting[0]) != text:
        experiment.note(
            Note("triage", f"The issue's {package} {text} is not one release, and is taken as {fitting[0]}.")
        )
    return str(fitting[0])


def reporters_lock(
    experiment: Experiment, workload: Workload, pins: list[Candidate], held: Mapping[str, str], python: str | None
) -> Lock:
    """Packages of which the issue gives no version are those of the day of the newest that it does give."""
    dated = [*pins, *(experiment.candidate(name, held[name]) for name in SUSPECTS if name in held)]
    date = max((candidate.date for candidate in dated if candidate.date), default=None)
    return experiment.resolve(workload, pins, as_of=date, preferred=held, python=python)


def _holding(
    experiment: Experiment, workload: Workload, candidates: list[Candidate], held: Mapping[str, str], python: str | None
) -> RangeRuns:
    """The range in the reporter's environment, as far as that installs and runs."""
    newest = candidates[-1]
    try:
        lock = reporters_lock(experiment, workload, [newest], held, python)
    except Unresolvable:
        return RangeRuns(experiment, workload, candidates)  # Its points will say why.
    trial, _ = experiment.measure_mending(Trial(workload, lock, newest.label, newest), [newest])
    return RangeRuns(experiment, workload, candidates, trial.lock)
