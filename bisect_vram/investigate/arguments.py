"""From a good and a bad list of arguments to the fewest of them that move a metric, in one environment."""

from __future__ import annotations

import re
import shlex
from collections.abc import Callable, Sequence

from msgspec.structs import asdict, replace

from ..envs.lock import Environment
from ..experiment.experiment import Experiment
from ..experiment.trial import Trial
from ..results.result import Blame, Change
from ..search import Reading
from ..search.work import lost_to_errors
from ..support.errors import Unresolvable
from ..support.scrub import Scrubber
from ..support.text import some
from ..workloads.arguments import ORDER, Arguments
from ..workloads.workload import Workload
from .blaming import ends_ran, judge
from .cause import find_causes_of
from .confirm import Runs
from .culprits import Group
from .evidence import Evidence
from .mixture_runs import GOOD, Changes, MixtureRuns

#: Flags that seldom bear on memory. They are tried last, which saves runs and decides nothing.
_UNLIKELY = re.compile(r"dir|path|output|name|log|save|seed|report|wandb|hub|project|warmup|decay|verbose")
Load = Callable[[Sequence[str]], Workload]


class _Reading(Reading, frozen=True):
    def short_of(self, other: Reading) -> str | None:
        """Arguments choose a script's work, so only what was lost to an error keeps two runs from being compared."""
        return lost_to_errors(self.work, other.work) if self.status == "ok" and self.work and other.work else None


class _Runs(Runs):
    @property
    def reading(self) -> Reading:
        return _Reading(**asdict(super().reading))


class ArgumentMixtures(MixtureRuns):
    side = "argument list"

    def __init__(self, experiment: Experiment, arguments: Arguments, load: Load, good: Runs, bad: Runs) -> None:
        assert good.trial
        self._arguments, self._load, self._environment = arguments, load, good.trial.environment
        super().__init__(experiment, _shown(arguments), _Runs(good.trial, good.points), _Runs(bad.trial, bad.points))

    def complete(self, chosen: Changes) -> Changes:
        """Only running a list shows whether the script takes it."""
        return chosen

    def _unrun(self, chosen: Changes, label: str) -> Runs:
        return _Runs(Trial(self._load(self._arguments.mixture(chosen)), self._environment, label))

    def _setting(self, name: str, value: str | None) -> str:
        return "the other order" if name == ORDER else value or f"no {name}"


def _shown(arguments: Arguments) -> dict[str, tuple[str | None, str | None]]:
    """The differences, the likeliest first. They go into labels, which are published as they are, so secrets go now."""
    public = Scrubber().command
    ordered = sorted(
        arguments.differences.items(), key=lambda item: (item[0] == ORDER, bool(_UNLIKELY.search(item[0])))
    )
    return {name: (shlex.join(public(old)) or None, shlex.join(public(new)) or None) for name, (old, new) in ordered}


def blame_arguments(
    experiment: Experiment, arguments: Arguments, load: Load, environment: Environment | None
) -> tuple[Blame, Evidence]:
    """``load`` gives the repro with a list of arguments. Without an ``environment``, one is resolved for both lists."""
    ends = _ends(experiment, [load(arguments.mixture(chosen)) for chosen in (GOOD, arguments.differences)], environment)
    good, bad = ({name: text for name, move in _shown(arguments).items() if (text := move[side])} for side in (0, 1))
    verdict = Blame(good=good, bad=bad, between="arguments")
    points = [end.points[0] for end in ends]
    if not ends_ran(points, verdict, "environment" if len(ends) == 1 else ArgumentMixtures.side):
        return verdict, Evidence(points)

    mixtures = ArgumentMixtures(experiment, arguments, load, *ends)
    experiment.say(f"These differ: {some(mixtures.moves, 12)}.")
    groups = judge(mixtures, verdict)
    verdict.arguments, verdict.culprits = list(verdict.culprits), {}
    verdict.cleared = [name for name in verdict.cleared if name != ORDER]
    changes = [_change(mixtures, group) for group in groups]
    return verdict, Evidence(mixtures.points(), changes, trials={} if environment else mixtures.trials())


def _ends(experiment: Experiment, loaded: list[Workload], environment: Environment | None) -> list[Runs]:
    """Both lists, run in one environment. A flag such as ``--load_in_4bit`` may be what asks for a package."""
    needs = {
        name: list(dict.fromkeys(item for workload in loaded for item in getattr(workload, name)))
        for name in ("requirements", "guessed", "unmet", "notes")
    }
    both = replace(loaded[0], **needs)
    try:
        shared = environment or experiment.resolve(both)
    except Unresolvable as error:
        return [Runs(None, [experiment.unresolved(both, "shared", error)])]
    trials = [Trial(each, shared, label) for each, label in zip(loaded, ("good", "bad"), strict=True)]
    points = experiment.measure(trials)
    for side in (0, 1):
        if points[side].status == "failed":
            mended, point = experiment.measure_mending(trials[side])
            if point.ran:
                trials = [replace(trial, environment=mended.environment) for trial in trials]
                points = experiment.measure(trials)
    return [Runs(trial, [point]) for trial, point in zip(trials, points, strict=True)]


def _change(mixtures: ArgumentMixtures, group: Group) -> Change:
    assert group.step
    sides = [mixtures.runs[chosen] for chosen in (group.base, group.base | group.changes)]
    before, after = (side.trial for side in sides)
    assert before and after
    change = group.step.change(mixtures.workload.name, "", [before.label, after.label])
    change.kind, change.arguments = "variant", [name for name in mixtures.moves if name in group.changes]
    less, more = (side.reading.work for side in (sides if change.direction == "regression" else sides[::-1]))
    if less and more and less.steps < more.steps and not change.lower_bound:
        change.steps = less.steps, more.steps
    find_causes_of(mixtures.experiment, [(change, before, after)])
    return change
