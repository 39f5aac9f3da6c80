"""``fit`` without ``--vary``: the verdict on a whole run, and its remedies or else the smallest card that will do."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from contextlib import suppress

from msgspec.structs import replace

from ...devices.virtual.cards import CARDS
from ...experiment.experiment import Experiment
from ...experiment.repros import load_repro
from ...experiment.trial import Trial, own_cause_settings
from ...guest.protocol import WholeRunSettings
from ...investigate.remedies import levers
from ...investigate.remedies.levers import Lever
from ...investigate.remedies.search import Search
from ...investigate.whole_run import measure_whole, runs_out, spare, why_unjudged
from ...results.cause import Cause
from ...results.fit import Fitting, Moment, SmallestCard
from ...results.history import History
from ...results.options import Options
from ...results.result import Point
from ...results.saved import load_result_or_history
from ...support import shipped
from ...support.errors import Error, InputError, Unresolvable
from ...support.progress import Progress
from ...support.text import suggest
from ...workloads import configs
from ...workloads.workload import Workload
from ..finish import Answer, flags, repro_flags
from ..start import own_environment, package_of_repo, with_repo_for

_MOST_RELEASES = 2
_MOST_STEPS_TO_RECORD = 500  # that were left out, and that naming the holders would have to run


def whole_run(
    name: str,
    keep: Sequence[str],
    env: str | os.PathLike[str] | None,
    args: Sequence[str],
    options: Options,
    progress: Progress | None,
) -> Answer:
    workload = load_repro(name, options, args)
    _check_kept(keep, workload)
    with Experiment(with_repo_for(options, package_of_repo(options, [workload])), progress) as experiment:
        words = ["fit", *repro_flags([name]), *flags("--keep", keep), *flags("--env", [os.fspath(env)] if env else [])]
        settings = WholeRunSettings(leave_out=True, settings=levers.asked_about())
        try:
            environment = own_environment(experiment, env, [workload]) or experiment.resolve(workload)
        except Unresolvable as error:
            point = experiment.unresolved(workload, workload.name, error)
            result = experiment.result("fit", [workload], points=[point], fitting=Fitting(fits=None, reason=str(error)))
            return Answer(experiment, result, words, options, args)
        trial = Trial(workload, environment, workload.name, alone=True, whole_run=settings)
        trial, point = measure_whole(experiment, trial, mend=True)
        fitting, points, cause = _verdict(point, experiment.device.capacity), [point], None
        fitting.kept = list(keep)
        if point.status == "failed":
            for path in configs.named_by(workload):  # If that is why, it is the user's mistake, and has a name.
                configs.Config(path)
        if fitting.fits is False:
            allowed = [each for each in (*levers.shipped(), *_releases(trial)) if not levers.is_kept(each, keep)]
            search = Search(experiment, trial, point, args, lambda words: load_repro(name, options, words), allowed)
            fitting.remedies, points = search.remedies(), [point, *search.points]
            if not fitting.remedies:
                cause = _holders(experiment, trial, point)
                _find_card(fitting, experiment, trial, progress)
        as_of = None if env else trial.lock.as_of
        result = experiment.result("fit", [workload], points=points, fitting=fitting, cause=cause, as_of=as_of)
        return Answer(experiment, result, words, options, args)


def _verdict(point: Point, capacity: int) -> Fitting:
    if runs_out(point):
        failure = point.out_of_memory
        return Fitting(fits=False, fails_at=Moment(phase=failure.phase, step=failure.step) if failure else None)
    if why := why_unjudged(point):
        return Fitting(fits=None, reason=why)
    return Fitting(fits=True, spare=spare(point, capacity))


def _check_kept(keep: Sequence[str], workload: Workload) -> None:
    """A setting of the script's that no lever changes, such as its length, is kept anyway."""
    known = {levers.plain(name) for each in levers.shipped() for name in (each.name, *each.settings)} | {"release"}
    own = {levers.plain(word) for word in re.findall(r"[\w-]+", configs.text_of(workload))} if keep else set()
    for name in keep:
        if levers.plain(name) not in known | own - {""}:
            hint = suggest(levers.plain(name), known, "settings that a remedy may change")
            raise InputError(f"--keep names {name}, which is no setting of {workload.name} or of a remedy.", hint)


def _releases(trial: Trial) -> list[Lever]:
    """Releases that are known to take less for the models and methods that the repro names."""
    from ...known.applying import Installed
    from ...known.matching import Matcher

    _, history = load_result_or_history(shipped.FINDINGS)
    assert isinstance(history, History)
    shared = Matcher(history).shared_with(trial.workload.name, configs.text_of(trial.workload))
    installed = Installed(history, trial.environment.packages, shared)
    found = [(each, each.fixed or each.before) for each in installed.rises()[0]]
    found += [(each, each.introduced) for each in installed.savings()]
    pins = dict.fromkeys((each.package, version) for each, version in found if each.matches and each.metric == "peak")
    return [
        Lever(
            name=f"{package} {version}.release",
            saves=["activations", "evaluation", "weights"],
            effect="time",
            costs=f"another release of {package} may differ in other ways too",
            set={f"{levers.RELEASE}{package}": version},
        )
        for package, version in list(pins)[:_MOST_RELEASES]
    ]


def _holders(experiment: Experiment, trial: Trial, point: Point) -> Cause | None:
    from ...investigate.run_cause import explain_point

    if not experiment.options.explain or (point.work and point.work.steps_left_out > _MOST_STEPS_TO_RECORD):
        return None
    return explain_point(experiment, replace(trial, whole_run=None, recorded=own_cause_settings(trial.workload)), point)


def _find_card(fitting: Fitting, experiment: Experiment, trial: Trial, progress: Progress | None) -> None:
    """A run on the largest card says which may do, and a run on the smallest of those that it does."""
    cuda = re.search(r"\+cu(\d+)(\d)", trial.environment.packages.get("torch", ""))
    build = int(cuda[1]) * 1000 + int(cuda[2]) * 10 if cuda else 0
    larger = [
        name for name, card in CARDS.items() if card.memory > experiment.device.capacity and card.runs_build(build)
    ]
    larger.sort(key=lambda name: CARDS[name].memory)

    def run_on(name: str) -> Point:
        with Experiment(replace(experiment.options, device=f"virtual:{name}", capacity=None), progress) as other:
            return measure_whole(other, replace(trial, label=f"{trial.label} on a virtual {name}"))[1]

    with suppress(Error):  # The virtual GPU may not run on a machine that has a card.
        on_largest = run_on(larger[-1]) if larger else None
        fitting.no_card_fits = on_largest is None or runs_out(on_largest)
        for name in larger if on_largest and not (fitting.no_card_fits or why_unjudged(on_largest)) else ():
            card = CARDS[name]
            if on_largest and card.memory - card.context() >= on_largest.metrics["peak"]:
                point = on_largest if name == larger[-1] else run_on(name)
                if not (runs_out(point) or why_unjudged(point)):
                    fitting.smallest_card = SmallestCard(
                        name=name, capacity=card.memory, spare=spare(point, card.memory)
                    )
                    return
