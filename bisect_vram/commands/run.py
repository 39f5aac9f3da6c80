"""``run``: where, along a range of one package's versions, memory use changes."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from pathlib import Path

from ..experiment.experiment import Experiment
from ..experiment.repros import load_repros
from ..investigate.evidence import Evidence, result_parts
from ..investigate.range_runs import RangeRuns
from ..results.options import Options
from ..support.errors import InputError
from ..support.progress import Progress
from ..survey.search import bisect_each
from ..versions import ranges
from ..versions.candidate import Candidate
from ..versions.packages import normalize
from ..workloads.workload import Workload
from .finish import Answer, flags, measuring_command, repro_flags
from .start import Repro, canonical_for, names_of, with_repo_for


@measuring_command
def run(
    package: str,
    versions_range: str,
    repro: Repro | Sequence[Repro] = (),
    *,
    command: str | None = None,
    metrics: Sequence[str] = (),
    args: Sequence[str] = (),
    exhaustive: bool = False,
    commits: bool = False,
    options: Options | None = None,
    progress: Progress | None = None,
) -> Answer:
    """Find where ``package`` changes memory use over ``A..B``, ``A..``, ``..B`` or ``A,B,C``."""
    options, package, names = options or Options(), normalize(package), names_of(repro, command)
    with Experiment(with_repo_for(options, package), progress) as experiment:
        repros = names or _canonical_for(package, versions_range, experiment)
        loaded = load_repros(repros, package, options, args, metrics)
        backwards = not ranges.parse(versions_range).names[0]
        candidates = functools.cache(lambda paths: experiment.candidates(package, versions_range, paths))
        searched = [_range(experiment, workload, candidates(tuple(workload.paths_in(package)))) for workload in loaded]
        found = bisect_each(searched, exhaustive=exhaustive, commits=commits, backwards=backwards)
        for range_, evidence in zip(searched, found, strict=True):
            if range_.workload.per_commit:
                from ..investigate.per_commit import conclude

                conclude(range_, evidence)
            _refuse_if_hidden(range_.workload, package, evidence)
        result = experiment.result("run", loaded, **result_parts(*found))
        if ranges.parse(versions_range).moving and not backwards:  # A later day must search the same candidates.
            labels = result.scans[0].candidates
            versions_range = f"{labels[0]}..{labels[-1]}" if ranges.parse(versions_range).span else ",".join(labels)
        words = ["run", "--package", package, versions_range, *repro_flags(names), *flags("--metric", metrics)]
        return Answer(experiment, result, words + ["--all"] * exhaustive + ["--commits"] * commits, options, args)


def _range(experiment: Experiment, workload: Workload, candidates: list[Candidate]) -> RangeRuns:
    if candidates[0].commit:
        from ..investigate.per_commit import checkout_for, planned  # A range of releases needs none of this.

        workload = planned(experiment, workload, candidates, checkout_for(workload, candidates[-1]))
    return RangeRuns(experiment, workload, candidates)


def _refuse_if_hidden(workload: Workload, package: str, found: Evidence) -> None:
    """If the repro imports a copy that lies beside it, every version ran the same code, and that is no answer."""
    if workload.checkout or workload.upstream or found.scans[0].outcome != "unchanged":
        return
    module = package.replace("-", "_")
    beside = any(Path(workload.folder, name).is_file() for name in (f"{module}.py", f"{module}/__init__.py"))
    notes = [note for point in found.points for note in point.notes if note.kind == "shadowed"]
    if (beside and not workload.command) or any(note.message.startswith(f"{package} ") for note in notes):
        found.scans[0].outcome = "no-answer"
        found.scans[0].reason = f"a copy of {module} beside the repro hides the installed versions"


def _canonical_for(package: str, versions_range: str, experiment: Experiment) -> list[str]:
    names = canonical_for(package)
    if not names:
        experiment.candidates(package, versions_range)  # A mistyped package is the likelier fault, and this names it.
        raise InputError(f"No built-in repro is meant for {package}.", "Pass your own with --repro script.py.")
    return names
