"""A matrix result, indexed for its reports, and its verdict."""

from __future__ import annotations

from collections import Counter

from ...results.matrix import Cell, MatrixInfo, Regression
from ...results.result import Change, Point, Result
from ...support.errors import Exit
from ...support.sizes import format_size
from ..content import coverage, paging, room, stand_ins, sureness
from ..content.stories import tell
from ..content.view import ResultView, weight
from ..render.words import count, one_line, series, short, with_article

STATES = ("new", "open", "accepted", "fixed")


class MatrixView:
    def __init__(self, result: Result, info: MatrixInfo) -> None:
        self.result, self.info = result, info
        self.result_view = ResultView(result)
        self.cards = list(dict.fromkeys(grid.card for grid in info.grids)) or [str(result.device)]
        self.is_shard = bool(info.shards) and not info.merged
        #: A shard's report leaves out the cells that other shards measure.
        self.cells = [cell for cell in info.cells if not (self.is_shard and cell.state == "pending")]
        self.looked_back = info.baseline is None and any(cell.compared_with for cell in self.cells)

    def point(self, cell: Cell) -> Point | None:
        return None if cell.point is None else self.result.points[cell.point]

    def change(self, regression: Regression) -> Change:
        return self.result.changes[regression.change]

    def regressions(self, state: str) -> list[Regression]:
        """The largest first."""
        chosen = [regression for regression in self.info.regressions if regression.state == state]
        return sorted(chosen, key=lambda regression: weight(self.change(regression)), reverse=True)

    def having(self, *states: str) -> list[Cell]:
        return [cell for cell in self.cells if cell.state in states]

    def newly_broken(self) -> list[Cell]:
        return [cell for cell in self.cells if cell.newly_broken]

    def unjudged(self) -> list[Cell]:
        """Those that keep the night from passing."""
        return [cell for cell in self.cells if cell.blocks_the_gate]

    def not_compared(self) -> list[Cell]:
        """Of a night that compared others with earlier ones: those with no past and no neighbour."""
        ran = self.having("ok", "oom") if self.info.baseline is not None or self.looked_back else []
        in_grid = Counter(cell.grid for cell in self.info.cells if cell.ran or cell.state == "pending")
        return [cell for cell in ran if cell.compared_with is None and not cell.unseen and in_grid[cell.grid] == 1]

    def why_unjudged(self, cell: Cell, most: int = 600) -> str:
        accepted = f" (accepted: {cell.accepted})" if cell.accepted else ""
        return one_line(cell.unseen or "", most) + accepted

    def name(self, cell: Cell) -> str:
        grid = self.info.grids[cell.grid]
        name = short(grid.repro) + (f" with {cell.versions}" if cell.picks else "")
        return name + (f" on {grid.card}" if len(self.cards) > 1 else "")

    def tell(self, regression: Regression) -> str:
        """One regression, as a clause."""
        change = self.change(regression)
        warned = sureness.warned(regression.warnings)
        clause = f"in {short(change.repro)}, {tell(self.result_view, [change], subject=False)}"
        return clause + f" ({'; '.join(warned)})" * bool(warned)

    def overruns(self, cell: Cell) -> list[str]:
        bound = "at least " if cell.state == "oom" else ""
        return [
            f"{short(over.metric)} is {bound}{format_size(over.bytes)} against a budget of {format_size(over.limit)}"
            for over in cell.over
        ]

    def _differences(self, cells: str) -> str:
        steps = self.info.differences
        if not steps:
            return f"no difference between neighbouring versions in the {cells}"
        largest = max(steps, key=lambda step: weight(self.result.changes[step.change]))
        change, cell = self.result.changes[largest.change], self.info.cells[largest.after]
        held = [f"{package} {short(pick.name)}" for package, pick in cell.picks.items() if package != change.package]
        where = short(change.repro) + (f" with {series(held)}" if held else "")
        where += f" on {self.info.grids[cell.grid].card}" if len(self.cards) > 1 else ""
        told = f"{', the largest' if len(steps) > 1 else ''}: in {where}, {tell(self.result_view, [change], False)}"
        return f"{count(len(steps), 'difference')} in the {cells}{told}"

    def _left_out(self) -> list[str]:
        """What a card would need besides, where that differs within one script or a budget is said to be met."""
        grids: dict[int, list[Point]] = {}
        for cell in self.cells:
            if point := self.point(cell):
                grids.setdefault(cell.grid, []).append(point)
        met = {number for number in grids if self.info.grids[number].budgets} - {c.grid for c in self.cells if c.over}
        return room.left_out_of([(grids[n], self.info.grids[n].metrics, n in met) for n in grids])

    def sentence(self) -> str:
        info, ran, unjudged = self.info, self.having("ok", "oom"), self.unjudged()
        name = f"the matrix {short(info.name)}"
        if self.is_shard:
            name = f"shard {info.shards[0]}/{info.shard_count} of {name}"
        if new := self.regressions("new"):
            card = f" on {new[0].card}" if len(self.cards) > 1 else ""
            example = f"{', the largest' if len(new) > 1 else ''}{card}: {self.tell(new[0])}"
            proved = sum(sureness.of(self.change(each)) == "proved" for each in new)
            sure = f" ({proved or 'none'} proved by a patch)" * (len(new) > 1)
            clauses = [f"{name} has {count(len(new), 'new regression')}{sure}{example}"]
        elif unjudged:
            first = f"{self.name(unjudged[0])} could not be judged ({self.why_unjudged(unjudged[0], 240).rstrip('.')})"
            others = f", nor could {count(len(unjudged) - 1, 'other combination')}" * (len(unjudged) > 1)
            clauses = [f"{name} does not pass, since {first}{others}"]
        elif info.exit_code == Exit.NO_ANSWER or not ran:
            missing = len(self.having("pending"))
            why = (
                f"{missing:,} of {count(len(self.cells), 'combination')} never ran"
                if missing
                else "no combination gave figures"
            )
            clauses = [f"{name} {'gives no answer' if info.exit_code else 'has nothing to compare'}, since {why}"]
        else:
            cells = f"{count(len(ran), 'combination')} that ran"
            if info.baseline is not None or self.looked_back:
                if lone := len(self.not_compared()):
                    cells = f"{count(len(ran) - lone, 'combination')} that could be compared"
                clauses = [f"{name} has no new regression in the {cells}"]
            elif len(ran) == 1:
                clauses = [f"{name} has figures for one combination, and no baseline to compare them with"]
            else:
                clauses = [f"{name}, which has no baseline, shows {self._differences(cells)}"]
        broken = len(self.newly_broken())
        excused = sum(bool(cell.unseen and cell.accepted) for cell in self.cells)
        tallies = [
            (len(self.regressions("open")), "regression", "{is} still open"),
            (len(self.regressions("fixed")), "regression", "{is} fixed"),
            (sum(bool(cell.over) for cell in self.cells), "combination", "{is} over budget"),
            (broken, "combination", "{is} newly broken"),
            (
                len(self.having("failed", "timeout")) - broken,
                "other combination" if broken else "combination",
                "failed",
            ),
            (len(unjudged) if new else 0, "combination", "could not be judged"),
            (excused, "combination", "{is} accepted without being judged"),
            (len(self.not_compared()), "combination", "{is} not compared with anything"),
            (len(self.having("oom")), "combination", "ran out of memory"),
            (len(self.having("pending")) if new else 0, "combination", "never ran"),
        ]
        rest = [
            f"{count(n, noun)} {verb.replace('{is}', 'is' if n == 1 else 'are')}" for n, noun, verb in tallies if n > 0
        ]
        stopped = [point for point in self.result.points if point.work and point.work.stopped]
        cut_short = [f"in {count(len(stopped), 'combination')}, {clause}" for clause in coverage.stopped_early(stopped)]
        rest = [series(rest, 7), *cut_short, *self._left_out(), *paging.clauses(self.result)]
        rest += stand_ins.clauses(self.result)
        cards = series([with_article(card) for card in self.cards], 4)
        return one_line(f"On {cards}, {'; '.join([*clauses, *filter(None, rest)])}.")
