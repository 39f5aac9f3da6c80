"""``compare``: whether one state of a checkout uses more memory than another."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from ...experiment.experiment import Experiment
from ...investigate import per_commit
from ...investigate.evidence import result_parts
from ...investigate.range_runs import RangeRuns
from ...results.options import Options
from ...results.result import Comparison
from ...support.progress import Progress
from ...survey.search import bisect_each
from ...versions.git import Repository
from ...versions.git.checkout import Checkout
from ..finish import Answer, flags, measuring_command, repro_flags
from ..limits import gates_of_tests
from ..start import Repro, names_of, with_repo_for
from . import repros
from .settings import Settings, settings_for, with_at
from .sides import Sides, choose_sides, project_folder


@measuring_command
def compare(
    base: str | None = None,
    head: str | None = None,
    repro: Repro | Sequence[Repro] = (),
    *,
    repo: str | os.PathLike[str] | None = None,
    command: str | None = None,
    metrics: Sequence[str] = (),
    args: Sequence[str] = (),
    options: Options | None = None,
    progress: Progress | None = None,
) -> Answer:
    """Compare ``head``, by default the working tree, with ``base``, by default its merge base with the default branch.

    The checkout is ``repo``, ``options.repo``, or the one around the current folder.
    """
    given, names = options or Options(), names_of(repro, command)
    given = replace(given, repo=os.fspath(repo)) if repo else given
    checkout = Checkout(given.repo or ".")
    project = project_folder(checkout.top, Path(given.repo or ".").expanduser().resolve(), names)
    settings = settings_for(checkout.top / project, checkout.top)
    options = settings.applied_to(given)
    sides = choose_sides(checkout, base, head, settings.base, progress, project)
    loaded = repros.load(names, settings, sides, options, args, metrics)
    with Experiment(with_repo_for(options, sides.package), progress) as experiment:
        for note in sides.notes:
            experiment.note(note)

        both = [sides.base, sides.head]
        with_ = _own_with(settings, sides, given)
        ranges = [
            RangeRuns(experiment, per_commit.planned(experiment, each, both, sides.top, with_), both, as_of=sides.as_of)
            for each in loaded
        ]
        found = bisect_each(ranges)
        for range_, evidence in zip(ranges, found, strict=True):
            per_commit.conclude(range_, evidence)
            for change in evidence.changes:
                change.commit = sides.only_commit
        comparison = Comparison(base=sides.base.title, head=sides.head.title)
        result = experiment.result("run", loaded, comparison=comparison, **result_parts(*found))
        result.gates = [
            gate for point in result.points if point.label == comparison.head for gate in gates_of_tests(point)
        ]
        if project != "." and not given.repo:  # Another folder of the checkout would mean another project.
            given = replace(given, repo=os.path.relpath(checkout.top / project))
        words = ["compare", *sides.words, *repro_flags(names), *flags("--metric", metrics)]
        return Answer(experiment, result, words, given, args)


def _own_with(settings: Settings, sides: Sides, given: Options) -> dict[str, list[str]]:
    """A version that ``[tool.bisect-vram]`` pins lies in the repository too, so each side has its own."""
    if not settings.place:
        return {}
    repository = Repository.open(sides.package, sides.head.repo)
    file = os.path.relpath(settings.folder / "pyproject.toml", sides.top)
    found = {side.label: with_at(repository, side.label, file) for side in (sides.base, sides.head)}
    return {
        commit: replace(settings, with_=lines).applied_to(given).with_
        for commit, lines in found.items()
        if lines is not None and lines != settings.with_
    }
