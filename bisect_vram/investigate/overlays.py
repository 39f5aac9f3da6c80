"""From the recordings of a change to its two overlays. It makes one more run a side, to see which lines are reached."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from ..experiment.experiment import Experiment
from ..experiment.trial import Trial
from ..explain import hunks
from ..explain.causes import Leads
from ..explain.edits import Edit, Row, mark_shifted
from ..explain.patches.differences import Difference
from ..explain.patches.overlay import Overlay
from ..explain.patches.sources import Sources
from ..explain.side import Function
from ..guest.protocol import RecorderSettings
from ..results.result import Change
from .recordings import leads_of

_CONTEXT = 2


def overlays(experiment: Experiment, change: Change, before: Trial, after: Trial) -> tuple[Overlay, Overlay]:
    """The earlier side with the later one's lines, and the later side with the earlier one's."""
    leads = leads_of(experiment, change, before, after)
    settings = RecorderSettings(lines_of=sorted(leads.blamed))
    traced = experiment.each(lambda trial: experiment.record(trial, settings), [before, after])
    old, new = (
        Sources(side.label, [*filter(None, [run.tree]), *run.environment.site_packages], run.folder)
        for side, run in zip(leads.sides, traced, strict=True)
    )
    return Overlay(old, new, partial(_rank, leads, 0)), Overlay(new, old, partial(_rank, leads, 1))


def _rank(leads: Leads, base: int, differences: Sequence[Difference]) -> list[float]:
    return hunks.scores(
        *leads.sides, leads.suspects, leads.tested, [_as_edit(leads, base, each) for each in differences]
    )


def _as_edit(leads: Leads, base: int, one: Difference) -> Edit:
    """As the ranking of suspects sees a change: from the earlier side to the later, with a few lines around it."""
    [statement, *_] = [*one.removed, *one.added]
    place = Function(one.file, one.scope)
    if statement.parts and statement.name and not one.in_function:
        place = Function(one.file, f"{one.scope}.{statement.name}" if one.owners else statement.name)
    rows: list[Row] = []
    for index, (side, mark) in enumerate(zip(leads.sides, "-+", strict=True)):
        numbers = [at + 1 for each in (one.removed if index == base else one.added) for at in each.lines]
        ends = (numbers[0], numbers[-1]) if numbers else (one.at + 1, one.at) if index == base else None
        outline = side.outline(one.file)
        for number in range(ends[0] - _CONTEXT, ends[1] + _CONTEXT + 1) if ends and outline else ():
            if outline and (text := outline.line(number)).strip():
                own = mark if number in numbers else " "
                rows.append(Row(own, text, new=number) if index else Row(own, text, old=number))
    old, new = (place if side.has(place) else None for side in leads.sides)
    return Edit(place, mark_shifted(rows), old, new)
