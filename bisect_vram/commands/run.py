"""``run``, ``measure`` and ``blame`` as functions. The command line calls these.

Each returns a ``Result``, and writes it with its reports if ``options.out`` is set. Bad input raises ``InputError``.
"""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from msgspec.structs import replace

from .. import versions, workloads
from ..envs.lock import Lock
from ..investigate import bisect
from ..results.metrics import check_metric
from ..results.options import Options
from ..results.result import Result
from ..session.session import Lab
from ..support.errors import Exit, InputError
from ..support.progress import Progress
from ..versions.packages import normalize
from ..versions.ranges import parse as parse_range
from . import measure as measuring

Repro = str | os.PathLike[str]

_REPEATS_FOR_GROWTH = 3


def run(
    package: str,
    versions_range: str,
    repro: Repro | Sequence[Repro] = (),
    *,
    metrics: Sequence[str] = (),
    args: Sequence[str] = (),
    exhaustive: bool = False,
    commits: bool = False,
    options: Options | None = None,
    progress: Progress | None = None,
) -> Result:
    """Find where ``package`` changes memory use over ``A..B``, ``A..``, ``..B`` or ``A,B,C``."""
    options, package, names = options or Options(), normalize(package), _names(repro)
    command = ["run", "--package", package, versions_range, *_flags("--repro", names), *_flags("--metric", metrics)]
    command += ["--all"] * exhaustive + ["--commits"] * commits
    repos = options.repos | ({package: options.repo} if options.repo else {})
    lab = _lab(replace(options, repo=None, repos=repos), metrics, progress)
    loaded = [lab.load(name, args) for name in names or _canonical_for(package, versions_range, lab)]
    backwards = not parse_range(versions_range).names[0]
    result = lab.result("run")
    for workload in loaded:
        paths = workload.upstream.paths if workload.upstream and workload.upstream.package == package else []
        candidates = versions.candidates(
            package, versions_range, repo=repos.get(package), pre=options.pre, paths=paths, progress=lab.progress
        )
        judged = list(metrics) or workload.metrics
        found = bisect(lab, workload, candidates, judged, exhaustive=exhaustive, commits=commits, backwards=backwards)
        locks = [trial.lock for trial in found.trials.values() if isinstance(trial.lock, Lock)]
        parts = {
            name: getattr(result, name) + getattr(found, name) for name in ("points", "changes", "scans", "controls")
        }
        result = lab.result("run", **parts, as_of=max((lock.as_of for lock in locks if lock.as_of), default=None))
    return _finish(lab, result, command, options, args)


def measure(
    repro: Repro | Sequence[Repro],
    *,
    env: str | os.PathLike[str] | None = None,
    limits: Mapping[str, int] | None = None,
    metrics: Sequence[str] = (),
    args: Sequence[str] = (),
    options: Options | None = None,
    progress: Progress | None = None,
) -> Result:
    """Measure a repro once. Given several, such as two variants, compare the others with the first on ``metrics``."""
    options, names, limits = options or Options(), _names(repro), limits or {}
    if not names:
        raise InputError("There is nothing to measure.", "Name a script, or a repro from `bisect-vram repros`.")
    command = ["measure", *(word for name in names for word in (name.split() if name.startswith("-m ") else [name]))]
    command += _flags("--env", [os.fspath(env)] if env else []) + _flags("--metric", metrics)
    command += _flags("--max", [f"{metric}={limit}" for metric, limit in limits.items()])
    changing = [text for text in options.with_ if "@" not in text]
    if env and (changing or options.requirement_files or options.python or options.as_of):
        raise InputError("--env is measured as it is, so --with, -r, --python and --as-of do not go with it.")
    lab = _lab(options, [*metrics, *limits], progress)
    loaded = [lab.load(name, args) for name in names]
    if metrics:
        loaded = [replace(workload, metrics=list(metrics)) for workload in loaded]
    result = measuring.measure(lab, loaded, Path(env) if env else None, limits, metrics)
    return _finish(lab, result, command, options, args)


def blame(
    good: str | os.PathLike[str],
    bad: str | os.PathLike[str],
    repro: Repro,
    *,
    metrics: Sequence[str] = (),
    args: Sequence[str] = (),
    options: Options | None = None,
    progress: Progress | None = None,
) -> Result:
    """From two environments, find the fewest version changes that move memory use, and then the release."""
    from .blame import blame as find_culprits

    options = options or Options()
    command = [
        "blame",
        os.fspath(good),
        os.fspath(bad),
        *_flags("--repro", _names(repro)),
        *_flags("--metric", metrics),
    ]
    lab = _lab(options, metrics, progress)
    result = find_culprits(lab, Path(good), Path(bad), os.fspath(repro), list(metrics), list(args))
    return _finish(lab, result, command, options, args)


def exit_code(result: Result) -> int:
    """What the command line exits with for a result."""
    if result.matrix:
        return result.matrix.exit_code
    if result.kind == "measure":
        ran = all(point.status in ("ok", "oom") for point in result.points)
        too_big = any(point.status == "oom" for point in result.points)
        if any(not gate.passed and (too_big or gate.bytes is not None) for gate in result.gates):
            return Exit.GATE_FAILED
        return Exit.ANSWERED if ran and all(gate.passed for gate in result.gates) else Exit.NO_ANSWER
    outcomes = {result.blame.outcome} if result.blame else {scan.outcome for scan in result.scans}
    return Exit.ANSWERED if "changed" in outcomes or outcomes == {"unchanged"} else Exit.NO_ANSWER


def _names(repro: Repro | Sequence[Repro]) -> list[str]:
    return list(dict.fromkeys(os.fspath(name) for name in ([repro] if isinstance(repro, str | os.PathLike) else repro)))


def _flags(flag: str, values: Sequence[str]) -> list[str]:
    return [word for value in values for word in ([f"{flag}={value}"] if value.startswith("-") else [flag, value])]


def _lab(options: Options, metrics: Sequence[str], progress: Progress | None) -> Lab:
    for metric in metrics:
        check_metric(metric)
    if "growth" in metrics and options.repeat == 1:
        options = replace(options, repeat=_REPEATS_FOR_GROWTH)
    return Lab(options, progress)


def _canonical_for(package: str, versions_range: str, lab: Lab) -> list[str]:
    names = [workload.name for workload in workloads.catalog() if package in workload.packages]
    if not names:
        # A mistyped package is the likelier fault, and this names it.
        versions.candidates(package, versions_range, repo=lab.options.repos.get(package), pre=lab.options.pre)
        raise InputError(f"No canonical repro is meant for {package}.", "Pass your own with --repro script.py.")
    return names


def _finish(lab: Lab, result: Result, command: list[str], options: Options, args: Sequence[str]) -> Result:
    device = result.device
    if options.device == "auto":  # The same command must mean the same device on another machine.
        options = replace(options, device=f"virtual:{device.name}" if device.kind == "virtual" else "cuda")
    result.command = ["bisect-vram", *command, *options.flags(), *(["--", *args] if args else [])]
    return lab.save(result)
