"""The last step for a confirmed change: say why, and with ``--prove``, show it by a patch."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec.structs import replace

from ..experiment.experiment import Experiment
from ..experiment.trial import Trial
from ..results.result import Change
from ..results.tests import test_of
from ..support.errors import Error


def find_causes_of(experiment: Experiment, changes: Sequence[tuple[Change, Trial, Trial]]) -> None:
    """Each change comes with the trials before and after it, and gets its ``cause``."""
    if not (experiment.options.explain and changes):
        return
    from .recordings import explain_change

    def explain(item: tuple[Change, Trial, Trial]) -> None:
        item[0].cause = explain_change(experiment, *_of_one_test(*item), trace=True)

    experiment.each(explain, changes)
    for change, before, after in changes:
        if experiment.options.prove:
            add_proof(experiment, change, before, after)


def _of_one_test(change: Change, before: Trial, after: Trial) -> tuple[Change, Trial, Trial]:
    """A change in a test's peak is explained as one in the peak of a run that has no other test."""
    if (test := test_of(change.metric)) is None:
        return change, before, after
    is_shared = test.endswith(">")  # A fixture or the imports, for which the trials have chosen a test.
    before, after = (
        each if is_shared else replace(each, workload=replace(each.workload, tests=[test])) for each in (before, after)
    )
    return replace(change, metric=change.metric.partition("@")[0]), before, after


def add_proof(experiment: Experiment, change: Change, before: Trial, after: Trial) -> None:
    """The change's cause gets a proof, or the reason for having none."""
    from .proof import NotProved, prove

    assert change.cause
    try:
        change.cause.proof = prove(experiment, *_of_one_test(change, before, after))
    except NotProved as reason:
        change.cause.not_proved = str(reason)
    except (Error, OSError) as error:
        change.cause.not_proved = f"a patched environment could not be run ({error})"
    except Exception as error:  # The verdict stands without a proof, and must not be lost to a fault in finding one.
        change.cause.not_proved = f"the search for a patch failed ({type(error).__name__}: {error})"
