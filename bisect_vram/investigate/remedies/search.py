"""Tries levers on a run that does not fit, each time by what the last failure was made of."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple

from msgspec.structs import replace

from ...envs.lock import Environment, Lock
from ...experiment.experiment import Experiment
from ...experiment.trial import Trial
from ...explain.patches.text import FileChange, patch
from ...results.cause import Hunk
from ...results.fit import Remedy, Value, in_words
from ...results.result import Point
from ...support.errors import InputError, Unresolvable
from ...workloads.workload import Workload
from ..whole_run import measure_whole, runs_out, spare, why_unjudged
from . import levers
from .levers import EFFECTS, RELEASE, VARIABLE, Lever
from .placing import Change, Placer

_MOST_RUNS = 24
_ENOUGH_RUNS = 8  # No other remedy is looked for beyond these.
_MOST_REMEDIES = 3
_AFTER_TRAINING = {"evaluation", "decoding"}  # Saving on these cannot help a step.

Pulled = dict[str, dict[str, Any]]  # by lever, in the order in which they were chosen: the settings that it changes


class Tried(NamedTuple):
    trial: Trial
    point: Point
    change: Change

    @property
    def fits(self) -> bool:
        return not runs_out(self.point) and why_unjudged(self.point) is None


class Search:
    """``load`` gives the repro with other arguments. ``trial`` is the run as given, and ``point`` its failure."""

    def __init__(
        self,
        experiment: Experiment,
        trial: Trial,
        point: Point,
        args: Sequence[str],
        load: Callable[[Sequence[str]], Workload],
        allowed: Sequence[Lever],
    ) -> None:
        self._experiment, self._load, self._levers = experiment, load, {lever.name: lever for lever in allowed}
        self._given = Tried(trial, point, Change(list(args)))
        self._placer = Placer(trial.workload, args, experiment.whole_run(trial).seen, experiment.files_read(trial))
        self._tried: dict[str, Tried] = {}
        self._useless: set[str] = set()  # levers that broke the run, or did nothing
        self.points: list[Point] = []

    def remedies(self) -> list[Remedy]:
        """The best first. Each of the others does without one of the best one's levers."""
        best = self._find({}, (), _MOST_RUNS)
        found = [best] if best else []
        for name in sorted(best or (), key=self._rank, reverse=True):
            if len(found) < _MOST_REMEDIES and best:
                other = self._find({key: best[key] for key in best if key != name}, [name], _ENOUGH_RUNS)
                if other and not any(_settings(other).items() >= _settings(each).items() for each in found):
                    found.append(other)
        found.sort(key=lambda pulled: (self._is_narrow(pulled), max(map(self._rank, pulled)), len(pulled)))
        return [self._remedy(pulled, number) for number, pulled in enumerate(found, 1)]

    def _is_narrow(self, pulled: Pulled) -> bool:
        """Its tensors leave less than the context's size to spare, and a real context may exceed our estimate."""
        tried, device = self._try(pulled, 0), self._experiment.device
        return bool(tried and device.capacity - tried.point.metrics["peak"] < device.context * 2)

    def _rank(self, name: str) -> int:
        return EFFECTS.index(self._levers[name].effect)

    def _find(self, pulled: Pulled, without: Collection[str], most_runs: int) -> Pulled | None:
        last = self._try(pulled, most_runs)
        used = {*without, *(name for name in pulled if not self._levers[name].divide)}
        while last and not last.fits:
            if not (move := self._next(last, pulled, used | self._useless)):
                return None
            lever, changes = move
            # A lever takes the place of one whose settings it overrides.
            further = {name: own for name, own in pulled.items() if not own.keys() <= changes.keys()}
            further[lever.name] = changes
            if not (after := self._try(further, most_runs)):
                return None
            if unchanged := self._unchanged(changes, last, after):
                for setting in unchanged:
                    self._placer.rule_out(setting)
            elif after.fits or (runs_out(after.point) and not _did_nothing(lever, last.point, after.point)):
                pulled, last = further, after
                used |= set() if lever.divide else {lever.name}
            elif runs_out(after.point) and not lever.divide:
                used.add(lever.name)
            else:
                self._useless.add(lever.name)
        return self._pruned(pulled, most_runs) if last else None

    def _next(self, last: Tried, pulled: Pulled, barred: Collection[str]) -> tuple[Lever, dict[str, Any]] | None:
        whole, failure = self._experiment.whole_run(last.trial), last.point.out_of_memory
        if failure is None or not runs_out(last.point):
            return None
        given = self._experiment.whole_run(self._given.trial).seen.values
        values = whole.seen.values | _settings(pulled)
        moves = {name: lever.changes(values) for name, lever in self._levers.items() if name not in barred}
        usable = [
            self._levers[name]
            for name, changes in moves.items()
            if changes
            and all(self._placer.can_place(each) and (each in given or "." in each) for each in changes)
            and not any(
                value in os.environ.get(key.removeprefix(VARIABLE), "") for key, value in _of(VARIABLE, changes)
            )
            and (isinstance(last.trial.environment, Lock) or not self._to_install({name: changes}))
        ]
        context = last.point.metrics.get("process", 0) - last.point.metrics.get("reserved", 0)
        room = self._experiment.device.capacity - max(context, self._experiment.device.context)
        lever = levers.choose(usable, failure, whole.split, room)
        return (lever, moves[lever.name]) if lever else None

    def _unchanged(self, changes: dict[str, Any], before: Tried, after: Tried) -> list[str]:
        """The settings that the run still had as before, so that the change was made in the wrong place."""
        old, new = (self._experiment.whole_run(each.trial).seen.values for each in (before, after))
        seen = [name for name in changes if not name.startswith("pipeline.") and name in old and name in new]
        return [name for name in seen if old[name] == new[name]]

    def _pruned(self, pulled: Pulled, most_runs: int) -> Pulled:
        """The last lever made it fit, and may have made earlier ones needless."""
        for name in sorted(list(pulled)[:-1], key=self._rank, reverse=True):
            later = {kind for each in list(pulled)[list(pulled).index(name) + 1 :] for kind in self._levers[each].saves}
            if later <= _AFTER_TRAINING and {*_AFTER_TRAINING, "pieces"}.isdisjoint(self._levers[name].saves):
                continue
            fewer = {key: pulled[key] for key in pulled if key != name}
            if (tried := self._try(fewer, most_runs)) and tried.fits:
                pulled = fewer
        return pulled

    def _try(self, pulled: Pulled, most_runs: int) -> Tried | None:
        """None if that would take a run too many."""
        if not pulled:
            return self._given
        settings = _settings(pulled)
        change = self._placer.change(settings, [line for name in pulled for line in self._levers[name].imports])
        key = repr((change, self._to_install(pulled)))
        if key not in self._tried:
            if len(self.points) >= most_runs:
                return None
            self._tried[key] = self._run(pulled, change)
            self.points.append(self._tried[key].point)
        return self._tried[key]

    def _run(self, pulled: Pulled, change: Change) -> Tried:
        given = self._given.trial
        label = ", ".join(in_words(*each) for each in _as_told(pulled).items())
        edits = {file.run_as: text for file, text in change.files.items()}
        trial = replace(given, label=f"with {label}", alone=bool(edits or change.variables))
        try:
            workload = replace(self._load(change.args), name=given.workload.name, edits=edits)
            trial = replace(trial, workload=replace(workload, variables=change.variables))
            trial, point = measure_whole(self._experiment, replace(trial, environment=self._environment(pulled)))
        except (InputError, Unresolvable) as error:
            point = self._experiment.unresolved(given.workload, trial.label, error)
        return Tried(trial, point, change)

    def _to_install(self, pulled: Pulled) -> list[str]:
        installed = self._given.trial.environment.packages
        needed = [package for name in pulled for package in self._levers[name].needs if package not in installed]
        releases = [f"{name.removeprefix(RELEASE)}=={version}" for name, version in _of(RELEASE, _settings(pulled))]
        return [*dict.fromkeys(needed), *releases]

    def _environment(self, pulled: Pulled) -> Lock | Environment:
        given, wanted = self._given.trial, self._to_install(pulled)
        if not wanted:
            return given.environment
        pins = [self._experiment.candidate(*text.split("==")) for text in wanted if "==" in text]
        extra = [text for text in wanted if "==" not in text]
        return self._experiment.resolve(given.workload, pins, hold=given.lock, extra=extra)

    def _remedy(self, pulled: Pulled, number: int) -> Remedy:
        tried = self._try(pulled, 0)
        assert tried
        point, change, before = tried.point, tried.change, self._given.point.packages
        moved = [f"{name}=={version}" for name, version in point.packages.items() if before.get(name) != version]
        remedy = Remedy(
            settings=_as_told(pulled),
            peak=point.metrics["peak"],
            spare=spare(point, self._experiment.device.capacity),
            costs=list(dict.fromkeys(filter(None, (self._levers[name].costs for name in pulled)))),
            effect=EFFECTS[max(map(self._rank, pulled))],
            host_ram=point.real_host_ram,
            flags=change.flags,
            variables=change.variables,
            packages=moved,
            label=point.label,
        )
        if change.files:
            changes = [
                FileChange(os.path.relpath(file.path), file.text.encode(), text.encode())
                for file, text in change.files.items()
            ]
            text, hunks = patch(f"Makes {point.repro} fit.", changes)
            remedy.patch, remedy.diff = f"remedy-{number}.patch", "\n".join(_changed_lines(hunks))
            self._experiment.attach(remedy.patch, text)
        return remedy


def _did_nothing(lever: Lever, before: Point, after: Point) -> bool:
    """A run may fail before its optimizer has any state."""
    same = before.out_of_memory == after.out_of_memory and before.by_step == after.by_step
    return same and "optimizer" not in lever.saves


def _settings(pulled: Pulled) -> dict[str, Any]:
    return {name: value for changes in pulled.values() for name, value in changes.items()}


def _of(prefix: str, settings: dict[str, Any]) -> list[tuple[str, Any]]:
    return [(name, value) for name, value in settings.items() if name.startswith(prefix)]


def _as_told(pulled: Pulled) -> dict[str, Value]:
    settings = {name.partition(".")[2] or name: value for name, value in _settings(pulled).items()}
    return {name: json.dumps(value) if isinstance(value, dict | list) else value for name, value in settings.items()}


def _changed_lines(hunks: Sequence[Hunk]) -> Iterator[str]:
    """Each file's name, and then the lines that it loses and gains."""
    for file, own in groupby(hunks, lambda hunk: hunk.file):
        yield file
        yield from (line for hunk in own for line in hunk.lines if not line.startswith(" "))
