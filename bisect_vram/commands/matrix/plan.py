"""From a matrix file to its cells, each with the experiment and the repro that will measure it."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass
from itertools import product

from msgspec.structs import replace

from ...envs.lock import Lock
from ...envs.request import parse_date
from ...experiment.experiment import Experiment
from ...experiment.repros import load_repro
from ...experiment.scheduler import Scheduler
from ...experiment.trial import Trial
from ...results.matrix import Cell, Grid, Pick
from ...results.options import Options
from ...results.result import Note
from ...runs.executor import Executor
from ...support.errors import InputError, placed
from ...support.progress import Progress
from ...versions.candidate import Candidate
from ...workloads import scenarios
from ...workloads.workload import Workload
from ..fallback import refuse_unasked_virtual
from ..finish import package_of
from .axes import Catalog, matches
from .baseline import order
from .file import Block, Exclude, Spec, Wanted

MOST_CELLS = 10_000


@dataclass
class GridPlan:
    """A grid, and what it is measured with."""

    grid: Grid
    experiment: Experiment
    reference: str  # the repro as the command line would name it
    workload: Workload
    budgets: dict[str, int]
    since: dict[str, Pick]
    catalog: Catalog
    locks: dict[Hashable, Lock]  # shared by the grids of a matrix

    @property
    def kind(self) -> tuple[str, ...]:
        """Equal for grids whose cells share their environments: a project's scenarios with the same requirements."""
        return self.workload.project or self.reference, *self.workload.requirements

    def pins(self, picks: Mapping[str, Pick]) -> list[Candidate]:
        return [self.catalog.candidate(package, pick) for package, pick in picks.items()]

    def environment_of(self, cell: Cell) -> Hashable:
        """Equal for cells that share an environment."""
        return self.experiment, self.kind, *cell.picks.items()

    def since_for(self, cell: Cell) -> dict[str, Pick]:
        """Where a night with no baseline starts, on each axis on which this cell has the newest version."""
        newest = {axis.package: axis.picks[-1] for axis in self.grid.axes if cell.picks[axis.package] == axis.picks[-1]}
        return {name: start for name, start in self.since.items() if name in newest and order(start, newest[name]) < 0}

    def trial(self, cell: Cell) -> Trial:
        """A cell is resolved as of its own versions, so that it stays as it is when others are added beside it."""
        pins = self.pins(cell.picks)
        key = self.environment_of(cell)
        if key not in self.locks:
            self.locks[key] = self.experiment.resolve(self.workload, pins)
        lock = self.locks[key]
        return Trial(self.workload, lock, self.label(cell), pins[0] if len(pins) == 1 else None)

    def key(self, trial: Trial) -> str:
        """Empty for a user's repro: only the cache knows which files that one reads."""
        return self.experiment.key(trial) if self.workload.shipped and not self.experiment.options.real_weights else ""

    def judged(self, metrics: Mapping[str, int]) -> dict[str, int]:
        return {metric: size for metric, size in metrics.items() if metric in self.grid.metrics}

    def label(self, cell: Cell) -> str:
        labels = [pick.label for pick in cell.picks.values()]
        return labels[0] if len(labels) == 1 else cell.versions or self.workload.name


@dataclass
class Plan:
    grid_plans: list[GridPlan]
    cells: list[Cell]
    notes: list[Note]

    @property
    def grids(self) -> list[Grid]:
        return [grid_plan.grid for grid_plan in self.grid_plans]

    @property
    def experiments(self) -> list[Experiment]:
        return list(dict.fromkeys(grid_plan.experiment for grid_plan in self.grid_plans))

    def grid_plan_of(self, index: int) -> GridPlan:
        return self.grid_plans[self.cells[index].grid]

    def share(self, shard: tuple[int, int] | None) -> range:
        """The cells of a shard. They are dealt out in turn, so each shard gets some of every grid."""
        number, count = shard or (1, 1)
        return range(number - 1, len(self.cells), count)


