"""``blame``: from a good and a bad side to the package and release, or to the arguments, that moved a metric."""

from __future__ import annotations

import os
import shlex
from collections.abc import Sequence
from pathlib import Path

from ..envfiles import Stated, read_environment
from ..experiment.experiment import Experiment
from ..experiment.repros import load_repro
from ..investigate.arguments import blame_arguments
from ..investigate.blaming import blame_between
from ..investigate.evidence import result_parts
from ..results.options import Options
from ..results.result import Note, Result
from ..support.errors import InputError
from ..support.progress import Progress
from ..support.text import some
from ..versions.packages import SUSPECTS
from ..workloads.arguments import Arguments, split
from ..workloads.workload import Workload
from .finish import Answer, flags, measuring_command, repro_flags
from .start import Repro, only_name, own_environment, package_of_repo, with_repo_for


@measuring_command
def blame(
    good: str | os.PathLike[str] | None = None,
    bad: str | os.PathLike[str] | None = None,
    repro: Repro | None = None,
    *,
    command: str | None = None,
    good_args: str | Sequence[str] | None = None,
    bad_args: str | Sequence[str] | None = None,
    env: str | os.PathLike[str] | None = None,
    metrics: Sequence[str] = (),
    args: Sequence[str] = (),
    options: Options | None = None,
    progress: Progress | None = None,
) -> Answer:
    """From two environments, find the fewest version changes that move memory use, and then the release.

    From two lists of arguments, each of which follows ``args``, find the fewest flags that do.
    """
    options = options or Options()
    name = only_name(repro, command)
    if good_args is None and bad_args is None and good is not None and bad is not None:
        if env:
            raise InputError("--env goes with --good-args and --bad-args, and not with two environments.")
        workload = load_repro(name, options, args, metrics)
        with Experiment(with_repo_for(options, package_of_repo(options, [workload])), progress) as experiment:
            result = find_culprits(experiment, Path(good), Path(bad), workload)
            words = [os.fspath(good), os.fspath(bad)]
    elif good_args is not None and bad_args is not None and good is None and bad is None:
        lists = split(good_args, "--good-args"), split(bad_args, "--bad-args")
        arguments = Arguments(*lists)
        if not arguments.differences:
            raise InputError("--good-args and --bad-args say the same, so there is nothing to blame.")

        def load(own: Sequence[str]) -> Workload:
            return load_repro(name, options, [*args, *own], metrics)

        workload = load(())
        with Experiment(with_repo_for(options, package_of_repo(options, [workload])), progress) as experiment:
            verdict, found = blame_arguments(experiment, arguments, load, own_environment(experiment, env, [workload]))
            result = experiment.result("blame", [workload], **result_parts(found), blame=verdict)
            words = [f"--good-args={shlex.join(lists[0])}", f"--bad-args={shlex.join(lists[1])}"]
            words += flags("--env", [os.fspath(env)] if env else [])
    else:
        hint = 'A list may be empty, as in --good-args="". To blame arguments in an environment, add -r FILE or --env.'
        raise InputError("Give either two environments, GOOD and BAD, or both --good-args and --bad-args.", hint)
    return Answer(
        experiment, result, ["blame", *words, *repro_flags([name]), *flags("--metric", metrics)], options, args
    )


def find_culprits(experiment: Experiment, good: Path, bad: Path, workload: Workload) -> Result:
    verdict, found = blame_between(experiment, _read(experiment, "Good", good), _read(experiment, "Bad", bad), workload)
    return experiment.result("blame", [workload], **result_parts(*found), blame=verdict)


def _read(experiment: Experiment, title: str, path: Path) -> Stated:
    stated = read_environment(path)
    if not (stated.packages or stated.requirements or stated.unclear):
        raise InputError(f"{path} states no package versions", "Save `pip freeze` of that environment in it.")
    names = sorted(stated.packages, key=lambda name: (name not in SUSPECTS, name))
    python = [f"Python {stated.python}"] if stated.python else []
    understood = [*python, *(f"{name} {stated.packages[name]}" for name in names), *stated.requirements]
    experiment.note(Note("environment", f"{title}, from {path}: {some(understood, 12) or 'no exact version'}."))
    for note in stated.notes:
        experiment.note(note)
    return stated
