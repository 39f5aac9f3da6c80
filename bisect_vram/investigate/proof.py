"""Proving a cause: the fewest changed lines of one side that, laid over the other and measured, move the memory."""

from __future__ import annotations

import re
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from msgspec.structs import replace

from ..experiment.experiment import Experiment
from ..experiment.trial import Trial
from ..explain.patches import text
from ..explain.patches.differences import Difference
from ..explain.patches.overlay import Overlay
from ..results.cause import Proof
from ..results.result import Change
from ..search.comparison import seems
from ..search.minimise import minimise
from ..support import cache, secrets
from ..support.errors import Error
from ..support.sizes import format_size
from ..versions.packages import SRC_LAYOUT
from .confirm import Runs, confirm
from .recorded_runs import NoRecording
from .recordings import traced_blame

#: Of the change. A patch may save more than all of it, where other changed lines work the other way.
_LEAST_SHARE = 0.8
#: One that adds much more than the change may only have broken something, as half of a rewrite often does.
_MOST_SHARE_ADDED = 1.25
#: How many of the best hunks are laid in each round.
_ROUNDS = (1, 2, 4, 12, 48, None)
_MOST_RETRIES = 2
#: A patch that the budget left unminimised is still given if it is no longer than this.
_MOST_HUNKS_UNFINISHED = 10
_TRACING_RUNS, _CONFIRMING_RUNS = 2, 1

Chosen = frozenset[Difference]


class NotProved(Exception):
    """The message completes "Not proved, because"."""


@dataclass
class _Budget:
    most: int
    spent: int = _TRACING_RUNS
    ran_out: bool = False

    def take(self) -> bool:
        self.ran_out |= self.spent + _CONFIRMING_RUNS >= self.most
        self.spent += not self.ran_out
        return not self.ran_out


@dataclass
class _PatchRuns:
    """The runs of one direction: lines of the donor laid over the base."""

    experiment: Experiment
    change: Change
    overlay: Overlay
    base: Runs
    donor: Runs
    budget: _Budget
    runs: dict[Chosen, Runs] = field(default_factory=dict)

    @property
    def lowers(self) -> bool:
        return seems(self.base.reading, self.donor.reading, self.change.metric, self.experiment.threshold) == "fix"

    def plan(self, laid: Chosen) -> Runs | None:
        """The runs of the base with these lines, of which there may be none yet. None if it is not to be run."""
        assert self.base.trial
        if laid not in self.runs and (files := self.overlay.files(laid)) and self.budget.take():
            trial = self.base.trial
            label = f"{self.overlay.base.label} with {len(laid)} of the changes in {self.overlay.donor.label}"
            lock = replace(trial.lock, patched=files)
            self.runs[laid] = Runs(replace(trial, environment=lock, label=label, control=True))
        return self.runs.get(laid)

    def measure(self, laid: Chosen) -> Runs | None:
        if (runs := self.plan(laid)) and runs.trial and not runs.points:
            runs.points += self.experiment.measure([runs.trial])
        return runs

    def moved(self, runs: Runs) -> int:
        """Bytes towards the donor's figure."""
        metric = self.change.metric
        return (runs.reading.value(metric) - self.base.reading.value(metric)) * (-1 if self.lowers else 1)

    @property
    def has_moved_part(self) -> bool:
        size = abs(self.change.after_bytes - self.change.before_bytes)
        return any(runs.points and runs.reading.ran and 2 * self.moved(runs) > size for runs in self.runs.values())

    def effect(self, runs: Runs | None) -> bool | None:
        """None if the patched side failed, or did less work than either side does."""
        if runs is None:
            return None
        change, mixed, base, donor = self.change, runs.reading, self.base.reading, self.donor.reading
        seen = seems(base, mixed, change.metric, self.experiment.threshold)
        if not mixed.ran or (mixed.short_of(base) and mixed.short_of(donor)):
            return None
        if seen != ("fix" if self.lowers else "regression") or mixed.status != donor.status:
            return False
        share = self.moved(runs) / max(1, abs(change.after_bytes - change.before_bytes))
        in_range = share >= _LEAST_SHARE and (self.lowers or share <= _MOST_SHARE_ADDED)
        return change.lower_bound is not None or in_range

    def working_set(self, chosen: Chosen, retries: int) -> Chosen | None:
        """What to lay for these hunks to have the effect. After a failure, it takes more or fewer of them."""
        needs = self.overlay.needs
        while (runs := self.measure(laid := needs.complete(chosen))) and not runs.reading.ran:
            if not needs.learn(runs.point.reason or "", laid):
                mended = self.overlay.mended(runs.point, chosen)
                if not retries or mended in (chosen, frozenset()):
                    break
                chosen, retries = mended, retries - 1
        return laid if self.effect(runs) else None

    def smallest(self, working: Chosen) -> Chosen:
        """Imports, definitions and the lines that set a variable stay with the hunk that needs them."""
        hunks = [each for each in self.overlay.hunks if each in working]

        def laid(some: Chosen) -> Chosen:
            return working if some == set(hunks) else self.overlay.needs.complete(some, but_for=hunks) & working

        found = minimise(
            hunks, lambda some: self.effect(self.measure(laid(some))), lambda some: laid(some).intersection(hunks)
        )
        return laid(found.changes)


