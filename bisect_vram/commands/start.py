"""What every measuring command does first: read its repros' names, its ``--env``, and whose ``--repo`` it has."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from .. import workloads
from ..envs.lock import Environment
from ..envs.request import read_user_requirements
from ..experiment.experiment import Experiment
from ..results.options import Options
from ..support import freshness
from ..support.errors import InputError
from ..versions.packages import normalize
from ..workloads.workload import COMMAND, Workload

Repro = str | os.PathLike[str]


def begin(options: Options, *, matrix: bool = False) -> None:
    """Refuses, before anything is measured, an ``--out`` in which a file of the user's would be replaced."""
    freshness.begin(options.fresh)
    if options.out is not None:
        from ..report.publish import ownership

        ownership.check(Path(options.out), matrix=matrix)


def names_of(repro: Repro | Sequence[Repro], command: str | None = None) -> list[str]:
    names = [os.fspath(name) for name in ([repro] if isinstance(repro, str | os.PathLike) else repro)]
    return list(dict.fromkeys(names if command is None else [*names, COMMAND + command]))


def canonical_for(package: str) -> list[str]:
    return [workload.name for workload in workloads.catalog() if package in workload.packages]


def only_name(repro: Repro | None, command: str | None) -> str:
    names = names_of(repro or (), command)
    if len(names) != 1:
        raise InputError("Give a repro or a command, and not both.")
    return names[0]


def own_environment(
    experiment: Experiment, env: str | os.PathLike[str] | None, loaded: Sequence[Workload]
) -> Environment | None:
    """The environment that ``--env`` names, if it was given."""
    if not env:
        return None
    options = experiment.options
    if options.requirement_files or options.python or options.as_of or experiment.requested.requirements:
        raise InputError("--env is measured as it is, so --with, -r, --python and --as-of do not go with it.")
    from ..envs.build import existing

    environment = existing(Path(env))
    scripts = {workload.upstream.package for workload in loaded if workload.upstream} - environment.packages.keys()
    if experiment.requested.revisions.keys() - scripts:
        hint = "Install that version in the environment, or leave --env out."
        raise InputError("--env is measured as it is, so --with does not go with it.", hint)
    return environment


def with_repo_for(options: Options, package: str | None) -> Options:
    """A ``--repo`` that names no package becomes that package's alone."""
    repos = {normalize(name): repo for name, repo in options.repos.items()}
    return replace(options, repo=None, repos=({package: options.repo} if package and options.repo else {}) | repos)


def package_of_repo(options: Options, loaded: Sequence[Workload]) -> str | None:
    """With no package under test, ``--repo`` is for the one that comes from git: by ``--with``, or with a script."""
    if not options.repo:
        return None
    upstream = {workload.upstream.package for workload in loaded if workload.upstream} - options.repos.keys()
    from_git = upstream | (read_user_requirements(options).revisions.keys() - options.repos.keys())
    folder = re.sub(r"[-_.]+", "-", re.sub(r"(/?\.git)?/*$", "", options.repo).rpartition("/")[2]).lower()
    for packages in (from_git, from_git & {folder}, upstream):
        if len(packages) == 1:
            return packages.pop()
    if from_git:
        message = f"--repo could be the repository of {' or '.join(sorted(from_git))}."
        raise InputError(message, f"Name the package, as in --repo {min(from_git)}={options.repo}.")
    return None
