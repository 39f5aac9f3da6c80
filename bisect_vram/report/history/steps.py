"""Findings from changes, and changes from a line's figures."""

from __future__ import annotations

from collections.abc import Sequence

from ...results.findings import is_scenario
from ...results.history import Finding, Line
from ...results.result import Change
from ...support import cache
from ..content import culprit, sureness

#: A rise is fixed once this much of it has been given back, as in a matrix.
_GIVEN_BACK = 0.9


def id_of(change: Change, device: str) -> str:
    """Links and feed readers know a finding by this, so it must never change."""
    return cache.digest(change.repro, change.package, change.metric, change.after, change.direction, device)[:12]


def finding_from(change: Change, device: str, date: str, *, gaps_known: bool = True) -> Finding:
    """Without ``gaps_known``, there may be versions between the two sides that the change does not list."""
    return Finding(
        id=id_of(change, device),
        direction="rise" if change.direction == "regression" else "fall",
        package=change.package,
        before=change.before,
        introduced=change.after,
        exact=gaps_known and change.kind == "step" and not change.untested,
        scenario=change.repro,
        metric=change.metric,
        bytes=change.after_bytes - change.before_bytes,
        device=device,
        cause=culprit.in_words(change),
        certainty=sureness.of(change),
        first_seen=date,
        last_seen=date,
        change=change,
    )


def differ(line: Line, old: int | str | None, new: int | str | None) -> bool:
    if isinstance(old, int) and isinstance(new, int):
        return line.threshold.of(line.metric).is_reached(old, new)
    return line.metric == "peak" and "oom" in (old, new) and (isinstance(old, int) or isinstance(new, int))


def step_on(line: Line, before: str, after: str) -> Change | None:
    old, new = line.figures[before], line.figures[after]
    if not differ(line, old, new):
        return None
    sizes = [size for size in (old, new) if isinstance(size, int)]  # A run that did not fit needs at least the other's.
    return Change(
        repro=line.scenario,
        package=line.package,
        metric=line.metric,
        direction="regression" if new == "oom" or sizes[-1] > sizes[0] else "fix",
        before=before,
        after=after,
        before_bytes=sizes[0],
        after_bytes=sizes[-1],
        lower_bound="before" if old == "oom" else "after" if new == "oom" else None,
    )


def with_figures(line: Line, labels: Sequence[str]) -> list[str]:
    return [label for label in labels if isinstance(size := line.figures.get(label), int) or size == "oom"]


def undone_at(rise: Change, line: Line, later: Sequence[str]) -> str | None:
    """The first of ``later``, which begins with the rise, to give it back. The line itself must show that fall."""
    from_the_rise = with_figures(line, later)
    for label in from_the_rise[1:]:
        high, size = line.figures[from_the_rise[0]], line.figures[label]
        if rise.lower_bound:
            undone = high == "oom" != size
        else:
            most = min(rise.after_bytes, high if isinstance(high, int) else rise.after_bytes)
            undone = isinstance(size, int) and size <= most - _GIVEN_BACK * (rise.after_bytes - rise.before_bytes)
        if undone:
            return label
    return None


def command_for(change: Change, line: Line, otherwise: Sequence[str] = ()) -> list[str]:
    """The ``run`` that would confirm a step. Only a scenario's name is enough to find its script."""
    if not is_scenario(change.repro):
        return list(otherwise)
    words = ["bisect-vram", "run", "--package", change.package, f"{change.before}..{change.after}"]
    words += ["--repro", change.repro, "--metric", change.metric]
    words += [word for requirement in line.beside for word in ("--with", requirement)]
    return [*words, "--device", line.device.replace(" ", ":") if line.device.startswith("virtual ") else "cuda"]
