"""``fit``: the largest value of an argument that fits the card, in one environment or on each version of a range."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from functools import cache

from msgspec.structs import replace

from ..experiment.experiment import Experiment
from ..experiment.repros import load_repro
from ..investigate.fitting import Fitting
from ..results.fit import Vary
from ..results.options import Options
from ..support.errors import InputError
from ..support.progress import Progress
from ..versions import ranges
from ..versions.packages import normalize
from ..workloads.workload import COMMAND, Workload
from .finish import Answer, flags, measuring_command, repro_flags
from .start import Repro, only_name, own_environment, package_of_repo, with_repo_for

_MOST_VERSIONS = 64
_VARY = re.compile(r"([A-Za-z_][\w-]*)\s*=\s*(\d{1,12})\s*\.\.\s*(\d{1,12})", re.ASCII)


@measuring_command
def fit(
    repro: Repro | None = None,
    *,
    vary: str,
    command: str | None = None,
    package: str | None = None,
    versions_range: str | None = None,
    env: str | os.PathLike[str] | None = None,
    args: Sequence[str] = (),
    options: Options | None = None,
    progress: Progress | None = None,
) -> Answer:
    """``vary`` is ``NAME=A..B``. Each value takes the place of ``{NAME}`` in ``args`` and in ``command``."""
    options, name, package = options or Options(), only_name(repro, command), package and normalize(package)
    varied = _parse(vary, package)
    if bool(package) != bool(versions_range):
        raise InputError("A package and its range go together.", "Write it like --package peft 0.12.0..0.13.2.")
    if package and env:
        raise InputError("--env is measured as it is, so --package does not go with it.")
    place = re.compile(rf"(?<!\$)\{{{varied.name}\}}")  # ``${NAME}`` is the shell's.
    if not any(map(place.search, [*args, name] if name.startswith(COMMAND) else args)):
        hint = f"Put it where the value goes, as in: -- --batch-size {{{varied.name}}}"
        raise InputError(f"{{{varied.name}}} is not in the arguments after `--`, or in --command.", hint)
    template = load_repro(name, options, args)

    @cache
    def load(value: int) -> Workload:
        line = place.sub(str(value), name) if name.startswith(COMMAND) else name
        return replace(load_repro(line, options, [place.sub(str(value), word) for word in args]), name=template.name)

    with Experiment(with_repo_for(options, package or package_of_repo(options, [template])), progress) as experiment:
        fitting = Fitting(experiment, varied, load)
        words = ["fit", *repro_flags([name]), "--vary", f"{varied.name}={varied.low}..{varied.high}"]
        if package and versions_range:
            candidates = experiment.candidates(package, versions_range, template.paths_in(package))
            if len(candidates) > _MOST_VERSIONS:
                message = f"fit searches every version, {versions_range} has {len(candidates):,}, and the limit is"
                raise InputError(f"{message} {_MOST_VERSIONS}.", "Narrow the range, or list some as A,B,C.")
            fitting.search_versions(candidates)
            if ranges.parse(versions_range).moving:  # A later day must search the same candidates.
                versions_range = ",".join(candidate.label for candidate in candidates)
            words += ["--package", package, versions_range]
        else:
            fitting.search_environment(own_environment(experiment, env, [template]))
            words += flags("--env", [os.fspath(env)] if env else [])
        found = {"points": fitting.points(), "fits": fitting.fits(), "as_of": fitting.as_of()}
        return Answer(experiment, experiment.result("fit", [template], vary=varied, **found), words, options, args)


def _parse(text: str, package: str | None) -> Vary:
    match = _VARY.fullmatch(text.strip())
    if not match:
        message = f"--vary {text!r} is not a name and a range of whole numbers."
        raise InputError(message, "Write it like --vary batch=1..512; a number may have up to 12 digits.")
    name, low, high = match[1], int(match[2]), int(match[3])
    if low > high:
        raise InputError(f"--vary {text!r} runs backwards.", f"Write --vary {name}={high}..{low}.")
    return Vary(name=name, low=low, high=high, package=package)