def make(spec: Spec, options: Options, progress: Progress, executor_for: Callable[[Options], Executor | None]) -> Plan:
    options = replace(options, repos=spec.repos | options.repos)
    catalog = Catalog(options.repos, options.pre, progress)
    plan, total = Plan([], [], []), 0
    used: set[str] = set()  # the places of the excludes that took a cell
    locks: dict[Hashable, Lock] = {}
    scheduler = Scheduler(options.jobs)
    for block in spec.blocks:
        settings, cards = _settings(block, options), _cards(block, options.device)
        until = parse_date(settings.as_of) if settings.as_of else None
        axes = [catalog.axis(package, words, until) for package, words in block.versions.items()]
        since = {package: catalog.axis(package, [word], until).picks[0] for package, word in block.since.items()}
        repros = _expanded(block)
        size = len(repros) * len(cards) * math.prod(len(axis.picks) for axis in axes)
        if (total := total + size) > MOST_CELLS:
            problem = f"{block.repros[0].place}: this brings the matrix to {total:,} combinations"
            raise InputError(f"{problem}, and the limit is {MOST_CELLS:,}.", "Split it, or take fewer versions.")
        # An include that names one cell puts it back, whatever is excluded.
        excludes = spec.excludes if size > 1 or block is spec.blocks[0] else []
        for card in cards:
            own = replace(settings, device=card.text)
            with placed(card.place):
                experiment = Experiment(own, progress, executor_for(own), scheduler)
            if experiment.device.kind == "virtual":
                refuse_unasked_virtual(options, f"This matrix would run on the {experiment.device}")
            for repro in repros:
                with placed(repro.place):
                    workload = load_repro(
                        repro.text, own, metrics=block.metrics, limited=list(block.budgets), cwd=spec.folder
                    )
                grid = Grid(
                    repro=workload.name,
                    card=str(experiment.device),
                    capacity=experiment.device.capacity,
                    axes=axes,
                    pins=sorted(block.with_),
                    metrics=workload.metrics,
                    threshold=(own.threshold.fraction, own.threshold.bytes),
                    budgets=block.budgets,
                )
                applying = [rule for rule in excludes if _concerns(rule, repro.text, experiment.device.name)]
                if cells := [Cell(grid=len(plan.grid_plans), picks=picks) for picks in _kept(grid, applying, used)]:
                    grid_plan = GridPlan(grid, experiment, repro.text, workload, block.budgets, since, catalog, locks)
                    plan.grid_plans.append(grid_plan)
                    plan.cells += cells
    if not plan.cells:
        raise InputError(f"Every combination of {spec.name} is excluded.")
    plan.notes += [
        Note("exclude", f"{rule.place} excludes nothing.") for rule in spec.excludes if rule.place not in used
    ]
    return plan


def _expanded(block: Block) -> list[Wanted]:
    """``survey`` stands for the scenarios that test a package on one of the block's axes, or for all if it has none."""
    found: dict[str, Wanted] = {}
    for repro in block.repros:
        with placed(repro.place):
            found |= {name: Wanted(name, repro.place) for name in scenarios.expand([repro.text], list(block.versions))}
    return list(found.values())


def _settings(block: Block, options: Options) -> Options:
    """What the command line gives wins over the file."""
    return replace(
        options,
        with_=overridden(block.with_, options.with_),
        models=block.models | options.models,
        prove=False,  # Proofs wait until all of the night's findings are known.
        python=options.python or block.python,
        as_of=options.as_of or (block.as_of.isoformat() if block.as_of else None),
        capacity=options.capacity or block.capacity,
        timeout=options.timeout if options.sets("timeout") else block.timeout or options.timeout,
        threshold=options.threshold if options.sets("threshold") else block.threshold or options.threshold,
    )


def overridden(pins: list[str], given: list[str]) -> list[str]:
    names = {package_of(text) for text in given}
    return [*(text for text in pins if package_of(text) not in names), *given]


def _cards(block: Block, device: str) -> list[Wanted]:
    """A file's cards are virtual ones. A ``--device`` that names a card, or a physical one, takes their place."""
    if not block.cards or device.lower() not in ("auto", "virtual"):
        return [Wanted(device, "--device")]
    return [Wanted(f"virtual:{card.text.removeprefix('virtual:')}", card.place) for card in block.cards]


def _concerns(rule: Exclude, repro: str, card: str) -> bool:
    named = rule.repro is None or rule.repro in (repro, repro.partition(":")[0]) or scenarios.selects(rule.repro, repro)
    return named and rule.card in (None, card.lower(), f"virtual:{card}")


def _kept(grid: Grid, excludes: list[Exclude], used: set[str]) -> Iterator[dict[str, Pick]]:
    for combination in product(*(axis.picks for axis in grid.axes)):
        picks = {axis.package: pick for axis, pick in zip(grid.axes, combination, strict=True)}
        hits = {
            rule.place for rule in excludes if all(_named(picks.get(p), texts) for p, texts in rule.versions.items())
        }
        used |= hits
        if not hits:
            yield picks


def _named(pick: Pick | None, texts: list[str]) -> bool:
    return pick is not None and any(text == pick.label or matches(text, pick.name) for text in texts)
