"""An issue that names no good version asks who holds the memory, so its script is run once, as ``measure`` would."""

from __future__ import annotations

from ...experiment.experiment import Experiment
from ...experiment.trial import Trial, own_cause_settings
from ...results.result import Result
from ...results.triage import Triage
from ...support.errors import Unresolvable
from ...workloads.workload import Workload
from .issue import Claims
from .search import releases, reporters_lock


def explain_once(experiment: Experiment, workload: Workload, claims: Claims, told: Triage) -> Result:
    """Fills in ``told``."""
    held = releases(experiment, workload, claims, told)
    pins = [experiment.candidate(name, version) for name, version in told.bad.items()]
    try:
        lock = reporters_lock(experiment, workload, pins, held, claims.python)
    except Unresolvable as error:
        return experiment.result(
            "measure", [workload], points=[experiment.unresolved(workload, workload.name, error)], triage=told
        )
    settings = own_cause_settings(workload) if experiment.options.explain else None
    trial, point = experiment.measure_mending(Trial(workload, lock, workload.name, alone=True, recorded=settings), pins)
    cause = None
    if point.ran and point.used_device:
        told.outcome = "measured"
        if settings:
            from ...investigate.run_cause import explain_point

            cause = explain_point(experiment, trial, point)
    return experiment.result("measure", [workload], points=[point], cause=cause, as_of=trial.lock.as_of, triage=told)
