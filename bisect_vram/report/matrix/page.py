"""What goes on the page of a matrix."""

from __future__ import annotations

from ...results.findings import findings, is_scenario, rank
from ...results.matrix import Cell, Regression
from ...support.sizes import format_size
from ..content import pages, tables, why
from ..content.survey import finding_row, findings_table
from ..render.document import (
    Block,
    Bullets,
    Chart,
    CodeBlock,
    HeatMap,
    Page,
    Paragraph,
    Section,
    Span,
    Table,
    Text,
    Tile,
    Tiles,
)
from ..render.plots import PlotValue, Series
from ..render.words import STATUS, count, figure, moves, one_line, series, short, signed, with_article
from . import heat
from .view import STATES, MatrixView

_MOST_HISTORIES = 12
_NIGHTS_LISTED = 14
_OPEN_ROWS = 16
_OPEN_PARTS = 4  # regressions, failures or heat maps, before the rest are folded


def page(matrix: MatrixView) -> Page:
    result, info = matrix.result, matrix.info
    broken = matrix.newly_broken()
    failed = [cell for cell in matrix.having("failed", "timeout") if not cell.newly_broken]
    sections = [
        *(Section(f"{state.capitalize()} regressions", _regressions(matrix, state)) for state in STATES),
        Section("Over budget", _budgets(matrix)),
        Section("Cells that could not be judged", _unjudged(matrix)),
        Section("Newly broken", _failures(matrix, broken)),
        Section("Differences between neighbours", _differences(matrix)),
        Section("Heat maps", _maps(matrix)),
        Section("History", _history(matrix)),
        Section("Failed cells", _failures(matrix, failed)),
        Section("Cells that cannot resolve", _unresolved(matrix)),
        Section("Notes", pages.note_blocks(result)),
        Section("Every cell", _cells(matrix), detail=True),
        Section("Repeat it", pages.repeat_blocks(result, {matrix.change(each).repro for each in info.regressions})),
    ]
    blocks: list[Block] = [Tiles(_tiles(matrix)), *_findings(matrix)]
    blocks += [Paragraph(info.description)] if info.description else []
    title = f"matrix {short(info.name)}" + (f" · {result.created[:10]}" if result.created else "")
    return Page(title, matrix.sentence(), [*blocks, *(s for s in sections if s.blocks)], pages.footer(result))


def _tiles(matrix: MatrixView) -> list[Tile]:
    info, new, broken = matrix.info, len(matrix.regressions("new")), len(matrix.newly_broken())
    earlier = [f"{len(known)} {state}" for state in STATES[1:] if (known := matrix.regressions(state))]
    reused = sum(cell.reused for cell in matrix.cells)
    failed, absent = len(matrix.having("failed", "timeout")), len(matrix.having("absent"))
    asides = [f"{reused:,} unchanged, so not run again"] * bool(reused) + [f"{absent:,} absent"] * bool(absent)
    unjudged = "no baseline" if not matrix.looked_back else "since earlier releases"
    since = unjudged if info.baseline is None else ", ".join([f"since {info.baseline[:10]}", *earlier])
    judged = info.baseline is not None or new or matrix.looked_back
    return [
        Tile("New regressions", str(new) if judged else "–", since, "bad" if new else ""),
        Tile(
            "Cells that ran",
            f"{len(matrix.having('ok', 'oom')):,} of {len(matrix.cells):,}",
            ", ".join(asides),
        ),
        Tile("Cells that failed", f"{failed:,}", f"{broken:,} newly" if broken else "", "bad" if broken else ""),
        Tile("Device", series(matrix.cards, 3)),
    ]


def headline(matrix: MatrixView, regression: Regression) -> str:
    return f"On {with_article(regression.card)}, {matrix.tell(regression)}."


def _findings(matrix: MatrixView) -> list[Block]:
    """Every rise that stands, the largest first: the regressions, and the rises between neighbours that none covers."""
    info, rows, covered = matrix.info, [], set()
    for regression in (each for each in info.regressions if each.state != "fixed"):
        change, link = matrix.change(regression), regression.folder and f"{regression.folder}/report.html"
        repros = [change.repro, *regression.also_in]
        covered |= {(repro, change.package, change.after) for repro in repros}
        rows.append((change, finding_row(change, repros, regression.state, link)))
    seen = [matrix.result.changes[difference.change] for difference in info.differences]
    left = [
        each for each in seen if covered.isdisjoint((each.repro, each.package, v) for v in (each.after, *each.untested))
    ]
    for finding in findings(change for change in left if change.direction == "regression"):
        rows.append((finding[0], finding_row(finding[0], [change.repro for change in finding], "not confirmed")))
    ranked = [row for _, row in sorted(rows, key=lambda each: rank(each[0]))]
    blocks: list[Block] = (
        [findings_table(f"Findings on {series(matrix.cards, 3)}", ranked[:_OPEN_ROWS])] if ranked else []
    )
    if rest := ranked[_OPEN_ROWS:]:
        blocks.append(Section(count(len(rest), "smaller finding"), [findings_table("", rest)], folded=True))
    return blocks


