"""``fit --vary``: the largest value of a setting that fits the card, in one environment or over a range."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

from msgspec.structs import replace

from ...experiment.experiment import Experiment
from ...experiment.repros import load_repro
from ...investigate.fitting import Fitting
from ...results.fit import Vary
from ...results.options import Options
from ...support import cache as disk
from ...support.errors import InputError
from ...support.progress import Progress
from ...support.text import some
from ...versions import ranges
from ...workloads import configs
from ...workloads.configs import Config, Keys
from ...workloads.workload import COMMAND, Workload
from ..finish import Answer, flags, repro_flags
from ..start import own_environment, package_of_repo, with_repo_for

_MOST_VERSIONS = 64
_VARY = re.compile(r"([A-Za-z_][\w.-]*)\s*=\s*(\d{1,12})\s*\.\.\s*(\d{1,12})", re.ASCII)


def largest_value(
    name: str,
    vary: str,
    package: str | None,
    versions_range: str | None,
    env: str | os.PathLike[str] | None,
    args: Sequence[str],
    options: Options,
    progress: Progress | None,
) -> Answer:
    varied = _parse(vary, package)
    if bool(package) != bool(versions_range):
        raise InputError("A package and its range go together.", "Write it like --package peft 0.12.0..0.13.2.")
    if package and env:
        raise InputError("--env is measured as it is, so --package does not go with it.")
    template = load_repro(name, options, args)
    with_value = _in_words(varied.name, name, args, options) or _in_config(varied.name, name, args, options, template)
    load = cache(lambda value: replace(with_value(value), name=template.name))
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


def _in_words(setting: str, name: str, args: Sequence[str], options: Options) -> Callable[[int], Workload] | None:
    place = re.compile(rf"(?<!\$)\{{{re.escape(setting)}\}}")  # ``${NAME}`` is the shell's.

    def load(value: int) -> Workload:
        line = place.sub(str(value), name) if name.startswith(COMMAND) else name
        return load_repro(line, options, [place.sub(str(value), word) for word in args])

    return load if any(map(place.search, [*args, name] if name.startswith(COMMAND) else args)) else None


def _in_config(
    setting: str, name: str, args: Sequence[str], options: Options, template: Workload
) -> Callable[[int], Workload]:
    files = [Config(path) for path in configs.named_by(template)]
    if template.sd_scripts:  # Its config may name another, with the batch size of each set of pictures.
        named = [config.value_at(keys) for config in files for keys in config.places_of("dataset_config")]
        paths = [template.sd_scripts["values"].get("dataset_config") or path for path in named]
        files += [Config(path) for each in paths if (path := Path(str(each)).absolute()).is_file()]
    config, keys = _only_place(setting, list({each.path: each for each in files}.values()))

    def load(value: int) -> Workload:
        text = config.edited(config.text, keys, value)
        if not template.sd_scripts:
            return replace(template, edits={str(config.path): text})
        # How many pictures stand in for missing ones depends on the value, so the repro is loaded with it.
        if "datasets" not in config.tables.get((), {}):
            return load_repro(name, options, [*args, f"--{keys[-1]}", str(value)])
        copy = disk.area("sources") / f"config-{disk.digest(text)}{config.path.suffix}"
        disk.write_atomically(copy, text.encode())
        return load_repro(name, options, [*args, "--dataset_config", str(copy)])

    return load


def _only_place(setting: str, files: Sequence[Config]) -> tuple[Config, Keys]:
    places = [(config, keys) for config in files for keys in config.places_of(setting)]
    if not places:
        lacking = f", and {some(config.path.name for config in files)} has no such key" if files else ""
        hint = f"Put it where the value goes, as in: -- --batch-size {{{setting}}}"
        raise InputError(f"{{{setting}}} is not in the arguments after `--`, or in --command{lacking}.", hint)
    if len(places) > 1:
        names = some(f"{'.'.join(map(str, keys))} in {config.path.name}" for config, keys in places)
        raise InputError(f"--vary {setting} could mean {names}.", "Give the key's whole name.")
    return places[0]


def _parse(text: str, package: str | None) -> Vary:
    match = _VARY.fullmatch(text.strip())
    if not match:
        message = f"--vary {text!r} is not a name and a range of whole numbers."
        raise InputError(message, "Write it like --vary batch=1..512; a number may have up to 12 digits.")
    name, low, high = match[1], int(match[2]), int(match[3])
    if low > high:
        raise InputError(f"--vary {text!r} runs backwards.", f"Write --vary {name}={high}..{low}.")
    return Vary(name=name, low=low, high=high, package=package)
