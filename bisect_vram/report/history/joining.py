"""Several histories as one. Joining a history with a part of itself changes nothing."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from itertools import pairwise, takewhile

from msgspec.structs import replace

from ...results.findings import rank
from ...results.history import LESS_WORK, Finding, History, Line, Reach, oldest_first
from ...results.matrix import Pick
from . import steps
from .night import NIGHT

Places = Mapping[str, Mapping[str, int]]


def join(histories: Iterable[History]) -> History:
    parts = sorted(histories, key=lambda part: (part.updated, part.depth))
    picks: dict[str, list[Pick]] = {}
    for package, versions in (each for part in parts for each in part.versions.items()):
        picks.setdefault(package, []).extend(versions)
    whole = History(
        names=list(dict.fromkeys(name for part in parts for name in part.names)),
        started=min(part.started for part in parts),
        updated=parts[-1].updated,
        depth=max(part.depth for part in parts),
        versions={package: oldest_first(versions) for package, versions in picks.items()},
    )
    places = whole.places()
    lines: dict[tuple[str, ...], list[Line]] = {}
    findings: dict[str, Finding] = {}
    for part in parts:
        across = [step for line in part.lines for step in _add_line(lines, line, places[line.package], part.updated)]
        for found in (*part.findings, *across):
            findings[found.id] = _updated(findings.get(found.id), found)
    whole.lines = [line for alike in lines.values() for line in alike]
    whole.findings = sorted(_distinct(findings.values(), places), key=lambda found: rank(found.change))
    _find_fixes(whole, places)
    whole.reach = _reach(whole, places)
    used = {line.script for line in whole.lines} | {found.script for found in whole.findings}
    whole.scripts = {key: script for part in parts for key, script in part.scripts.items() if key in used}
    return whole


def _add_line(
    lines: dict[tuple[str, ...], list[Line]], new: Line, place: Mapping[str, int], date: str
) -> list[Finding]:
    """Returns the steps between its figures and those that were there, which no night has compared.

    If a version has another figure than before, something else has changed, and a new line begins.
    """
    alike = lines.setdefault((new.scenario, new.device, new.package, new.metric, new.script, *new.beside), [])
    for line in reversed(alike):
        if not any(steps.differ(line, line.figures.get(label), size) for label, size in new.figures.items()):
            break
    else:
        alike.append(line := replace(new, figures={}))
    old = line.figures
    kept = {label: size for label, size in old.items() if size == LESS_WORK}
    line.figures = dict(sorted((old | new.figures | kept).items(), key=lambda item: place[item[0]]))
    line.measured = max(line.measured, new.measured)
    found = []
    labels = [label for label, size in line.figures.items() if isinstance(size, int) or size in ("oom", LESS_WORK)]
    for pair in pairwise(labels) if old and line.script else ():
        compared = any(pair[0] in side and pair[1] in side for side in (old, new.figures))
        if not compared and (change := steps.step_on(line, *pair)):
            step = steps.finding_from(change, line.device, date, gaps_known=False)
            found.append(replace(step, script=line.script, command=steps.command_for(change, line)))
    return found


def _updated(old: Finding | None, new: Finding) -> Finding:
    """A bisection counts for more than single runs, and then the later night. When it was first seen stays."""
    if old is None:
        return replace(new)
    best = max(new, old, key=lambda found: (found.bisected, found.exact or found.bisected, found.last_seen))
    script = old.script if old.bisected and old.script else best.script
    return replace(best, first_seen=min(old.first_seen, new.first_seen), script=script)


def _distinct(findings: Iterable[Finding], places: Places) -> Iterator[Finding]:
    """Without those of single runs that a bisected, narrower or larger finding stands for."""

    def span(found: Finding) -> range:
        return range(places[found.package][found.before] + 1, places[found.package][found.introduced] + 1)

    def stands_for(other: Finding, found: Finding) -> bool:
        if other.package != found.package:
            return other.bisected and found.change.also_moved.get(other.package, (None, None))[1] is not None
        inner, outer = span(other), span(found)
        return inner.start < outer.stop and outer.start < inner.stop

    kept: dict[tuple[str, str, str], list[Finding]] = {}
    for found in sorted(findings, key=lambda each: (not each.bisected, len(span(each)), rank(each.change))):
        others = kept.get((found.scenario, found.device, found.direction), [])
        if found.bisected or not any(stands_for(other, found) for other in others):
            yield found
            for scenario in (found.scenario, *found.also_in):
                kept.setdefault((scenario, found.device, found.direction), []).append(found)


def _find_fixes(whole: History, places: Places) -> None:
    lines: dict[tuple[str, str], list[Line]] = {}
    for line in whole.lines:
        lines.setdefault((line.scenario, line.device), []).append(line)
    for found in (found for found in whole.findings if found.direction == "rise"):
        own, place = lines.get((found.scenario, found.device), []), places[found.package]
        fixes = {}
        for line in (
            line for line in own if line.script and (line.package, line.metric) == (found.package, found.metric)
        ):
            since = (label for label in line.figures if place[label] >= place[found.introduced])
            later = list(takewhile(lambda label: line.figures[label] != LESS_WORK, since))  # noqa: B023
            if label := steps.undone_at(found.change, line, later):
                fixes[label] = line.measured
        if fixes:
            found.state, found.fixed = "fixed", min(fixes, key=place.__getitem__)
            found.fix_seen = found.fix_seen or fixes[found.fixed]


def _reach(whole: History, places: Places) -> list[Reach]:
    measured: dict[tuple[str, str], tuple[set[str], set[str]]] = {}
    for line in (line for line in whole.lines if line.package != NIGHT):
        if labels := steps.with_figures(line, list(line.figures)):
            versions, scenarios = measured.setdefault((line.package, line.device), (set(), set()))
            versions.update(labels)
            scenarios.add(line.scenario)
    found = []
    for (package, device), (versions, scenarios) in measured.items():
        labels = sorted(versions, key=places[package].__getitem__)
        ends = {"first": labels[0], "last": labels[-1]}
        found.append(Reach(package=package, device=device, versions=labels, scenarios=len(scenarios), **ends))
    return found