def _first_few(parts: list[list[Block]], noun: str) -> list[Block]:
    shown, rest = [block for part in parts[:_OPEN_PARTS] for block in part], parts[_OPEN_PARTS:]
    folded = Section(count(len(rest), f"more {noun}"), [block for part in rest for block in part], folded=True)
    return [*shown, folded] if rest else shown


def _regressions(matrix: MatrixView, state: str) -> list[Block]:
    blocks: list[Block] = []
    for regression in matrix.regressions(state):
        change = matrix.change(regression)
        facts: list[Text] = [pages.amounts(change, regression.card), *pages.evidence(matrix.result_view, change)]
        if change.cause:
            facts.append(why.summary(change.cause))
        if regression.also_in:
            facts.append(f"Also in {series([short(name) for name in regression.also_in], 12)}.")
        if regression.reason:
            facts.append(("Accepted: " if state == "accepted" else "Now ") + regression.reason)
        last: list[str | Span] = [f"First seen on {regression.first_seen[:10]}. "] if regression.first_seen else []
        if regression.folder:
            last += [Span("Bisection", link=f"{regression.folder}/report.html"), " and "]
            last += [Span("issue body", link=f"{regression.folder}/issue.md"), ": ", Span(regression.folder, "code")]
        title = regression.title or headline(matrix, regression)
        blocks.append(Section(title, [Bullets([*facts, *filter(None, [last])])], len(blocks) >= _OPEN_PARTS))
    return blocks


def _budgets(matrix: MatrixView) -> list[Block]:
    items = [
        f"{matrix.name(cell)}: {overrun} on {matrix.info.grids[cell.grid].card}{'' if over.new else ', as before'}."
        for cell in matrix.cells
        for over, overrun in zip(cell.over, matrix.overruns(cell), strict=True)
    ]
    return [Bullets(items)] if items else []


def _unjudged(matrix: MatrixView) -> list[Block]:
    """Cells with one reason are told once, and the accepted ones last."""
    alike: dict[str, list[str]] = {}
    for cell in sorted(matrix.cells, key=lambda cell: not cell.blocks_the_gate):
        if cell.unseen:
            alike.setdefault(matrix.why_unjudged(cell), []).append(matrix.name(cell))
    items: list[Text] = [[Span(series(names, 4), "strong"), f": {reason}"] for reason, names in alike.items()]
    hint = "The night does not pass until each is judged, or an `[[accept]]` in the matrix file names its version."
    return [Bullets(items), *[Paragraph(why.prose(hint))] * bool(matrix.unjudged())] if items else []


def _failures(matrix: MatrixView, cells: list[Cell]) -> list[Block]:
    """Cells that fail for one reason are told once."""
    alike: dict[str, list[Cell]] = {}
    for cell in cells:
        point = matrix.point(cell)
        alike.setdefault(one_line(point.reason or "", 600) if point else "", []).append(cell)
    parts: list[list[Block]] = []
    for reason, (cell, *others) in alike.items():
        point, blocks = matrix.point(cell), list[Block]()
        earlier = f" It ran with {cell.compared_with}." if cell.newly_broken and cell.compared_with else ""
        blocks.append(
            Paragraph([Span(matrix.name(cell), "strong", point.log if point else None), f": {reason}{earlier}"])
        )
        if point and point.log_tail.strip() and cell.state != "unresolved":
            blocks.append(Section("End of the log", [CodeBlock(point.log_tail)], folded=True))
        if others:
            names = Bullets([matrix.name(other) for other in others])
            blocks.append(Section(f"The same in {count(len(others), 'other cell')}", [names], folded=True))
        parts.append(blocks)
    return _first_few(parts, "reason")


def _unresolved(matrix: MatrixView) -> list[Block]:
    cells = [cell for cell in matrix.having("unresolved") if not cell.unseen]
    title = f"{count(len(cells), 'combination')} that cannot be installed, which is no failure"
    return [Section(title, _failures(matrix, cells), folded=True)] if cells else []


def _maps(matrix: MatrixView) -> list[Block]:
    key = "▲ and ▼ mark a change from the version before. A stronger shade means more memory."
    maps = _first_few([[_folded_if_long(drawn)] for drawn in heat.maps(matrix)], "heat map")
    maps += [Section(drawn.caption, [drawn], folded=True, detail=True) for drawn in heat.survey_maps(matrix)]
    return [Paragraph(Span(key, "quiet")), *maps] if maps else []


