"""What goes on the page of a run, a measurement or a blame, and in what order."""

from __future__ import annotations

import re

from ...results.cause import Cause
from ...results.labels import is_commit
from ...results.result import Blame, Change, Result, moves_between
from ...results.tags import with_tags
from ...support.sizes import format_size
from ..render.document import (
    Block,
    Bullets,
    CodeBlock,
    Page,
    Paragraph,
    Section,
    Span,
    Table,
    Text,
    Tile,
    Tiles,
    code,
)
from ..render.words import brief, count, figure, is_bound, meaning, moves, series, short, signed, step
from . import charts, fit_pages, frame, notes, proof, reply, suite, tables, verdict, why
from .view import ResultView, metrics_of, size

_OPEN_CHANGES = 3
_SUBJECTS = {"peak": "Peak memory", "reserved": "Reserved memory", "residual": "Memory left at the end"}


def page(result: Result) -> Page:
    view = ResultView(result := with_tags(result))
    if result.vary:
        return fit_pages.of_search(view, result.vary)
    if result.fitting:
        return fit_pages.of_whole_run(view, result.fitting)
    overview = charts.overview(view)
    main = view.main_change()
    cause = main and cause_of(view, main) or result.cause
    sections = [
        *([_blame(result.blame)] if result.blame else []),
        *_changes(view),
        Section("Why", why.blocks(result.cause, view.device, None) if result.cause else []),
        Section("Memory over time", _timelines(view)),
        Section("Measurements", [*overview[1:], *_measurements(view)]),
        *frame.closing(view, [*result.points, *result.controls]),
    ]
    blocks: list[Block] = [Paragraph(line) for line in reply.lines(view, result.triage)] if result.triage else []
    blocks.append(Tiles([*_tiles(view), frame.device_tile(result)]))
    blocks += [*(proof.blocks(explained(view, main), cause, view.device) if main and cause else []), *overview[:1]]
    if cause:
        blocks += [Paragraph(line) for line in (why.summary(cause), why.split(cause)) if line]
    blocks += [Paragraph(Span(line, "quiet")) for line in notes.on_made_up_values(result)]
    blocks += [Paragraph(line) for line in _setting(view, main)] if main else []
    for each in suite.suites(result):
        lead, own = suite.blocks(view, each)
        blocks, sections = [*blocks, *lead], [*own, *sections]
    blocks += [section for section in sections if section.blocks]
    return Page(frame.title(view), verdict.sentence(result), blocks, frame.footer(result))


def _setting(view: ResultView, change: Change) -> list[Text]:
    """What was run and, for a commit, which release has it."""
    lines: list[Text] = []
    about = next((info.description for info in view.result.repros if info.name == change.repro), "")
    processes = max((len(point.ranks) for point in view.sides(change) if point), default=0)
    if about or processes > 1:
        ranks = f" It ran as {processes} processes, and each figure is the largest of theirs." * (processes > 1)
        said = about or short(change.repro)
        stop = "" if said.endswith((".", "?", "!")) else "."
        lines.append([Span("What ran: ", "strong"), *why.prose(said), stop + ranks])
    ranges = (re.fullmatch(r"(v?\d+\.[\w.]*\w)\.\.(v?\d+\.[\w.]*\w)", word) for word in view.result.command)
    if is_commit(change.after) and view.commit(change) and (ends := next(filter(None, ranges), None)):
        told = f"commit {short(change.after)} is in {short(change.package)} {ends[2]}, and not in {ends[1]}."
        lines.append([Span("Release: ", "strong"), told])
    return lines


def explained(view: ResultView, change: Change) -> Change:
    """The change whose cause stands for this one: the commit within it, if it was narrowed to one."""
    inner = [each for each in view.narrowed(change) if each.cause and change.cause in (None, each.cause)]
    return inner[0] if inner else change


def cause_of(view: ResultView, change: Change) -> Cause | None:
    return explained(view, change).cause


def _timelines(view: ResultView) -> list[Block]:
    drawn = charts.timelines(view)
    more = [Section(count(len(drawn) - 1, "more timeline"), drawn[1:], folded=True)] if len(drawn) > 1 else []
    return [*drawn[:1], *more]


