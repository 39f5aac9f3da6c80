"""``blame``: from a good and a bad environment to the package, and then the release, that moved a metric."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path

from ..envfiles import Stated, read_environment
from ..investigate.blaming import blame_between
from ..investigate.evidence import result_parts
from ..results.options import Options
from ..results.result import Note, Result
from ..session.repros import load_repro
from ..session.session import Session
from ..support.errors import InputError
from ..support.progress import Progress
from ..support.text import some
from ..versions.packages import SUSPECTS
from ..workloads.workload import Workload
from .finish import finish, flags, repro_flags
from .start import Repro, check_out, only_name, package_of_repo, with_repo_for


def blame(
    good: str | os.PathLike[str],
    bad: str | os.PathLike[str],
    repro: Repro | None = None,
    *,
    command: str | None = None,
    metrics: Sequence[str] = (),
    args: Sequence[str] = (),
    options: Options | None = None,
    progress: Progress | None = None,
) -> Result:
    """From two environments, find the fewest version changes that move memory use, and then the release."""
    options = options or Options()
    check_out(options)
    name = only_name(repro, command)
    workload = load_repro(name, options, args, metrics)
    session = Session(with_repo_for(options, package_of_repo(options, [workload])), progress)
    result = find_culprits(session, Path(good), Path(bad), workload)
    words = ["blame", os.fspath(good), os.fspath(bad), *repro_flags([name]), *flags("--metric", metrics)]
    return finish(session, result, words, options, args)


def find_culprits(session: Session, good: Path, bad: Path, workload: Workload) -> Result:
    verdict, found = blame_between(session, _read(session, "Good", good), _read(session, "Bad", bad), workload)
    return session.result("blame", [workload], **result_parts(*found), blame=verdict)


def _read(session: Session, title: str, path: Path) -> Stated:
    stated = read_environment(path)
    if not (stated.packages or stated.requirements or stated.unclear):
        raise InputError(f"{path} states no package versions", "Save `pip freeze` of that environment in it.")
    names = sorted(stated.packages, key=lambda name: (name not in SUSPECTS, name))
    python = [f"Python {stated.python}"] if stated.python else []
    understood = [*python, *(f"{name} {stated.packages[name]}" for name in names), *stated.requirements]
    session.note(Note("environment", f"{title}, from {path}: {some(understood, 12) or 'no exact version'}."))
    for note in stated.notes:
        session.note(note)
    return stated