def _folded_if_long(drawn: HeatMap) -> Block:
    return Section(drawn.caption, [drawn], folded=True) if len(drawn.rows) > 2 * _OPEN_ROWS else drawn


def _differences(matrix: MatrixView) -> list[Block]:
    rows: list[list[Text]] = []
    for difference in sorted(matrix.info.differences, key=lambda each: rank(matrix.result.changes[each.change])):
        change = matrix.result.changes[difference.change]
        before, after = matrix.info.cells[difference.before], matrix.info.cells[difference.after]
        old, new = matrix.point(before), matrix.point(after)
        if old is None or new is None:
            continue
        names = [short(cell.picks[change.package].name) for cell in (before, after) if change.package in cell.picks]
        beside = [f"{package} {short(pick.name)}" for package, pick in after.picks.items() if package != change.package]
        caveats = [f"with {', '.join(beside)}"] if beside else []
        caveats += [f"{len(change.untested)} untested between"] if change.untested else []
        caveats += [f"also moved: {moves(change.also_moved)}"] if change.also_moved else []
        amount = signed(new.figures.get(change.metric, 0) - old.figures.get(change.metric, 0))
        if change.lower_bound:
            amount = STATUS["oom"] if change.lower_bound == "after" else "fits"
        where = f"{change.package} {' → '.join(names)}: {short(change.metric)} of {short(change.repro)}"
        where += f" on {matrix.info.grids[after.grid].card}"
        remarks = Span(f" ({'; '.join(caveats)})" if caveats else "", "quiet")
        rows.append([Span(amount, "bad" if change.direction == "regression" else "good"), [where, remarks]])
    caption = (
        "These compare single runs and fail nothing. To confirm and explain one, bisect it with `bisect-vram run`."
    )
    columns = ["Change", "Where"]
    blocks: list[Block] = [Paragraph(why.prose(caption)), Table("", columns, rows[:_OPEN_ROWS])] if rows else []
    if rest := rows[_OPEN_ROWS:]:
        blocks.append(Section(count(len(rest), "more difference"), [Table("", columns, rest)], folded=True))
    return blocks


def _history(matrix: MatrixView) -> list[Block]:
    nights = matrix.info.history
    if len(nights) < 2:
        return []
    lines: dict[tuple[str, str, int, str], list[PlotValue]] = {}
    for position, past in enumerate(nights):
        for shown in past.figures:
            grids = matrix.info.grids
            for metric in shown.metrics or (grids[shown.grid].metrics if shown.grid < len(grids) else []):
                size = shown.metrics.get(metric) if shown.state in ("ok", "oom") else None
                value = PlotValue(
                    position, size, STATUS.get(shown.state, ""), shown.state == "oom", shown.state == "oom"
                )
                lines.setdefault((shown.repro, shown.card, shown.grid, metric), []).append(value)
    dates = [one_line(past.date[:10]) for past in nights]
    moving: list[Block] = []
    level: list[list[Text]] = []
    for (repro, card, _, metric), values in lines.items():
        sizes = [value.bytes for value in values if value.bytes is not None]
        if sizes and max(sizes) - min(sizes) >= matrix.result.threshold.bytes and len(moving) < _MOST_HISTORIES:
            title = f"{short(metric)} of {short(repro)} at the newest versions, by night"
            moving.append(Chart(Series(title, one_line(card, 60), dates, values)))
        elif sizes and not is_scenario(repro):
            level.append(
                [short(repro), short(metric), card, str(len(sizes)), *map(format_size, (min(sizes), max(sizes)))]
            )
    rows = [[date, str(n.new), str(n.open), str(n.broken)] for date, n in zip(dates, nights, strict=True)][::-1]
    blocks = [*moving]
    if level:
        blocks.append(
            Table("At the newest versions", ["Repro", "Metric", "Device", "Nights", "Least", "Most"], level, (3, 4, 5))
        )
    columns = ["Night", "New regressions", "Open", "Failed cells"]
    return [
        *blocks,
        Table(f"The last {count(min(len(rows), _NIGHTS_LISTED), 'night')}", columns, rows[:_NIGHTS_LISTED], (1, 2, 3)),
    ]


def _cells(matrix: MatrixView) -> list[Block]:
    rows: list[list[Text]] = []
    for cell in matrix.cells:
        if point := matrix.point(cell):
            grid = matrix.info.grids[cell.grid]
            judged = [metric for metric in grid.metrics if metric in point.metrics]
            figures = "; ".join(f"{metric} {figure(point, metric)} ({point.figures[metric]:,})" for metric in judged)
            versions = [cell.versions, Span(" yanked", "quiet") if point.yanked else ""]
            rows.append([short(grid.repro), versions, grid.card, tables.status(point), figures])
    table = Table("", ["Repro", "Versions", "Device", "Status", "Figures"], rows)
    return [Section(count(len(rows), "cell"), [table], folded=True)] if rows else []
