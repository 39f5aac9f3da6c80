"""Each scenario's figures over releases."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence

from msgspec.structs import replace

from ...results.history import Line
from ...support.sizes import format_size
from ..content.repeat import script_blocks
from ..render.document import Block, Bullets, Paragraph, Section, Span, Text
from ..render.plots import Trend, TrendMark
from ..render.words import STATUS, count, one_line, series, short
from . import steps, telling
from .night import NIGHT
from .view import HistoryView, Subject

_MOST_CHARTS = 6
_OPEN = 3  # With no more scenarios than this, their charts need no click.
_KEY = "▲ is a rise and ▼ a fall: each leads to its finding. A dot is a version that was measured, and × has no figure."


def blocks(view: HistoryView, compared: Collection[Subject] = ()) -> list[Block]:
    """``compared`` are those that a night held against its baseline, even if at one version."""
    groups: dict[str, list[Block]] = {"Changed": [], "Not compared": [], "No change found": []}
    for subject, lines in sorted(view.lines.items()):
        main = max((_alike(lines, kind) for kind in _kinds(lines)), key=_weight)
        if subject in view.findings or any(_moves(_alike(lines, key)) for key in _kinds(lines)):
            group = "Changed"
        elif subject in compared or len({label for label, _ in _figures(view, main)}) > 1:
            group = "No change found"
        else:
            group = "Not compared"
        groups[group].append(_scenario(view, subject, main, group))
    parts: list[Block] = [
        Section(f"{title}: {count(len(each), 'scenario')}", each, folded=title != "Changed" and len(each) > 2 * _OPEN)
        for title, each in groups.items()
        if each
    ]
    return [Paragraph(Span(_KEY, "quiet")), *parts] if parts else []


def _weight(lines: Sequence[Line]) -> tuple[bool, bool, int]:
    """A scenario's first chart is its peak along an axis of its matrix: the one with the most versions."""
    versions = {label for line in lines for label in line.figures}
    return any(line.script for line in lines), lines[0].metric == "peak", len(versions)


def _kinds(lines: Sequence[Line]) -> list[tuple[str, str]]:
    return list(dict.fromkeys((line.package, line.metric) for line in lines))


def _alike(lines: Sequence[Line], kind: tuple[str, str]) -> list[Line]:
    return [line for line in lines if (line.package, line.metric) == kind]


def _moves(lines: Sequence[Line]) -> bool:
    sizes = [size for line in lines for size in line.figures.values() if isinstance(size, int)]
    return bool(sizes) and steps.differ(lines[-1], min(sizes), max(sizes))


def _figures(view: HistoryView, lines: Sequence[Line]) -> list[tuple[str, Line]]:
    """Each version that has a figure, oldest first, with its line."""
    found = [(label, line) for line in lines for label in steps.with_figures(line, list(line.figures))]
    return sorted(found, key=lambda each: view.places[each[1].package][each[0]])


def _size(figure: int | str) -> str:
    return format_size(figure) if isinstance(figure, int) else STATUS.get(figure, figure)


def _scenario(view: HistoryView, subject: Subject, main: list[Line], group: str) -> Section:
    lines, findings = view.lines[subject], view.findings.get(subject, [])
    told = [(found.package, found.metric) for found in findings]
    moving = [(line.package, line.metric) for line in lines if _moves([line])]
    moving += [kind for kind in _kinds(lines) if kind[0] == main[0].package and _moves(_alike(lines, kind))]
    kinds = [(main[0].package, main[0].metric), *told, *moving]
    inner: list[Block] = [
        chart for kind in list(dict.fromkeys(kinds))[:_MOST_CHARTS] if (chart := trend(view, subject, kind))
    ]
    items: list[Text] = [
        [Span(telling.title(found), link=f"#{found.id}"), Span(f" ({telling.sureness(found)})", "quiet")]
        for found in findings
    ]
    gaps = [f"{short(label)} ({_size(size)})" for label, size in main[-1].figures.items() if isinstance(size, str)]
    items += [f"No figure on {series(gaps, 8)}."] * bool(gaps)
    if len(held := list(dict.fromkeys(", ".join(line.beside) for line in main if line.script and line.beside))) > 1:
        items.append(f"Each line has its own versions of other packages: {series(held, 8)}.")
    inner += [Bullets(items)] if items else []
    inner += script_blocks(view.scripts[subject[0]]) if subject[0] in view.scripts else []
    shown = next((each for each in (main, *(_alike(lines, kind) for kind in kinds)) if _moves(each)), main)
    title = f"{telling.name(subject[0])}{view.on(subject[1])}: {_in_brief(view, shown)}"
    title += ", not compared" * (group == "Not compared")
    tags = view.tags([subject[0]], [line.package for line in lines])
    return Section(title, inner, folded=len(view.lines) > _OPEN, anchor=view.anchor(subject), tags=tags)


