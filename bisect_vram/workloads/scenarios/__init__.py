"""The survey: many short scripts over the libraries' common uses, each of which is the repro ``survey:NAME``."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from msgspec.structs import replace

from ...results.findings import SCENARIO
from ...support import cache
from ...support.errors import InputError
from ...support.text import suggest
from ..workload import Workload
from .tables import PROJECTS, Scenario, scenarios

NAME = SCENARIO.rstrip(":")
#: The project whose scenarios stand for a package that has none of its own.
_STANDING_IN = {"torch": "transformers", "accelerate": "transformers", "bitsandbytes": "transformers"}


def is_named_by(reference: str) -> bool:
    return reference == NAME or reference.startswith(SCENARIO)


def is_many(reference: str) -> bool:
    """``survey``, or a pattern such as ``survey:generate-*``."""
    return reference == NAME or (reference.startswith(SCENARIO) and not set(reference).isdisjoint("*?["))


def selects(reference: str, repro: str) -> bool:
    return is_many(reference) and fnmatchcase(repro, f"{SCENARIO}*" if reference == NAME else reference)


def matching(reference: str, packages: Collection[str] = ()) -> list[Scenario]:
    """The scenarios that a name or a pattern selects. With ``packages``, a pattern takes only those that test one."""
    pattern, known = "*" if reference == NAME else reference.removeprefix(SCENARIO), scenarios()
    if pattern in known:
        return [known[pattern]]
    found = [scenario for name, scenario in known.items() if fnmatchcase(name, pattern)]
    if not found:
        close = suggest(pattern, known, "scenarios")
        hint = close if len(close) < 200 else "`bisect-vram repros survey` lists them."
        raise InputError(f"The survey has no scenario {pattern[:80]!r}", hint)
    projects = set(packages) & set(PROJECTS) or {_STANDING_IN.get(package, "") for package in packages}
    if packages and not (found := [scenario for scenario in found if scenario.project in projects]):
        hint = f"The survey covers {', '.join(PROJECTS)}. A scenario named in full runs with any package."
        raise InputError(f"{reference} has no scenario for {' or '.join(packages)}.", hint)
    return found


def expand(references: Sequence[str], packages: Collection[str] = ()) -> list[str]:
    """The repros' names, with ``survey`` and its patterns replaced by the scenarios that they select."""
    names: list[str] = []
    for reference in references:
        many = is_many(reference)
        names += [SCENARIO + scenario.name for scenario in matching(reference, packages)] if many else [reference]
    return list(dict.fromkeys(names))


def load(reference: str, args: Sequence[str] = ()) -> Workload:
    """The scenario's script is written into the cache, and runs from there as any script does."""
    if is_many(reference):
        hint = "Name one, as in survey:generate-llama. `bisect-vram repros survey` lists them."
        raise InputError(f"{reference} is many repros, and this command takes one.", hint)
    [scenario] = matching(reference)
    if args:
        raise InputError(
            f"{reference} takes no arguments.", "`bisect-vram repros NAME --write DIR` gives a copy to edit."
        )
    if scenario.repro:
        return replace(scenario.repro, name=SCENARIO + scenario.name, project=scenario.project)
    folder = cache.area("sources") / f"survey-{cache.digest(scenario.name, scenario.script)}"
    script = folder / scenario.file_name
    if not script.is_file() or script.read_bytes() != scenario.script.encode():
        folder.mkdir(exist_ok=True)
        cache.write_atomically(script, scenario.script.encode())
    cache.touch(folder)
    return Workload(
        name=SCENARIO + scenario.name,
        description=scenario.description,
        folder=str(folder),
        script=str(script),
        requirements=scenario.requirements,
        metrics=scenario.metrics,
        project=scenario.project,
        shared_imports=scenario.shared_imports,
    )


def write(loaded: Sequence[Workload], folder: Path) -> list[Path]:
    """Copy the scenarios' scripts into a folder of the user's, where no file with other content is replaced."""
    scripts = [Path(workload.script or "") for workload in loaded if not workload.upstream]
    if not scripts:
        raise InputError(
            f"{loaded[0].name} has no script to write: it runs {loaded[0].project}' own {loaded[0].script}."
        )
    copies = {folder / script.name: script.read_bytes() for script in scripts}
    try:
        for path, content in copies.items():
            if path.exists() and path.read_bytes() != content:
                raise InputError(f"{path} exists, and would be replaced.", "Move it, or choose another folder.")
        folder.mkdir(parents=True, exist_ok=True)
        for path, content in copies.items():
            path.write_bytes(content)
    except OSError as error:
        raise InputError(f"cannot write to {folder}: {error.strerror}") from None
    return list(copies)
