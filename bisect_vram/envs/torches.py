"""Choosing a torch: one that is on disk already if it fits, in a build that suits the device."""

from __future__ import annotations

from collections.abc import Callable
from datetime import datetime, timedelta

from msgspec.structs import replace
from packaging.version import Version

from ..support import uv
from ..versions import index
from ..versions.packages import OLDEST_TORCH, TORCH_COMPANIONS, is_part_of_torch, moves_with_torch
from .request import instant
from .solver import ANY_DATE, Problem, solve, solve_holding

#: How far from the date of an environment a torch may be and still count as fitting.
_FURTHEST = timedelta(days=456)
_COMPANIONS_FOLLOW_WITHIN = timedelta(days=14)


def on_disk(python: str) -> set[str]:
    wheels = uv.unpacked("torch", f"*-cp{python.replace('.', '')}-*")
    return {wheel.partition("-")[0].partition("+")[0] for wheel in wheels if "+cpu" not in wheel}


def admit(problem: Problem, requirement: str, date: datetime) -> Problem:
    """Let a requirement that is newer than the problem's date in, with its dependencies as they were then."""
    until = instant(date)
    if problem.as_of is None or until <= problem.as_of:
        return problem
    needed = solve(replace(problem, requirements=[requirement], as_of=until, later={}))
    later = dict.fromkeys(needed, until)
    if "torch" in needed:
        later |= dict.fromkeys(TORCH_COMPANIONS, instant(date + _COMPANIONS_FOLLOW_WITHIN))
    later = {name: max(limit, problem.later.get(name, "")) for name, limit in later.items()}
    return replace(problem, later=problem.later | later)


def near_on_disk(python: str, chosen: str, date: datetime) -> list[str]:
    """The torches that could spare the download of ``chosen``, the best first."""
    present = on_disk(python)
    if chosen in present:
        return []
    # An older torch is one that the libraries were tested with; a newer one is not.
    near = sorted(
        (release.date > date, abs(release.date - date), release.label)
        for release in index.releases("torch")
        if release.label in present and release.date and Version(release.label) >= Version(OLDEST_TORCH)
    )
    return [version for _, distance, version in near if distance <= _FURTHEST]


def suit_device(
    problem: Problem, packages: dict[str, str], backend_of: Callable[[str], str | None]
) -> tuple[Problem, dict[str, str]]:
    """Swap in a CUDA build that the device can run, and the numpy that this torch was built for."""
    version = Version(packages["torch"]).public
    backend = backend_of(version)
    old_abi = Version(version) < Version("2.3") and not packages.get("numpy", "1.").startswith("1.")
    if backend == problem.torch_backend and not old_abi:
        return problem, packages
    family = [name for name in packages if moves_with_torch(name)]
    problem = replace(
        problem,
        requirements=[*problem.requirements, f"torch=={version}"],
        constraints=[*problem.constraints, *(["numpy<2"] if old_abi else [])],
        torch_backend=backend,
    )
    if backend:  # PyTorch's own index has unreliable upload times.
        alone = solve(replace(problem, requirements=[f"torch=={version}"], as_of=None))
        undated = [*family, *filter(is_part_of_torch, alone)]
        problem = replace(problem, later=problem.later | dict.fromkeys(undated, ANY_DATE))
    return problem, solve_holding(problem, packages, free=family)