def _in_brief(view: HistoryView, lines: list[Line]) -> str:
    """The first figure and the last."""
    figures, latest = _figures(view, lines), list(lines[-1].figures.items())[-1:]
    broken = "".join(
        f"{_size(size)} on {short(label)}" for label, size in latest if isinstance(size, str) and size != "oom"
    )
    if not figures:
        return broken or "no figure"
    (first, old), (last, new) = figures[0], figures[-1]
    if first != last:  # Where one line has both, its own figures are the ones to compare.
        whole = [line for line in lines if len(steps.with_figures(line, [first, last])) == 2]
        old, new = [max(whole[::-1], key=lambda line: bool(line.script))] * 2 if whole else (old, new)
    package = "" if new.package == NIGHT else f"{short(new.package)} "
    sizes, names = (_size(old.figures[first]), _size(new.figures[last])), _names(view, new.package)
    change = steps.step_on(replace(new, figures={"old": old.figures[first], "new": new.figures[last]}), "old", "new")
    if change:
        arrow = "▲" if change.direction == "regression" else "▼"
        text = f"{arrow} {short(new.metric)} from {sizes[0]} on {package}{names[first]} to {sizes[1]} on {names[last]}"
        text += " (other packages changed too)" * (first == last or bool(old.beside and old.beside != new.beside))
    else:
        text = f"{short(new.metric)} {sizes[1]} on {package}{names[last]}"
    return text + f"; {broken}" * bool(broken)


def _names(view: HistoryView, package: str) -> dict[str, str]:
    """A commit goes by its tag, or else by its hash: a branch's name would be that of every night."""
    picks = view.history.versions[package]
    return {p.label: one_line(short(p.name if re.match(r"v?\d+\.", p.name) else p.label), 16) for p in picks}


def trend(view: HistoryView, subject: Subject, kind: tuple[str, str]) -> Trend | None:
    """``kind`` is a package and a metric."""
    lines, (package, metric) = _alike(view.lines.get(subject, []), kind), kind
    if not (figures := _figures(view, lines)):
        return None
    place = view.places[package]
    own = [found for found in view.findings.get(subject, []) if (found.package, found.metric) == kind]
    labels = {*(label for line in lines for label in line.figures), *(found.introduced for found in own)}
    at = {label: position for position, label in enumerate(sorted(labels, key=place.__getitem__))}
    marks = []
    for found in own:
        later = [line.figures[label] for label, line in figures if place[label] >= place[found.introduced]]
        size = found.change.after_bytes if found.scenario == subject[0] else next(iter(later), None)
        if isinstance(size, int):
            text = f"{telling.title(found)} ({telling.sureness(found)})"
            marks.append(TrendMark(at[found.introduced], size, text, found.direction == "rise", f"#{found.id}"))
    drawn: list[Line] = []
    for line in sorted(lines, key=lambda line: -len(line.figures)):
        if not any(_repeats(line, other) for other in drawn):
            drawn.append(line)
    plotted = [[(at[v], size if isinstance(size, int) else None) for v, size in line.figures.items()] for line in drawn]
    by = "night" if package == NIGHT else f"{short(package)} version"
    names = _names(view, package)
    title = f"{short(metric)} of {telling.name(subject[0])} by {by}"
    return Trend(title, one_line(subject[1], 60), [names[label] for label in at], plotted, marks)


def _repeats(line: Line, other: Line) -> bool:
    return all(
        v in other.figures and not steps.differ(other, other.figures[v], size) for v, size in line.figures.items()
    )