def _tiles(view: ResultView) -> list[Tile]:
    change = view.main_change()
    if change is None:
        point = next((point for point in reversed(view.result.points) if point.ran and point.metrics), None)
        if point is None:
            return []
        where = f" on {short(point.label)}" if len(view.result.points) > 1 else ""
        shown = metrics_of([point], [*view.judged(point.repro), "peak", "residual", "uncollected", "reserved"])[:3]
        return [
            Tile(short(m) + where, figure(point, m), f"{'≥ ' * is_bound(point)}{point.figures[m]:,} bytes")
            for m in shown
        ]
    worse = change.direction == "regression"
    if change.lower_bound:
        amount, detail = "out of memory" if worse else "fits", ""
    else:
        amount = signed(change.after_bytes - change.before_bytes)
        detail = f"{size(change):,} bytes"
        if change.before_bytes and (share := size(change) / change.before_bytes) < 10:
            detail = f"{share:.{0 if share >= 0.1 else 1}%} {'more' if worse else 'less'}"
    verb = "differs" if change.kind == "variant" else "rose" if worse else "fell"
    tiles = [
        Tile(f"{_SUBJECTS.get(change.metric, brief(change.metric))} {verb}", amount, detail, "bad" if worse else "good")
    ]
    sides = ("before", change.before, change.before_bytes), ("after", change.after, change.after_bytes)
    for side, label, value in sides:
        bound, name = "≥ " if change.lower_bound == side else "", view.name(change, label)
        tiles.append(Tile(f"{side.capitalize()}: {name}", bound + format_size(value), f"{bound}{value:,} bytes"))
    return tiles


def _blame(blame: Blame) -> Section:
    noun, blamed = "argument" if blame.between == "arguments" else "package", [*blame.culprits, *blame.arguments]
    differing = moves_between(blame.good, blame.bad)
    rows: list[list[Text]] = [
        [
            name,
            short(blame.good.get(name, "–")),
            short(blame.bad.get(name, "–")),
            Span("to blame", "bad") if name in blamed else "cleared" if name in blame.cleared else "",
        ]
        for name in sorted(dict.fromkeys([*blamed, *differing]), key=lambda name: name not in blamed)
    ]
    blocks: list[Block] = [Paragraph(blame.reason)] if blame.reason else []
    columns = [noun.capitalize(), "Good", "Bad", "Finding"]
    if rows:
        blocks.append(Table("What differs between the good run and the bad one", columns, rows[: frame.OPEN_ROWS]))
    if rest := rows[frame.OPEN_ROWS :]:
        blocks.append(Section(count(len(rest), f"more {noun}"), [Table("", columns, rest)], folded=True))
    return Section(f"Which {noun}", blocks)


def _changes(view: ResultView) -> list[Section]:
    """A section for each pair of versions with changes between them, the main change's first."""
    boundaries: dict[tuple[str, ...], list[Change]] = {}
    main = view.main_change()
    for change in [main, *(c for c in view.changes if c is not main)] if main else []:
        boundaries.setdefault((change.repro, change.package, change.before, change.after), []).append(change)
    sections = [_boundary(view, changes) for changes in boundaries.values()]
    if len(sections) > 1:
        sections.insert(0, Section(f"{count(len(view.changes), 'change')} on {view.device}", [_in_brief(view)]))
    if len(boundaries) <= _OPEN_CHANGES:
        return sections
    folded = [Section(section.title, section.blocks, folded=True) for section in sections[2:]]
    return [*sections[:2], Section("The other changes", folded)]


def _in_brief(view: ResultView) -> Bullets:
    items: list[Text] = []
    for change in view.changes:
        where = f" in {short(change.metric)}" + (f" of {short(change.repro)}" if len(view.repros) > 1 else "")
        sides = f", {view.name(change, change.before)} → {view.name(change, change.after)}"
        item: list[str | Span] = [Span(step(change), "bad" if change.direction == "regression" else "good"), where]
        if commit := view.commit(change):
            item += [", " if is_commit(change.after) else f"{sides}, ", *tables.commit_line(commit)]
        else:
            item += [sides, Span(f" ({len(change.untested):,} untested between)" if change.untested else "", "quiet")]
        items.append(item)
    return Bullets(items)


def _boundary(view: ResultView, changes: list[Change]) -> Section:
    first, device = changes[0], view.device
    before, after = view.name(first, first.before), view.name(first, first.after)
    kind = {"step": first.direction.capitalize(), "drift": "Drift", "variant": "Variants"}[first.kind]
    title = f"{kind}: {'' if first.kind == 'variant' else short(first.package)} {before} → {after}"
    if len(view.repros) > 1 and first.kind != "variant":
        title += f", in {short(first.repro)}"
    facts = [*(amounts(change, device) for change in changes), *evidence(view, first)]
    blocks: list[Block] = [Bullets(facts), *ruled_out(first)]
    told: list[Cause] = []
    for change in changes:
        if (cause := cause_of(view, change)) and cause not in told:
            told.append(cause)
            if change is not view.main_change():  # The main change's summary is at the top of the page.
                blocks += [*proof.blocks(explained(view, change), cause, device), Paragraph(why.summary(cause))]
            blocks += why.blocks(cause, device, (short(change.before), short(change.after)))
    return Section(title, blocks)


