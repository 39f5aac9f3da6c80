"""The last step of a night, and the slowest: a patch for each of its findings."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from ...investigate.cause import add_proof
from ...results.findings import rank
from .regressions import as_findings
from .run import MatrixRun


def prove_findings(night: MatrixRun, most: int | None) -> None:
    """With ``most``, only that many, the largest first."""
    tonight = [entry for entry in as_findings(night.regressions.values()) if entry.regression.key in night.bisections]
    proofs: list[Callable[[], None]] = []
    for regression, change in sorted(tonight, key=lambda entry: rank(entry.change)):
        grid_plan, _, trials = night.bisections[regression.key]
        if not (change.cause and {change.before, change.after} <= trials.keys()):
            continue
        if most is None or len(proofs) < most:
            proofs.append(partial(add_proof, grid_plan.experiment, change, trials[change.before], trials[change.after]))
        else:
            change.cause.not_proved = f"proofs are slow, and the matrix file allows only the largest (proofs = {most})"
    night.plan.experiments[0].each(lambda proof: proof(), proofs)
