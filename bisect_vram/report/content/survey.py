"""What is said of a run or a comparison over many scenarios: its findings first, and the level ones in one table."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from ...results.check import KNOWN
from ...results.findings import deciding_scans, findings, is_scenario
from ...results.result import Change, Result, Scan
from ...support.sizes import format_size
from ..render.document import Block, Bullets, Page, Paragraph, Section, Span, Table, Text, Tile, Tiles, code, spans
from ..render.terminal import Part
from ..render.words import count, figure, one_line, series, short, step, with_article
from . import coverage, frame, notes, pages, stories, sureness, tables, terminal, why
from .repeat import repeat_blocks
from .view import ResultView, is_measured

_OPEN_FINDINGS = 3
_MOST_ROWS = 12
_VERDICTS = ("changed", "unchanged")


def is_survey(result: Result) -> bool:
    return len({scan.repro for scan in result.scans if is_scenario(scan.repro)}) > 1


def sentence(view: ResultView) -> str:
    found, outcomes = findings(view.changes), Counter(scan.outcome for scan in view.scans)
    rises = [finding for finding in found if finding[0].direction == "regression"]
    compared = count(outcomes["changed"] + outcomes["unchanged"], "scenario")
    if found:
        amounts = [count(n, noun) for n, noun in ((len(rises), "rise"), (len(found) - len(rises), "fall")) if n]
        first, others = found[0][0], len(_scenarios(found[0])) - 1
        where = short(first.repro) + (f" and {count(others, 'other')}" if others else "")
        largest = f", the largest{' rise' * bool(rises)}" if len(found) > 1 else ""
        told = f"the search finds {series(amounts)} in {compared}{largest}: in {where}, "
        told += stories.tell(view, [first], subject=False)
    elif {scan.outcome for scan in deciding_scans(view.result)} == {"unchanged"}:
        told = f"the search finds no change that reaches the threshold in {compared} {_span(view)}"
        told += ", without trying every version between" * any(scan.not_looked_at for scan in view.scans)
    else:
        told = f"the search gives no answer {_span(view)}, though {compared} showed no change"
    gaps = [f"{len(_unanswered(view)):,} gave no verdict"] if _unanswered(view) else []
    gaps += [f"{outcomes['absent']:,} {'is' if outcomes['absent'] == 1 else 'are'} absent"] * bool(outcomes["absent"])
    cut = {point.repro for point in view.result.points if point.work and point.work.stopped}
    stopped = [f"in {count(len(cut), 'scenario')}, {clause}" for clause in coverage.stopped_early(view.result.points)]
    return one_line(f"On {with_article(view.device)}, {'; '.join([told, *filter(None, [series(gaps)]), *stopped])}.")


def _span(view: ResultView) -> str:
    scan = view.scans[0]
    return f"from {short(scan.package)} {short(scan.candidates[0])} to {short(scan.candidates[-1])}"


def _scenarios(finding: list[Change]) -> list[str]:
    return list(dict.fromkeys(_name(change.repro) for change in finding))


def _name(repro: str) -> str:
    return short(repro.partition(":")[2] if is_scenario(repro) else repro)


def _unanswered(view: ResultView) -> list[Scan]:
    return [scan for scan in view.scans if scan.outcome not in (*_VERDICTS, "absent")]


def _why_unanswered(view: ResultView, scan: Scan) -> str:
    broken = [point for point in view.points(scan) if not point.ran and point.status != "absent"]
    return f"{short(broken[-1].label)}: {broken[-1].reason}" if broken else scan.reason or scan.outcome


def _ends_only(view: ResultView) -> list[Text]:
    skipped = sum(scan.outcome == "unchanged" and bool(scan.not_looked_at) for scan in view.scans)
    said = f"In {count(skipped, 'scenario')}, the first and last versions agree and those between were not tried, "
    return [Span(f"{said}so a rise that was undone would be missed. --all tries them.", "quiet")] if skipped else []


def _row(change: Change, repros: Sequence[str]) -> list[Text]:
    """A finding's largest change, and where it is. All the words share one column, so that it fits a phone."""
    sides = f"{short(change.package)} {short(change.before)} → {short(change.after)}"
    where: list[str | Span] = [Span(sides, "strong"), f": {short(change.metric)} of "]
    where.append(series([_name(repro) for repro in dict.fromkeys(repros)], 2))
    if change.cause and (place := next(iter(change.cause.growing or change.cause.holders), None)):
        where += [", held by ", code(short(place.name))]
    elif change.cause and change.cause.sites:
        where += [", in ", code(short(change.cause.sites[0].function))]
    where.append(Span(f" ({'; '.join([sureness.of(change), *sureness.doubts(change)])})", "quiet"))
    return [Span(step(change), "bad" if change.direction == "regression" else "good"), where]


def _overview(view: ResultView, found: list[list[Change]]) -> Table:
    rows = [_row(finding[0], [change.repro for change in finding]) for finding in found]
    return Table(f"Findings on {view.device}", ["Largest", "Where"], rows)