def amounts(change: Change, device: str) -> Text:
    before = ("≥ " if change.lower_bound == "before" else "") + format_size(change.before_bytes)
    after = ("≥ " if change.lower_bound == "after" else "") + format_size(change.after_bytes)
    difference = signed(change.after_bytes - change.before_bytes)
    if change.lower_bound:
        difference = "out of memory" if change.lower_bound == "after" else "no longer out of memory"
    style = Span(difference, "bad" if change.direction == "regression" else "good")
    checked = "A second run of both showed it too." if change.confirmed else "Not confirmed by a second run."
    gloss = Span(f" ({meaning(change.metric)})" if meaning(change.metric) else "", "quiet")
    went = f" goes from {before} to {after} ("
    return [code(change.metric), gloss, went, style, f") on {device}. ", Span(checked, "quiet")]


def evidence(view: ResultView, change: Change) -> list[Text]:
    """The commit, and whatever else could be to blame."""
    facts: list[Text] = []
    if commit := view.commit(change):
        facts.append(["Commit ", *tables.commit_line(commit)])
    for inner in view.narrowed(change):
        exact = view.commit(inner)
        if exact and (not commit or exact.hash != commit.hash):
            difference = "" if inner.lower_bound else f" ({signed(inner.after_bytes - inner.before_bytes)})"
            facts.append([f"Within it, a {inner.direction}{difference}: ", *tables.commit_line(exact)])
        elif not exact and not commit:
            span = f"{short(inner.before)}..{short(inner.after)}"
            facts.append(
                [f"A {inner.direction} lies in ", code(span), f", with {_untested(inner)}." if inner.untested else "."]
            )
    if change.untested:
        facts.append(f"Between the two: {_untested(change)}.")
    for scan in view.result.scans:
        if scan.repro == change.repro and scan.within == (change.before, change.after) and scan.outcome != "changed":
            facts.append(f"The commits between them gave no culprit: {scan.reason or scan.outcome}")
    return [*facts, *other_packages(change)]


def other_packages(change: Change) -> list[Text]:
    """Those that were ruled out are only counted: ``ruled_out`` lists them."""
    control = why.prose(change.control) if change.control else []
    if not change.also_moved:
        return [control] if control else []
    if change.attribution == "package":
        others = count(len(change.also_moved), "other package")
        return [[f"{others} changed too, but did not cause it. ", *control]]
    return [[f"Changed at the same time: {moves(change.also_moved, 12)}. ", *control]]


def ruled_out(change: Change) -> list[Block]:
    if change.attribution != "package" or not change.also_moved:
        return []
    listed = Paragraph(moves(change.also_moved, len(change.also_moved)))
    return [Section("The packages that were ruled out", [listed], folded=True, detail=True)]


def _untested(change: Change) -> str:
    noun = "untested commit" if is_commit(change.untested[0]) else "untested version"
    return f"{count(len(change.untested), noun)} ({series([short(label) for label in change.untested], 8)})"


def _measurements(view: ResultView) -> list[Block]:
    result, device = view.result, view.device
    blocks: list[Block] = [tables.gates_table(result)] if result.gates else []
    for scan, points in tables.groups(view):
        if len(result.points) == 1 and points[0].metrics:
            blocks.append(tables.main_figures(view, points[0]))
        elif len(points) > frame.OPEN_ROWS:
            table = tables.points_table(view, scan, points)
            blocks.append(tables.condensed(view, table, points))
            blocks.append(Section(f"All {len(points)} runs", [table], folded=True))
        else:
            blocks.append(tables.points_table(view, scan, points))
        if scan and scan.reason:
            blocks.append(Paragraph(scan.reason))
        if scan and scan.not_looked_at:
            title = f"Not looked at: {len(scan.not_looked_at):,} of {len(scan.candidates):,}"
            skipped = CodeBlock(" ".join(map(short, scan.not_looked_at)))
            blocks.append(Section(title, [Paragraph("A change undone within these would be missed."), skipped], True))
    if len(result.points) == 1 and (marks := tables.marks_table(result.points, device)):
        blocks.append(marks)
    if result.controls:
        controls = tables.points_table(view, None, result.controls)
        blocks.append(
            Section("Runs that mix old and new packages, to tell which one is the cause", [controls], folded=True)
        )
    if any(point.metrics for point in result.points):
        judged = [metric for repro in view.repros for metric in view.judged(repro)]
        meanings: list[Text] = [[code(m), f": {meaning(m)}."] for m in metrics_of(result.points, judged) if meaning(m)]
        blocks.append(Section("What the metrics mean", [Bullets(meanings)], folded=True, detail=True))
    if any(point.metrics for point in result.points):
        first, *others = result.points
        several = others or first.ranks or first.repeats
        exact = (
            tables.exact_table(result.points, f"Bytes, on {device}") if several else tables.every_figure(view, first)
        )
        blocks.append(Section("Every metric, to the byte", [exact], folded=True))
    return blocks
