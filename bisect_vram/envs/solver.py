"""One question to uv's resolver, and the same question with other packages held still."""

from __future__ import annotations

import sys
import tempfile
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace
from packaging.requirements import Requirement

from ..support import cache, freshness, index_settings, uv
from ..support.errors import Error
from ..versions.contents import offer_key
from ..versions.packages import DATING, is_part_of_torch
from .compiling import compile_whole
from .request import exact_version, name_of

ANY_DATE = "false"  # what --exclude-newer-package takes for no limit
_NOT_CACHED = "because the network was disabled"  # in uv's hint to a conflict that may be none


class Problem(Struct, kw_only=True, frozen=True):
    requirements: list[str]
    python: str
    as_of: str | None
    later: dict[str, str] = {}  # packages with a date of their own
    constraints: list[str] = []
    provided: list[str] = []  # packages that come from commits, and must not come from the index
    torch_backend: str | None = None
    lowest: list[str] = []  # with any, each requirement gets its oldest release; for these, the oldest with a wheel


def pin(name: str, version: str) -> str:
    return f"{name} @ {version}" if "://" in version else f"{name}=={version}"


def solve(
    problem: Problem, fixed: Mapping[str, str] | None = None, preferred: Mapping[str, str] | None = None
) -> dict[str, str]:
    """Names and versions. ``fixed`` versions hold if the package is needed; ``preferred`` ones give way."""
    if not problem.requirements:
        return {}
    fixed = fixed or {}
    exact = [name_of(line) for line in map(Requirement, problem.requirements) if exact_version(line)]
    later = problem.later | dict.fromkeys([*exact, *fixed], ANY_DATE)
    files = {
        "requirements.txt": problem.requirements,
        "constraints.txt": [*problem.constraints, *(pin(*item) for item in fixed.items())],
        "overrides.txt": [f"{name}; python_version < '0'" for name in problem.provided],
    }
    preferences = "".join(f"{pin(*item)}\n" for item in (preferred or {}).items())
    with tempfile.TemporaryDirectory(dir=cache.area("scratch"), prefix="resolve-") as temporary:
        folder = Path(temporary)
        for name, lines in files.items():
            (folder / name).write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
        (folder / "output.txt").write_text(preferences, encoding="utf-8")
        # uv splits --constraints and --overrides at spaces, so they are relative to its folder.
        words = [f"--directory={folder}", "--constraints=constraints.txt", "--overrides=overrides.txt"]
        words += ["--output-file=output.txt", f"--python={sys.executable}", f"--python-version={problem.python}"]
        if problem.as_of:
            words.append(f"--exclude-newer={problem.as_of}")
            words += [f"--exclude-newer-package={name}={date}" for name, date in later.items()]
        if problem.lowest:
            words += ["--resolution=lowest-direct", *(f"--only-binary={name}" for name in problem.lowest)]
        if problem.torch_backend:
            words.append(f"--torch-backend={problem.torch_backend}")
        words += ["--no-header", "--no-annotate", *index_settings.settings().uv_args(), "requirements.txt"]

        def choices(packages: dict[str, str]) -> str:
            others = {name: version for name, version in packages.items() if name not in exact}
            return cache.digest(others, problem.as_of, offer_key())

        # Resolving offline is far quicker, but uv's cached pages may be stale. So the result counts only if it chose
        # no version, or repeats one made online. After a stale conflict, ``solve_holding`` goes on to ask the index.
        refresh = _may_have_changed(problem)
        answered: set[str] = freshness.once("digests of the resolutions made online", set)
        if not refresh and (fixed or (preferred and answered)):
            try:
                packages = _read(uv.run("pip", "compile", "--offline", *words))
                if packages.keys() <= {*exact, *fixed} or choices(packages) in answered:
                    return packages
            except Error as error:
                if fixed and isinstance(error, uv.Conflict) and _NOT_CACHED not in str(error):
                    raise
            (folder / "output.txt").write_text(preferences, encoding="utf-8")
        packages = _read(compile_whole(*(uv.refreshing() if refresh else []), *words))
        answered.add(choices(packages))
        return packages


def _may_have_changed(problem: Problem) -> bool:
    """Whether what uv has cached must be checked: under ``--fresh``, or where a server may have replaced a file."""
    places = [*index_settings.settings().find_links, *(Requirement(line).url or "" for line in problem.requirements)]
    return not freshness.trusts() or any(place.startswith("http") and "#sha256=" not in place for place in places)


def _read(output: str) -> dict[str, str]:
    found = [Requirement(line) for line in output.splitlines() if line and not line.startswith(("#", "-", " "))]
    return {name_of(line): line.url or exact_version(line) or "" for line in found}


def solve_holding(problem: Problem, held: Mapping[str, str], free: Collection[str] = ()) -> dict[str, str]:
    """Keep the ``held`` versions, apart from the ``free`` ones. If they conflict, move only those that must."""
    fixed = {name: version for name, version in held.items() if name not in free}
    try:
        return solve(problem, fixed)
    except uv.Conflict:
        if not fixed:
            raise
    best = solve(problem, preferred=fixed)
    moving = {name for name in fixed if best.get(name) != fixed[name]}
    # The packages that are costliest to move, and likeliest to change memory, get the first chance to stay.
    for name in sorted(moving, key=lambda name: (name != "torch", name not in DATING, name)):
        if is_part_of_torch(name):
            continue
        # One that is not needed now is fixed as well, since keeping a later one may bring it back.
        if best.get(name, fixed[name]) != fixed[name]:
            try:
                best = solve(problem, {other: fixed[other] for other in fixed.keys() - moving | {name}}, fixed)
            except uv.Conflict:
                continue
        moving.remove(name)
    return best


def solve_keeping(
    problem: Problem, held: Mapping[str, str], free: Collection[str], spare: Collection[str]
) -> tuple[Problem, dict[str, str]]:
    """``solve_holding``, with the ``spare`` packages installed even if nothing needs them.

    The absence of one would be a difference between two environments. But none may cost the solution, or move a
    package that is needed: such a spare moves itself, or is left out. The problem returned asks for those that stay.
    """

    def asking(base: Problem, names: Collection[str]) -> Problem:
        return replace(base, requirements=[*base.requirements, *sorted(names)])

    def beside(packages: dict[str, str], names: Collection[str], exactly: Mapping[str, str]) -> dict[str, str] | None:
        versions = {**exactly, **packages}
        constraints = [*problem.constraints, *(pin(*item) for item in versions.items())]
        narrowed = replace(problem, constraints=constraints, later=problem.later | dict.fromkeys(versions, ANY_DATE))
        with suppress(uv.Conflict):
            return packages | solve(asking(narrowed, names), preferred=held)
        return None

    fixed = {name: version for name, version in held.items() if name not in free}
    if spare:
        with suppress(uv.Conflict):
            return asking(problem, spare), solve(asking(problem, spare), fixed)
    packages = solve_holding(problem, held, free)
    unneeded = sorted(set(spare) - packages.keys())
    if len(unneeded) > 1 and (everything := beside(packages, unneeded, fixed)):
        packages = everything
    for exactly in (fixed, {}):
        for name in unneeded:
            if name not in packages:
                packages = beside(packages, [name], exactly) or packages
    return asking(problem, packages.keys() & set(spare)), packages