def prove(experiment: Experiment, change: Change, before: Trial, after: Trial) -> Proof:
    """Raises ``NotProved``. Both directions are tried, since a hunk often runs, or acts alone, only one way."""
    if change.kind == "variant":
        raise NotProved("both versions run the same code, so there is no patch to find")
    budget = _Budget(experiment.options.prove_runs)
    if budget.most <= _TRACING_RUNS + _CONFIRMING_RUNS:
        raise NotProved(f"{budget.most} runs are too few to try a patch")
    ends = [
        Runs(trial, [point]) for trial, point in zip((before, after), experiment.measure([before, after]), strict=True)
    ]
    for end, size in zip(ends, (change.before_bytes, change.after_bytes), strict=True):
        if end.reading.value(change.metric) != size:  # Its runs scatter, so they are all needed.
            confirm(experiment, ends[0], ends[1], [change.metric])
    try:
        blame = traced_blame(experiment, change, before, after)
    except NoRecording as reason:
        raise NotProved(str(reason)) from None
    sources, directions = [each.sources for each in blame.pair.programs], []
    for base, donor in ((0, 1), (1, 0)):
        overlay = Overlay(sources[base], sources[donor], partial(blame.on, base))
        directions.append(_PatchRuns(experiment, change, overlay, ends[base], ends[donor], budget))
    directions.sort(key=lambda patches: not patches.lowers)  # A patch that mends is worth more than one that breaks.
    if not any(patches.overlay.hunks for patches in directions):
        raise NotProved("no Python line that differs was reached; the change may be in compiled code or data")
    for count in _ROUNDS:
        choices = [(patches, patches.overlay.first(count)) for patches in directions if patches.overlay.hunks]
        planned = [patches.plan(patches.overlay.needs.complete(chosen)) for patches, chosen in choices]
        experiment.measure([runs.trial for runs in planned if runs and runs.trial])
        for patches, chosen in choices:
            if patches.effect(patches.measure(laid := patches.overlay.needs.complete(chosen))):
                return _proof(patches, patches.smallest(laid))
        # Failures take runs to mend, which the first rounds keep for a direction that has moved part of the change.
        promising = [pair for pair in choices if pair[0].has_moved_part and count in _ROUNDS[:3]]
        for patches, chosen in promising or choices:
            if working := patches.working_set(chosen, retries=_MOST_RETRIES * (count != 1)):
                return _proof(patches, patches.smallest(working))
    if budget.ran_out:
        raise NotProved(f"the budget of {budget.most} runs was spent; --prove-runs raises it")
    raise NotProved("no patch of the changed lines moved the memory as the change does")


def _proof(patches: _PatchRuns, laid: Chosen) -> Proof:
    experiment, change, overlay, budget = patches.experiment, patches.change, patches.overlay, patches.budget
    runs, metric = patches.runs[laid], patches.change.metric
    assert runs.trial and patches.base.trial
    steps = confirm(experiment, patches.base, runs, [metric]).steps
    if not (any(step.confirmed for step in steps) and patches.effect(runs)):
        raise NotProved("the effect of the best patch went away when it was run again")
    moved, files = patches.moved(runs), runs.trial.lock.patched
    changes = [
        text.FileChange(_in_checkout(experiment, patches.base.trial, file), overlay.base.data(file), data)
        for file, data in files.items()
    ]
    for each in changes:  # The line that shows a value to be a secret may lie outside the patch.
        secrets.remember_source(each.old or b"")
        secrets.remember_source(each.new)
    verb = "lowers" if patches.lowers else "raises"
    heading = f"{verb.capitalize()} {metric} by {format_size(moved)} ({moved:,} bytes) on {experiment.device}.\n\n"
    whose = "" if change.attribution in ("alone", "package") else "the environment of "
    heading += f"Apply to {whose}{change.package} {overlay.base.label}. The lines are those of {overlay.donor.label}."
    data, hunks = text.patch(heading, changes)
    if budget.ran_out and len(hunks) > _MOST_HUNKS_UNFINISHED:
        raise NotProved(
            f"the budget of {budget.most} runs was spent with {len(hunks)} edits left; --prove-runs raises it"
        )
    stem = re.sub(r"[^\w.-]+", "_", f"{change.package}-{overlay.base.label[:40]}-{metric[:40]}", flags=re.ASCII)
    name = f"{stem.lstrip('._-')}-{cache.digest(data)[:6]}.patch"
    experiment.attach(name, data)
    return Proof(
        patch=name,
        hunks=hunks,
        moved_bytes=moved,
        direction="fix" if patches.lowers else "regression",
        applies_to=overlay.base.label,
        taken_from=overlay.donor.label,
        runs=budget.spent + len(runs.points) - 1,
        smallest=not budget.ran_out,
    )


def _in_checkout(experiment: Experiment, trial: Trial, file: str) -> str:
    """The path of an installed file in its project's repository, where the patch is to be applied."""
    for source in trial.lock.sources:
        with suppress(Error):
            top, listed = (
                file.partition("/")[0],
                experiment.repository(source.package, source.repo).files(source.commit),
            )
            homes = [
                path[: found.start()]
                for path in listed
                for found in re.finditer(rf"(?<![^/]){re.escape(top)}(?=/|$)", path)
            ]
            if homes:
                return min(homes, key=lambda home: (home + file not in listed, len(home))) + file
    return f"src/{file}" if file.partition("/")[0] in SRC_LAYOUT else file
