"""``triage``: from a bug report to a reply."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence

from ...experiment.experiment import Experiment
from ...investigate.evidence import result_parts
from ...results.options import Options
from ...results.result import Result
from ...results.triage import Triage
from ...support.errors import InputError
from ...support.progress import Progress
from ..finish import Answer, flags, measuring_command
from ..start import with_repo_for
from .answer import answer
from .plan import Plan, make_plan
from .question import explain_once
from .search import search


@measuring_command
def triage(
    issue: str | os.PathLike[str],
    *,
    yes: bool = False,
    ask: Callable[[str], bool] | None = None,
    metrics: Sequence[str] = (),
    args: Sequence[str] = (),
    commits: bool = False,
    options: Options | None = None,
    progress: Progress | None = None,
) -> Answer:
    """Run the script of an issue, given as a file or a GitHub URL, over the versions that it names.

    The script is a stranger's, so it runs only with ``yes``, or if ``ask`` agrees to the text that shows it.
    """
    source, options, progress = os.fspath(issue), options or Options(), progress or Progress()
    plan = make_plan(source, options, args, metrics)
    if yes or ask is None:
        progress.say(plan.shown())
    if not (yes or (ask and ask(plan.shown()))):
        hint = "It would run with your rights. Once you have read it, pass --yes (from Python, yes=True)."
        raise InputError("Nothing was run: the issue's script was not confirmed.", hint)

    package = next(iter(plan.claims.bad or plan.claims.good), None)
    with Experiment(with_repo_for(plan.options, package), progress) as experiment:
        told = Triage(source=source, card=plan.card.name if plan.card else None, symptom=plan.symptom)
        if plan.compares:
            result = _compare(experiment, plan, told, commits)
        else:
            result = explain_once(experiment, plan.workload, plan.claims, told)
        for point in result.points:
            point.stand_ins = [*point.stand_ins, *plan.data]
        # No --yes: the issue can be edited, and whoever pastes this command has not read the script.
        words = ["triage", source, *flags("--metric", metrics), *["--commits"] * commits]
        return Answer(experiment, result, words, plan.options, args)


def _compare(experiment: Experiment, plan: Plan, told: Triage, commits: bool) -> Result:
    blame, found = search(experiment, plan.workload, plan.claims, told, commits)
    later = answer(experiment, told, blame, found)
    found[-1].changes += later.changes
    later.trials = {}  # The date that repeats the search is that of the reporter's versions.
    found[-1].absorb(later)
    return experiment.result(
        "blame" if blame else "run", [plan.workload], **result_parts(*found), blame=blame, triage=told
    )