def _finding(view: ResultView, finding: list[Change], folded: bool) -> Section:
    """The largest change is explained, and stands for the rest."""
    first, cause = finding[0], pages.cause_of(view, finding[0])
    blocks: list[Block] = [Paragraph(why.summary(cause))] if cause else []
    blocks.append(Bullets([pages.amounts(first, view.device), *pages.evidence(view, first)]))
    if len(finding) > 1:
        rows: list[list[Text]] = [
            [step(each), f"{short(each.metric)} of {_name(each.repro)}, from {format_size(each.before_bytes)}"]
            for each in finding
        ]
        caption = (
            "Changes with this cause" if cause else "Changes between these versions, whose causes were not looked for"
        )
        blocks.append(Table(f"{caption}. Only the first was run again.", ["Change", "Where"], rows))
    if cause:
        blocks += why.blocks(cause, view.device, (short(first.before), short(first.after)))
    sides = f"{short(first.package)} {view.name(first, first.before)} → {view.name(first, first.after)}"
    return Section(f"{step(first)}: {sides}, in {series(_scenarios(finding), 2)}", blocks, folded)


def _every_scenario(view: ResultView) -> list[Block]:
    rows: list[list[Text]] = []
    for scan in view.scans:
        measured = [point for point in view.points(scan) if is_measured(point)]
        ends = [f"{figure(point, 'peak')} on {short(point.label)}" for point in (*measured[:1], *measured[1:][-1:])]
        rows.append([_name(scan.repro), scan.outcome, *[*ends, "", ""][:2]])
    table = Table(f"Peaks on {view.device}", ["Scenario", "Outcome", "First", "Last"], rows)
    return [Section(count(len(rows), "scenario"), [table], folded=True)]


def page(result: Result) -> Page:
    view = ResultView(result)
    found, outcomes = findings(view.changes), Counter(scan.outcome for scan in view.scans)
    rises = sum(finding[0].direction == "regression" for finding in found)
    answered = outcomes["changed"] + outcomes["unchanged"]
    tiles = [
        Tile("Rises", str(rises), count(len(found) - rises, "fall"), "bad" if rises else ""),
        Tile("Scenarios compared", f"{answered:,} of {len(view.scans):,}", f"{outcomes['unchanged']:,} unchanged"),
        frame.device_tile(result),
    ]
    absent = [f"{_name(scan.repro)}, {scan.reason}" for scan in view.scans if scan.outcome == "absent"]
    unanswered = [f"{_name(scan.repro)}, {one_line(_why_unanswered(view, scan), 300)}" for scan in _unanswered(view)]
    failures = tables.failures([point for point in (*result.points, *result.controls) if point.status != "absent"])
    sections = [
        *(_finding(view, finding, number >= _OPEN_FINDINGS) for number, finding in enumerate(found)),
        Section("No verdict", [Bullets(unanswered)] if unanswered else []),
        Section("Runs that failed", failures, folded=True, detail=True),
        Section("Absent, which is no failure", [Bullets(absent)] if absent else [], folded=True),
        Section("Every scenario", _every_scenario(view), detail=True),
        Section("Notes", frame.note_blocks(result), folded=True),
        Section("Repeat it", repeat_blocks(result, {finding[0].repro for finding in found})),
    ]
    blocks: list[Block] = [Tiles(tiles), *([_overview(view, found)] if found else [])]
    blocks += [Paragraph(line) for line in _ends_only(view)]
    blocks += [Paragraph(Span(line, "quiet")) for line in notes.on_made_up_values(result)]
    blocks += [section for section in sections if section.blocks]
    return Page(f"{count(len(view.scans), 'scenario')} {_span(view)}", sentence(view), blocks, frame.footer(result))


def summary(result: Result) -> list[Part]:
    """For the terminal: the verdict, a table of the findings, and their causes."""
    view = ResultView(result)
    found = findings(view.changes)
    problems: list[Text] = [
        [Span(f"{_name(scan.repro)}: no verdict.", "strong"), f" {one_line(_why_unanswered(view, scan), 200)}"]
        for scan in _unanswered(view)
    ]
    causes: list[Part] = []
    for number, finding in enumerate(found[:_OPEN_FINDINGS]):
        if cause := pages.cause_of(view, finding[0]):
            lines = terminal.cause_lines(cause, view.device)[: 1 + len(cause.details) if number else None]
            heading = Span(f"{step(finding[0])} in {series(_scenarios(finding), 4)}", "strong")
            indented: list[Text] = [["  ", *spans(line)] for line in lines]
            causes.append([heading, *indented])
    answer: list[Text] = [Span(sentence(view), "strong"), *_ends_only(view), *notes.on_made_up_values(result)]
    listed: list[Part] = [_overview(view, found[:_MOST_ROWS])] if found else []
    if len(found) > _MOST_ROWS:
        listed.append([Span(f"{count(len(found) - _MOST_ROWS, 'more finding')} in the report.", "quiet")])
    known: list[Text] = [why.prose(note.message) for note in result.notes if note.kind == KNOWN]
    return [answer, *listed, *causes, terminal.few(problems, "more scenario"), known]
