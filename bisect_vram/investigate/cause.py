"""The last step for a confirmed change: say why, and with ``--prove``, show it by a patch."""

from __future__ import annotations

from collections.abc import Sequence

from ..experiment.experiment import Experiment
from ..experiment.trial import Trial
from ..results.result import Change
from ..support.errors import Error


def find_causes_of(experiment: Experiment, changes: Sequence[tuple[Change, Trial, Trial]]) -> None:
    """Each change comes with the trials before and after it, and gets its ``cause``."""
    if not (experiment.options.explain and changes):
        return
    from .recordings import explain_change

    def explain(item: tuple[Change, Trial, Trial]) -> None:
        item[0].cause = explain_change(experiment, *item, trace=True)

    experiment.each(explain, changes)
    for change, before, after in changes:
        if experiment.options.prove:
            add_proof(experiment, change, before, after)


def add_proof(experiment: Experiment, change: Change, before: Trial, after: Trial) -> None:
    """The change's cause gets a proof, or the reason for having none."""
    from .proof import NotProved, prove

    assert change.cause
    try:
        change.cause.proof = prove(experiment, change, before, after)
    except NotProved as reason:
        change.cause.not_proved = str(reason)
    except (Error, OSError) as error:
        change.cause.not_proved = f"a patched environment could not be run ({error})"
    except Exception as error:  # The verdict stands without a proof, and must not be lost to a fault in finding one.
        change.cause.not_proved = f"the search for a patch failed ({type(error).__name__}: {error})"
