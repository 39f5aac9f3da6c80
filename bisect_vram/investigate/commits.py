"""From a change between two releases to the commit that made it."""

from __future__ import annotations

from ..results.result import Change, Note
from ..search.accounting import accounting_for
from ..support.errors import InputError
from .changes import changes_within
from .evidence import Evidence
from .range_runs import RangeRuns


def narrow_to_commit(range_: RangeRuns, found: Evidence, change: Change) -> None:
    """Adds the changes among the commits to ``found``, or notes why there are none."""
    experiment, package = range_.experiment, change.package
    pair = f"{package} {change.before} and {change.after}"
    if change.attribution == "others" or change.kind == "drift":
        experiment.note(Note("no-commit", f"No single commit between {pair} is behind the {change.metric} change."))
        return
    try:
        repository = experiment.repository(package)
        tags = repository.tag_of(change.before), repository.tag_of(change.after)
        chain = repository.line(*tags, range_.workload.paths_in(package))
    except InputError as error:
        experiment.note(Note("no-commit", f"The commits between {pair} could not be searched: {error}"))
        return
    causes = accounting_for(change, changes_within(change, range_.over(chain, found.trials[change.after].lock), found))
    for cause in causes:
        cause.within = change.before, change.after
    found.changes += causes
    if len(causes) == 1:
        change.commit = causes[0].commit
    elif not causes:
        experiment.note(Note("no-commit", f"The {change.metric} change was not found in the commits between {pair}."))
