"""What one matrix result adds to a history."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import pairwise

from msgspec.structs import replace

from ...results.findings import samples_of
from ...results.history import LESS_WORK, Finding, History, Line, as_version, oldest_first
from ...results.labels import is_commit
from ...results.matrix import Cell, MatrixInfo, Pick, Regression, Sample
from ...results.result import Change, Result, Scan, Threshold
from ...support import cache
from ..content import coverage, notes, room
from ..content.repeat import command_to_paste
from ..content.saved import as_shown
from ..content.view import ResultView
from . import steps

NIGHT = "night"  # stands for the package where a matrix has no versions, and dates take their place
_NO_BISECTION = "Its bisection is not in this result, so any warning that it gave is missing here."


def with_bisection(regression: Regression, change: Change, bisection: Result) -> Regression:
    """The regression with all that its finding needs from the folder of its bisection."""
    bisection = as_shown(bisection)
    scans = _scans(bisection, change)
    return replace(
        regression,
        command=command_to_paste(bisection),
        warnings=warnings_of(bisection, change),
        samples=samples_of(scans[0], bisection.points) if scans else [],
    )


def warnings_of(bisection: Result, change: Change) -> list[str]:
    bisection = as_shown(bisection)
    doubts = [scan.reason for scan in _scans(bisection, change) if scan.reason]
    doubts += [*coverage.stopped_early(bisection.points), *room.left_out(ResultView(bisection))]
    return [*notes.on_made_up_values(bisection), *(f"Note that {doubt.rstrip('.')}." for doubt in doubts)]


def _scans(bisection: Result, change: Change) -> list[Scan]:
    return [s for s in bisection.scans if (s.repro, s.package, s.within) == (change.repro, change.package, None)]


def history_of(result: Result, info: MatrixInfo, past_before: str | None = None) -> History:
    """A result also has the newest figures of earlier nights. With ``past_before``, only older ones are taken."""
    night = _Night(result, info)
    night.add_past(past_before or result.created)
    for regression in info.regressions:
        night.add_regression(regression)
    for cell in info.cells:
        night.add_cell(cell)
    for difference in info.differences:
        night.add_difference(result.changes[difference.change], info.cells[difference.after])
    return History(
        names=[info.name],
        started=result.created,
        updated=result.created,
        depth=len(info.history),
        findings=night.findings,
        lines=list(night.lines.values()),
        versions={package: oldest_first(picks) for package, picks in night.picks.items()},
        scripts={night.checksums[repro.name]: repro for repro in result.repros},
    )


class _Night:
    def __init__(self, result: Result, info: MatrixInfo) -> None:
        self.result, self.info, self.command = result, info, command_to_paste(result)
        self.checksums = {repro.name: cache.digest(repro.name, repro.source, repro.command) for repro in result.repros}
        self.findings: list[Finding] = []
        self.lines: dict[tuple[object, ...], Line] = {}
        self.picks: dict[str, dict[Pick, None]] = {}
        for axis in (axis for grid in info.grids for axis in grid.axes):
            self.picks.setdefault(axis.package, {}).update(dict.fromkeys(axis.picks))

    def add_past(self, before: str) -> None:
        """The scripts of those nights are not known, so their figures are only drawn."""
        for past in (past for past in self.info.history[:-1] if past.date < before):
            for figure in (figure for figure in past.figures if figure.state != "absent"):
                (package, name), *others = _named(figure.versions).items() or [(NIGHT, past.date[:10])]
                label = figure.commits.get(package, name)
                if package == NIGHT or is_commit(label) or as_version(label):
                    beside = [f"{other}=={version}" for other, version in others]
                    like = Line(scenario=figure.repro, device=figure.card, package=package, metric="", beside=beside)
                    date = past.date if package == NIGHT or is_commit(label) else ""
                    sample = Sample(label=label, date=date, state=figure.state, metrics=figure.metrics)
                    self._add(like, figure.metrics or ["peak"], [sample], "past")

    def add_regression(self, regression: Regression) -> None:
        change = self.result.changes[regression.change]
        found = steps.finding_from(change, regression.card, self.result.created)
        found.bisected, found.also_in, found.reason = True, regression.also_in, regression.reason
        found.command = regression.command or self.command
        found.warnings = regression.warnings if regression.command else [_NO_BISECTION]
        if regression.state != "new" and regression.first_seen:
            found.first_seen = min(found.first_seen, f"{regression.first_seen[:10]}T23:59:59+00:00")
        if regression.state == "accepted":
            found.state = "accepted"
        elif regression.state == "fixed":
            found.state, found.fix_seen = "fixed", self.result.created
            version = _named((regression.reason or "").removeprefix("fixed with ")).get(change.package, "")
            newer = as_version(version), as_version(change.after)
            found.fixed = version if newer[0] and newer[1] and newer[0] > newer[1] else None
        # A bisection mixes environments, so its figures get a line of their own.
        like = Line(scenario=change.repro, device=regression.card, package=change.package, metric="")
        self._add(like, [change.metric], regression.samples, regression.key)
        self._keep(found)

    def add_difference(self, change: Change, cell: Cell) -> None:
        if not cell.unseen:
            found = steps.finding_from(change, self.info.grids[cell.grid].card, self.result.created)
            found.command = steps.command_for(change, self._like(cell, change.package), self.command)
            self._keep(found)

    def add_cell(self, cell: Cell) -> None:
        """It joins a line along the first axis, and along each other on which anything was compared."""
        if cell.point is None or cell.state in ("unresolved", "absent"):
            return
        grid, point = self.info.grids[cell.grid], self.result.points[cell.point]
        metrics = sorted(grid.metrics or point.metrics, key=lambda metric: metric != "peak")
        earlier = _named(cell.compared_with or "")
        moved = {name: old for name, old in earlier.items() if name in cell.picks and old != cell.picks[name].name}
        axes = [axis.package for axis in grid.axes if axis is grid.axes[0] or len(axis.picks) > 1]
        tonight = Pick(label=self.result.created[:10], name="", date=self.result.created)
        for package in dict.fromkeys([*axes, *moved, *cell.looked_back]) or [NIGHT]:
            like, pick = self._like(cell, package), cell.picks.get(package, tonight)
            searched = cell.looked_back.get(package, []) if not cell.unseen else []
            before = searched[:-1]
            if not searched and cell.baseline and package != NIGHT and not pick.commit:
                old = Sample(label=moved.get(package, pick.label), metrics=cell.baseline)
                if as_version(old.label) and list(moved) == [package]:
                    before = [old]
                elif as_version(old.label):  # Other axes moved too, or none did.
                    self._add(like, cell.baseline, [old], "baseline")
            own = Sample(label=pick.label, date=pick.date, state=point.status, metrics=point.figures)
            own.passed_over = searched[-1].passed_over if searched else []
            own.unsure = bool(searched) and searched[-1].unsure
            for line in self._add(like, metrics, before, "", keep=True):
                self._steps(line, [*before, own], gaps_known=bool(searched))
            for line in self._add(like, metrics, [own], ""):
                if cell.ran and cell.unseen:
                    line.figures[own.label] = LESS_WORK if cell.accepted else "not judged"

    def _like(self, cell: Cell, package: str) -> Line:
        """What the cell's lines along that package have in common."""
        grid, installed = self.info.grids[cell.grid], self.result.points[cell.point or 0].packages
        held = {"torch": installed["torch"].partition("+")[0]} if "torch" in installed else {}
        held |= {name: pick.label for name, pick in cell.picks.items()}
        pins = [f"{name}{'@' if is_commit(label) else '=='}{label}" for name, label in held.items() if name != package]
        fraction, least = grid.threshold
        return Line(
            scenario=grid.repro,
            device=grid.card,
            package=package,
            metric="",
            beside=list(dict.fromkeys([*sorted(pins), *grid.pins])),
            script="" if package == NIGHT else self.checksums.get(grid.repro, ""),
            threshold=Threshold(fraction, least),
        )

    def _add(
        self, like: Line, metrics: Iterable[str], samples: Sequence[Sample], source: str, keep: bool = False
    ) -> list[Line]:
        """The lines that got the samples. With ``keep``, a figure that is there already stays."""
        lines = []
        for metric in metrics if samples else ():
            key = like.scenario, like.device, like.package, metric, *like.beside, source
            if key not in self.lines:
                self.lines[key] = replace(like, metric=metric, measured=self.result.created, figures={})
            lines.append(line := self.lines[key])
            for sample in samples:
                if sample.state not in ("absent", "unresolved") and not (keep and sample.label in line.figures):
                    line.figures[sample.label] = _figure(sample, metric)
        for sample in samples:
            self._know(like.package, sample.label, sample.date)
        return lines

    def _steps(self, line: Line, samples: Sequence[Sample], gaps_known: bool) -> None:
        """Its falls, and the rises that they undid. Whether a rise stands is for the night's regressions to say."""
        own = replace(line, figures={sample.label: _figure(sample, line.metric) for sample in samples})
        every = [label for sample in samples for label in (*sample.passed_over, sample.label)]
        ran, unsure = steps.with_figures(own, every), {sample.label for sample in samples if sample.unsure}
        for index, (before, after) in enumerate(pairwise(ran), start=1):
            change = None if unsure & {before, after} else steps.step_on(own, before, after)
            if change and (change.direction == "fix" or steps.undone_at(change, own, ran[index:])):
                change.untested = every[every.index(before) + 1 : every.index(after)]
                found = steps.finding_from(change, line.device, self.result.created, gaps_known=gaps_known)
                found.command = steps.command_for(change, line, self.command)
                self._keep(found)

    def _keep(self, found: Finding) -> None:
        found.script = self.checksums.get(found.scenario, "")
        self.findings.append(found)
        commit = found.change.commit
        for label in filter(None, (found.before, found.introduced, found.fixed)):
            self._know(found.package, label, commit.date if commit and commit.hash == label else "")

    def _know(self, package: str, label: str, date: str) -> None:
        self.picks.setdefault(package, {})[Pick(label=label, name=label, date=date, commit=is_commit(label))] = None


def _figure(sample: Sample, metric: str) -> int | str:
    return sample.metrics.get(metric, "no figure") if sample.state == "ok" else sample.state


def _named(versions: str) -> dict[str, str]:
    """From ``peft 0.12.0, torch 2.4.0``."""
    return {package: name for each in versions.split(", ") for package, _, name in [each.partition(" ")] if name}
