"""What goes on the page of a matrix: its history's findings and scenarios, and what became of each cell."""

from __future__ import annotations

from msgspec.structs import replace

from ...results.matrix import Cell, Regression
from ..content import frame, tables, why
from ..content.repeat import repeat_blocks
from ..history import page as history
from ..history import telling
from ..history.joining import join
from ..history.night import history_of
from ..history.steps import finding_from, id_of
from ..history.view import HistoryView, tally
from ..render.document import (
    Block,
    Bullets,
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
from ..render.words import count, figure, one_line, series, short, with_article
from . import heat
from .view import STATES, MatrixView

_NIGHTS_LISTED = 14
_OPEN_ROWS = 16
_OPEN_PARTS = 4  # failures or heat maps, before the rest are folded


def page(matrix: MatrixView) -> Page:
    result, info = matrix.result, matrix.info
    broken = matrix.newly_broken()
    failed = [cell for cell in matrix.having("failed", "timeout") if not cell.newly_broken]
    view = HistoryView(join([history_of(result, info)]))
    tracked = {id_of(matrix.change(each), each.card): each for each in info.regressions}
    states = {key: each.state for key, each in tracked.items() if each.state != "fixed"}
    folders = {key: each.folder for key, each in tracked.items() if each.folder}
    compared = {(info.grids[cell.grid].repro, info.grids[cell.grid].card) for cell in info.cells if cell.baseline}
    sections = [
        Section("Over budget", _budgets(matrix)),
        Section("What could not be judged", _unjudged(matrix)),
        Section("Newly broken", _failures(matrix, broken)),
        Section("Heat maps", _maps(matrix)),
        *history.details(view, folders, compared),
        Section("Failed", _failures(matrix, failed)),
        Section("What cannot be installed", _unresolved(matrix)),
        Section("Earlier nights", _nights(matrix)),
        Section("Notes", frame.note_blocks(result)),
        Section("Every combination", _cells(matrix), detail=True),
        Section("Repeat it", repeat_blocks(result, scenarios=())),
    ]
    blocks: list[Block] = [Tiles(_tiles(matrix, view)), *history.overview(view, states)]
    blocks[1:1] = [Paragraph(info.description)] if info.description else []
    title = f"matrix {short(info.name)}" + (f" · {result.created[:10]}" if result.created else "")
    return Page(title, matrix.sentence(), [*blocks, *(s for s in sections if s.blocks)], frame.footer(result))


def _tiles(matrix: MatrixView, view: HistoryView) -> list[Tile]:
    info, new, broken = matrix.info, len(matrix.regressions("new")), len(matrix.newly_broken())
    earlier = [f"{len(known)} {state}" for state in STATES[1:] if (known := matrix.regressions(state))]
    reused = sum(cell.reused for cell in matrix.cells)
    failed, absent = len(matrix.having("failed", "timeout")), len(matrix.having("absent"))
    asides = [f"{reused:,} unchanged, so not run again"] * bool(reused) + [f"{absent:,} absent"] * bool(absent)
    unjudged = "no baseline" if not matrix.looked_back else "since earlier releases"
    since = unjudged if info.baseline is None else ", ".join([f"since {info.baseline[:10]}", *earlier])
    judged = info.baseline is not None or new or matrix.looked_back
    scenarios = {name for each in matrix.regressions("new") for name in (matrix.change(each).repro, *each.also_in)}
    since += f", in {len(scenarios):,} scenarios" * (len(scenarios) > new)
    return [
        Tile("New regressions", str(new) if judged else "–", since, "bad" if new else ""),
        *[Tile("Falls", f"{len(view.falls):,}", tally(view.falls))] * bool(view.falls),
        Tile(
            "Combinations that ran",
            f"{len(matrix.having('ok', 'oom')):,} of {len(matrix.cells):,}",
            ", ".join(asides),
        ),
        Tile("Failed", f"{failed:,}", f"{broken:,} newly" if broken else "", "bad" if broken else ""),
        Tile("Device", series(matrix.cards, 3)),
    ]


def headline(matrix: MatrixView, regression: Regression) -> str:
    if regression.state == "fixed":
        found = finding_from(matrix.change(regression), regression.card, "")
        return f"{telling.title(replace(found, state='fixed', reason=regression.reason))}, on {regression.card}."
    return f"On {with_article(regression.card)}, {matrix.tell(regression)}."


def _first_few(parts: list[list[Block]], noun: str) -> list[Block]:
    shown, rest = [block for part in parts[:_OPEN_PARTS] for block in part], parts[_OPEN_PARTS:]
    folded = Section(count(len(rest), f"more {noun}"), [block for part in rest for block in part], folded=True)
    return [*shown, folded] if rest else shown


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
            blocks.append(Section(f"The same in {count(len(others), 'other combination')}", [names], folded=True))
        parts.append(blocks)
    return _first_few(parts, "reason")


def _unresolved(matrix: MatrixView) -> list[Block]:
    cells = [cell for cell in matrix.having("unresolved") if not cell.unseen]
    title = f"{count(len(cells), 'combination')} that cannot be installed, which is no failure"
    return [Section(title, _failures(matrix, cells), folded=True)] if cells else []


def _maps(matrix: MatrixView) -> list[Block]:
    key = "▲ and ▼ show a change from the version before, or from the baseline. A stronger shade means more memory."
    maps = _first_few([[_folded_if_long(drawn)] for drawn in heat.maps(matrix)], "heat map")
    return [Paragraph(Span(key, "quiet")), *maps] if maps else []


def _folded_if_long(drawn: HeatMap) -> Block:
    return Section(drawn.caption, [drawn], folded=True) if len(drawn.rows) > 2 * _OPEN_ROWS else drawn


def _nights(matrix: MatrixView) -> list[Block]:
    nights = matrix.info.history[::-1][:_NIGHTS_LISTED]
    rows = [[night.date[:10], str(night.new), str(night.open), str(night.broken)] for night in nights]
    table = Table("", ["Night", "New", "Open", "Failed"], rows, (1, 2, 3))
    return [Section(f"Regressions in the last {len(rows)} nights", [table], folded=True)] if len(rows) > 1 else []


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
    return [Section(count(len(rows), "combination"), [table], folded=True)] if rows else []
