"""``check``: the known rises in an environment, and the savings in newer releases. Nothing is downloaded or run."""

from __future__ import annotations

import os
import sys
from contextlib import suppress
from pathlib import Path

from packaging.requirements import Requirement

from ..envfiles import read_environment
from ..envfiles.stated import NoVersions, Stated
from ..known.applying import Installed
from ..known.matching import Matcher
from ..results.check import Check
from ..results.history import History
from ..results.saved import load_result_or_history
from ..support import shipped
from ..support.errors import InputError

Location = str | os.PathLike[str]


def check(
    environment: Location | None = None, *, findings: Location | None = None, repro: Location | None = None
) -> Check:
    """``environment`` is anything that ``blame`` reads, and by default the current one.

    ``findings`` is what ``history`` wrote, in place of the shipped data. What matches ``repro`` comes first.
    """
    stated = _current() if environment is None else read_environment(Path(environment))
    if not (stated.packages or stated.requirements or stated.unclear):
        raise NoVersions(stated)
    file, history = load_result_or_history(shipped.FINDINGS if findings is None else findings)
    if not isinstance(history, History):
        raise InputError(
            f"{file} is a result, not a history.", "Give the findings.json that `bisect-vram history` writes."
        )
    name = None if repro is None else os.fspath(repro)
    installed = Installed(history, stated.packages, {} if name is None else Matcher(history).shared_with(*_read(name)))
    had, possible = installed.rises()
    unclear = {*stated.unclear, *(Requirement(line).name for line in stated.requirements)} - stated.packages.keys()
    return Check(
        findings=had,
        possible=possible,
        savings=installed.savings(),
        reach=installed.reach(unclear),
        environment=stated.source,
        repro=name,
        updated=history.updated,
    )


def _current() -> Stated:
    """The activated environment, since bisect-vram may be installed in one of its own; or else this interpreter's."""
    if active := os.environ.get("VIRTUAL_ENV") or os.environ.get("CONDA_PREFIX"):
        return read_environment(active)
    whole = Stated(source=sys.prefix)
    for folder in map(Path, reversed(sys.path)):  # What comes first on the path is what gets imported.
        if folder.name in ("site-packages", "dist-packages") and folder.is_dir():
            with suppress(NoVersions):
                part = read_environment(folder)
                for name in (*part.unclear, *(Requirement(line).name for line in part.requirements)):
                    whole.packages.pop(name, None)
                whole.packages.update(part.packages)
                whole.unclear.update(part.unclear)
                whole.requirements.extend(part.requirements)
    return whole


def _read(repro: str) -> tuple[str, str]:
    """Its name, and all the text in which it may name a model or a method."""
    from ..workloads import configs, load

    workload = load(repro)
    return workload.name, configs.text_of(workload)
