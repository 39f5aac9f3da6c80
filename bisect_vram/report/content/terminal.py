"""What the terminal says of a run, a measurement, a blame or a fit: the figures, the problems and the cause."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ...results.cause import Cause
from ...results.result import Result
from ...results.tags import with_tags
from ...support.sizes import format_size
from ..render.document import Span, Table, Text, spans
from ..render.terminal import Part, table_width
from ..render.words import STATUS, count, one_line, signed
from . import fit, notes, pages, proof, reply, suite, tables, verdict, whole_run, why
from .view import ResultView, is_measured

_MOST_LINES = 4
_TORCHS_TOTALS = re.compile(r" GPU \d+ has a total capac.*", re.DOTALL)


def summary(result: Result, width: int) -> list[Part]:
    """The verdict, then why, then the figures in tables that fit in ``width`` characters."""
    view = ResultView(result := with_tags(result))
    answer: list[Text] = [Span(verdict.sentence(result), "strong"), *fit.on_room(result)]
    answer += notes.on_made_up_values(result)
    replied = reply.lines(view, result.triage) if result.triage else []
    if fitting := result.fitting:
        answer[1:1] = whole_run.left_out(result, fitting)
        return [
            answer,
            *whole_run.terminal_lines(result, fitting),
            *_explanations(view),
            _problems(result),
        ]
    if suites := suite.suites(result):
        listed: list[Part] = []
        for each in suites:
            listed += [*suite.tables(view, each), suite.left_out_lines(each, _MOST_LINES)]
        return [answer, *_explanations(view), *listed, _problems(result)]
    return [answer, replied, *_explanations(view), *_tables(view, width), _problems(result)]


def _tables(view: ResultView, width: int) -> Iterator[Table]:
    result = view.result
    if result.vary:
        yield fit.answers_table(result, result.vary) if len(result.fits) > 1 else fit.runs_table(result)
        return
    for scan, points in tables.groups(view):
        if len(result.points) == 1:
            if points[0].metrics:
                yield tables.main_figures(view, points[0])
            continue
        most = tables.MOST_COLUMNS
        while table_width(table := tables.points_table(view, scan, points, most)) > width and most > 1:
            most -= 1
        yield tables.condensed(view, table, points) if len(points) > 12 else table
    main, measured = view.main_change(), [point for point in result.points if is_measured(point)]
    if result.scans:  # The ends of one search: another repro has other marks.
        measured = [point for point in measured if point.repro == measured[0].repro]
    sides = [side for side in view.sides(main) if side] if main else [*measured[:1], *measured[1:][-1:]]
    if marks := tables.marks_table(sides, view.device):
        yield marks
    if result.gates:
        yield tables.gates_table(result)


def _problems(result: Result) -> list[Text]:
    several = len({point.repro for point in result.points}) > 1
    failures: list[Text] = [
        [
            Span(f"{tables.names(alike, several)}: {STATUS[alike[0].status]}.", "strong"),
            f" {one_line(_TORCHS_TOTALS.sub('', alike[0].reason or ''), 300)}",
        ]
        for alike in tables.by_reason(result.points)
        if not (result.kind == "fit" and alike[0].ran)  # Running out of memory is how a fit finds its answer.
    ]
    caveats: list[Text] = [
        Span(f"Note: {one_line(note, 300)}", "quiet") for note in notes.gather(result, routine=False)
    ]
    limits: list[Text] = [
        one_line(f"{scan.repro}: {scan.reason}", 300)
        for scan in result.scans
        if scan.reason and scan.outcome in ("changed", "unchanged")
    ]
    if result.blame and result.blame.reason and result.blame.outcome == "changed":
        limits.insert(0, one_line(result.blame.reason, 600))
    return [*few(failures, "more failure"), *limits[:_MOST_LINES], *few(caveats, "more note")]


def few(lines: list[Text], noun: str) -> list[Text]:
    if len(lines) <= _MOST_LINES:
        return lines
    return [*lines[: _MOST_LINES - 1], Span(f"{count(len(lines) - _MOST_LINES + 1, noun)} in the report.", "quiet")]


def _explanations(view: ResultView) -> Iterator[list[Text]]:
    if view.result.cause:
        if not view.result.triage:  # Its reply gives the cause.
            yield cause_lines(view.result.cause, view.device)
        split = [why.split(view.result.cause)] if view.result.cause.split else []
        yield [*split, *map(why.held_line, view.result.cause.held)]
    told: set[tuple[str, str, str]] = set()
    for change in view.changes:
        boundary = (change.repro, change.before, change.after)
        if boundary in told or len(told) == _MOST_LINES + 2:
            continue
        told.add(boundary)
        lines = pages.evidence(view, change)[:_MOST_LINES]
        shown = view.headline(change)
        if cause := pages.cause_of(view, shown):
            most = None if shown is view.main_change() else 1
            lines += proof.terminal_lines(pages.explained(view, shown), cause, view.device)[:most]
            lines += cause_lines(cause, view.device)[: most and most + len(cause.details)]
        if lines:
            sides = f"{view.name(change, change.before)} → {view.name(change, change.after)}"
            indented: list[Text] = [["  ", *spans(line)] for line in lines]
            yield [Span(f"{change.package} {sides}".strip(), "strong"), *indented]


def cause_lines(cause: Cause, device: str) -> list[Text]:
    lines: list[Text] = [why.summary(cause, details=False), *map(why.prose, cause.details)]
    for holder in [cause.culprit] if cause.culprit else (cause.growing or cause.holders)[:1]:
        if len(holder.chain) > 1 and not holder.cycle:
            lines.append(Span(why.short_chain(holder), "quiet"))
    lines += [why.saved_line(cause)] if why.saved_line(cause) else []
    said = cause.summary.replace("`", "").lower()
    for holder in (holder for holder in cause.holders[:3] if holder.name.replace("`", "").lower() not in said):
        source = next((why.place(link.file, link.line) for link in holder.chain if link.file), "")
        name = why.holder_name(holder)
        lines.append([f"{format_size(holder.bytes)} held by ", *name, Span(f" {source}", "quiet")])
    for site in cause.sites[:2] if cause.oom and not (cause.holders or cause.segments or cause.details) else []:
        if site.function.lower() not in said:
            lines.append([f"{signed(site.after_bytes - site.before_bytes)} in ", *why.located(site)])
    for hunk in [] if cause.proof else cause.hunks[:1]:
        changed = [line for line in hunk.lines if line[:1] in ("+", "-") and line[1:].strip()]
        changed = [line for place, line in enumerate(hunk.lines) if place in hunk.key_lines] or changed
        lines.append(["Suspect: ", Span(hunk.function, "code"), Span(f" {hunk.file}", "quiet")])
        lines += [Span(one_line(line, 110), "good" if line[0] == "+" else "bad") for line in changed[:_MOST_LINES]]
    return lines + [["Try: ", *why.advice(each, device)] for each in cause.advice[:3]]
