"""The part of a result that a matrix adds. Cells and regressions refer to the result's points and changes by index."""

from __future__ import annotations

from typing import Literal

from msgspec import Struct

from ..support.errors import Exit
from .work import Work

#: A point's status, or ``pending`` for a cell that belongs to another shard.
State = Literal["ok", "oom", "failed", "unresolved", "timeout", "absent", "pending"]


class Pick(Struct, kw_only=True, frozen=True):
    """One value on a package's axis."""

    label: str  # a version, or a full hash
    name: str  # what to show: the version, tag or branch
    date: str = ""  # in UTC
    commit: bool = False


def _versions(picks: dict[str, Pick]) -> str:
    return ", ".join(f"{package} {pick.name}" for package, pick in picks.items())


class Axis(Struct, kw_only=True):
    package: str
    picks: list[Pick]  # oldest first
    passed_over: dict[str, list[str]] = {}  # by label: the releases between it and the pick before


class Grid(Struct, kw_only=True):
    """One repro on one card, over the product of its axes: one heat map. Excluded cells are holes in it."""

    repro: str
    card: str  # as it is to be shown, such as "virtual a100"
    capacity: int = 0
    axes: list[Axis] = []
    pins: list[str] = []  # the file's ``with``
    metrics: list[str] = []  # those judged
    threshold: tuple[float, int] = (0.0, 0)  # fraction and bytes
    budgets: dict[str, int] = {}  # by metric


class Budget(Struct, kw_only=True):
    """A limit that a cell went over."""

    metric: str
    limit: int
    bytes: int  # a lower bound when the cell ran out of memory
    new: bool = True  # the baseline kept it, or there is no baseline


class Sample(Struct, kw_only=True):
    """What a search measured on one version."""

    label: str
    date: str = ""
    state: State = "ok"
    metrics: dict[str, int] = {}  # those judged
    passed_over: list[str] = []  # the versions between it and the sample before
    unsure: bool = False  # it was run once, and chance or timing may have decided its figures


class Cell(Struct, kw_only=True):
    grid: int  # in ``MatrixInfo.grids``
    picks: dict[str, Pick] = {}  # by package
    state: State = "pending"
    point: int | None = None  # in ``Result.points``
    key: str = ""  # equal keys give equal measurements
    reused: bool = False  # taken from the baseline, and not run again
    newly_broken: bool = False  # it fails or times out, and what it follows in the baseline ran
    over: list[Budget] = []
    compared_with: str | None = None  # the versions of the earlier cell
    baseline: dict[str, int] = {}  # that cell's judged metrics
    drift_from: Reference | None = None  # it has risen since that night, by less than the threshold
    unseen: str | None = None  # why the night could not judge it
    accepted: str | None = None  # the reason of an ``[[accept]]`` that names it, and so excuses ``unseen``
    looked_back: dict[str, list[Sample]] = {}  # by package: the versions that were searched, ending with its own

    @property
    def blocks_the_gate(self) -> bool:
        return self.unseen is not None and self.accepted is None

    @property
    def ran(self) -> bool:
        return self.state in ("ok", "oom")

    @property
    def versions(self) -> str:
        return _versions(self.picks)


class Difference(Struct, kw_only=True):
    """Two neighbouring cells differ. It is an observation, and fails nothing."""

    change: int  # in ``Result.changes``
    before: int  # in ``MatrixInfo.cells``
    after: int


class Regression(Struct, kw_only=True):
    """Found against a baseline, then carried from night to night. A fixed one is listed once more."""

    key: str  # the same on every night, card and shard: it identifies the issue
    change: int  # in ``Result.changes``
    state: Literal["new", "open", "accepted", "fixed"]
    card: str
    picks: dict[str, Pick] = {}  # the cell that showed it
    bytes: int = 0  # that cell's figure
    work: Work | None = None  # and what it did: a later cell that does less has fixed nothing
    first_seen: str = ""
    reason: str | None = None  # why it is accepted, or where it is fixed
    title: str = ""  # of its issue
    folder: str | None = None  # relative to the output folder: result.json, report.html and issue.md of its bisection
    also_in: list[str] = []  # other scenarios of the survey that rose at this boundary, for this cause
    # From its bisection, so that the matrix's result tells the whole finding without that folder:
    command: list[str] = []  # the words that repeat it
    warnings: list[str] = []  # what makes it less sure
    samples: list[Sample] = []


class Figure(Struct, kw_only=True):
    """A grid's newest cell on one night."""

    repro: str
    card: str
    versions: str
    state: State
    metrics: dict[str, int] = {}
    grid: int = 0
    commits: dict[str, str] = {}  # by package: the hash, where ``versions`` names a branch or a tag


class HistoryEntry(Struct, kw_only=True):
    date: str
    figures: list[Figure] = []
    new: int = 0
    open: int = 0
    broken: int = 0


class Reference(Struct, kw_only=True):
    """A cell that ran, kept for later nights to compare with while the cells that follow it do not run."""

    repro: str
    card: str
    capacity: int = 0
    pins: list[str] = []
    picks: dict[str, Pick] = {}
    state: State = "ok"
    over: list[str] = []  # the metrics whose budget it broke
    metrics: dict[str, int] = {}
    python: str = ""
    packages: dict[str, str] = {}
    work: Work | None = None
    drift_from: Reference | None = None

    @property
    def versions(self) -> str:
        return _versions(self.picks)

    def is_of(self, cell: Cell) -> bool:
        """It has that cell's version on every axis."""
        return all(self.picks[package].label == pick.label for package, pick in cell.picks.items())


class MatrixInfo(Struct, kw_only=True):
    name: str
    description: str = ""
    grids: list[Grid] = []
    cells: list[Cell] = []
    differences: list[Difference] = []
    regressions: list[Regression] = []
    history: list[HistoryEntry] = []  # oldest first, ending with this one
    references: list[Reference] = []
    baseline: str | None = None  # when the baseline was made
    shards: list[int] = []  # those that this result holds, from 1; empty when it is whole
    shard_count: int = 1
    merged: bool = False

    @property
    def exit_code(self) -> Exit:
        """A night that could not judge a cell, on which nothing ran, or from which a shard is missing, never passes."""
        new = any(regression.state == "new" for regression in self.regressions)
        if new or any(budget.new for cell in self.cells for budget in cell.over):
            return Exit.GATE_FAILED
        if any(cell.blocks_the_gate for cell in self.cells):
            return Exit.NO_ANSWER
        answered = any(cell.ran or (cell.unseen and cell.accepted) for cell in self.cells)
        if self.shards and not self.merged:
            # One shard may hold only combinations that cannot resolve; the merged result judges the night.
            tried = [cell for cell in self.cells if cell.state not in ("pending", "unresolved", "absent")]
            return Exit.NO_ANSWER if tried and not answered else Exit.ANSWERED
        whole = all(cell.state != "pending" for cell in self.cells)
        return Exit.ANSWERED if whole and answered else Exit.NO_ANSWER
