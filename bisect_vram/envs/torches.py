"""Choosing a torch: one that the device runs, near the date, and on disk already if that fits."""

from __future__ import annotations

import fnmatch
import os
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from datetime import datetime, timedelta

from msgspec.structs import replace
from packaging.version import Version

from ..support import uv
from ..support.errors import BuildOutOfReach, NoBuild, TransientError
from ..versions import index
from ..versions.packages import OLDEST_TORCH, TORCH_COMPANIONS, is_part_of_torch, moves_with_torch
from .lock import TORCHES_VARIABLE
from .request import instant
from .solver import ANY_DATE, Problem, solve, solve_holding

#: How far from the date of an environment a torch may be and still count as fitting.
_FURTHEST = timedelta(days=456)
_COMPANIONS_FOLLOW_WITHIN = timedelta(days=14)
_COMPANIONS_LEAD_BY = timedelta(days=3)  # at most: they may be uploaded just ahead of their torch
#: A build on the default index is worth this many minor releases, since it needs no second index.
_FOR_THE_DEFAULT_INDEX = 1.5
#: The first bitsandbytes whose wheel has a library for each CUDA version. It loads that of torch's, or no kernels.
_BITSANDBYTES_FOR = {124: "0.43.2", 126: "0.45.0", 128: "0.45.3", 129: "0.46.1", 130: "0.48.0", 132: "0.50.0"}
#: The first release that works with numpy 2. The earlier ones were built for numpy 1, and do not declare it.
_FOR_NUMPY_2 = {"torch": "2.3", "opencv-python": "4.10.0.84", "opencv-python-headless": "4.10.0.84"}

FOR_THE_CARD = "for-the-card"  # the kind of note on a torch that the card, not the date, chose
#: A device's ``torch_backend``.
BackendOf = Callable[[str], str | None]


def on_disk(python: str, backend_of: BackendOf) -> set[str]:
    """The releases that are in uv's cache, in the build that the device needs."""
    if named := os.environ.get(TORCHES_VARIABLE):  # A repeated command must choose as the first machine did.
        return set(named.split(","))
    present = set()
    for wheel in fnmatch.filter(uv.unpacked("torch")["torch"], f"*-cp{python.replace('.', '')}-*"):
        version, _, build = wheel.partition("-")[0].partition("+")
        with suppress(NoBuild):
            if build != "cpu" and backend_of(version) in (None, build):
                present.add(version)
    return present


def others_that_run(dated: str, backend_of: BackendOf) -> list[str]:
    """The last patch of each series of torch that the device runs, the nearest to ``dated`` first."""
    published = sorted(Version(release.label) for release in index.releases("torch") if not release.yanked)
    series = {version.release[:2]: version for version in published if not version.is_prerelease}
    wanted, distances = Version(dated), {}
    for version in reversed(series.values()):
        with suppress(NoBuild):
            if version >= Version(OLDEST_TORCH) and version != wanted:
                minors = abs(version.minor - wanted.minor) + _FOR_THE_DEFAULT_INDEX * bool(backend_of(str(version)))
                distances[str(version)] = (version.major != wanted.major, minors)
    return sorted(distances, key=distances.__getitem__)


def without_later_companions(problem: Problem, packages: dict[str, str], kept: Collection[str]) -> dict[str, str]:
    """Recent torchaudio and xformers accept an older torch, but have kernels for the CUDA of a newer one.

    So each is taken from before the next series of torch came out. PyTorch's own index has them for each CUDA.
    """
    names = packages.keys() & {"torchaudio", "xformers"} - set(kept)
    if not names or problem.torch_backend or problem.as_of is None:
        return packages
    series = Version(packages["torch"]).release[:2]
    dates = [each.date for each in index.releases("torch") if each.date and Version(each.label).release[:2] > series]
    if dates and instant(min(dates)) < problem.as_of:
        until = dict.fromkeys(names, instant(min(dates) - _COMPANIONS_LEAD_BY))
        with suppress(uv.Conflict):
            return solve_holding(replace(problem, later=problem.later | until), packages, free=names)
    return packages


def bitsandbytes_needed(packages: Mapping[str, str]) -> str | None:
    """The release to move to, if the bitsandbytes among these has no kernels for their torch's CUDA."""
    runtime = next((packages[name] for name in packages if re.fullmatch(r"nvidia-cuda-runtime(-cu\d+)?", name)), "")
    match = re.search(r"\+cu(\d+)(\d)", packages.get("torch", "")) or re.match(r"(\d+)\.(\d)", runtime)
    present = index.parse_version(packages.get("bitsandbytes", ""))
    first = _BITSANDBYTES_FOR.get(int(match[1] + match[2])) if match else None
    return first if first and present and present < Version(first) else None


def admit(problem: Problem, requirement: str, date: datetime) -> Problem:
    """Let a requirement that is newer than the problem's date in, with its dependencies as they were then."""
    until = instant(date)
    if problem.as_of is None or until <= problem.as_of:
        return problem
    needed = solve(replace(problem, requirements=[requirement], as_of=until, later={}))
    problem = _with_later(problem, needed, until)
    return admit_companions(problem, date) if "torch" in needed else problem


def admit_companions(problem: Problem, date: datetime) -> Problem:
    """Let in the torchvision and the like that were built for a torch of that date. They come out after it."""
    until = instant(date + _COMPANIONS_FOLLOW_WITHIN)
    return _with_later(problem, TORCH_COMPANIONS, until) if problem.as_of and until > problem.as_of else problem


def _with_later(problem: Problem, names: Iterable[str], until: str) -> Problem:
    return replace(problem, later=problem.later | {name: max(until, problem.later.get(name, "")) for name in names})


def near_on_disk(python: str, chosen: str, date: datetime, backend_of: BackendOf) -> list[str]:
    """The torches that could spare the download of ``chosen``, the best first."""
    present = on_disk(python, backend_of)
    if chosen in present:
        return []
    # An older torch is one that the libraries were tested with; a newer one is not.
    near = sorted(
        (release.date > date, abs(release.date - date), release.label)
        for release in index.releases("torch")
        if release.label in present and release.date and Version(release.label) >= Version(OLDEST_TORCH)
    )
    return [version for _, distance, version in near if distance <= _FURTHEST]


def _needs_numpy_1(problem: Problem, packages: Mapping[str, str]) -> bool:
    """A numpy that the user pinned is left alone for OpenCV, which the script may never import."""
    pinned = any(line.startswith("numpy==") for line in problem.requirements)
    installed = {name: index.parse_version(packages.get(name, "")) for name in (["torch"] if pinned else _FOR_NUMPY_2)}
    return any(version and version < Version(_FOR_NUMPY_2[name]) for name, version in installed.items())


def suit_device(problem: Problem, packages: dict[str, str], backend_of: BackendOf) -> tuple[Problem, dict[str, str]]:
    """Swap in a CUDA build that the device can run, and the numpy that the wheels were built for."""
    version = Version(packages["torch"]).public
    backend = backend_of(version)
    old_abi = _needs_numpy_1(problem, packages) and not packages.get("numpy", "1.").startswith("1.")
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
        try:
            alone = solve(replace(problem, requirements=[f"torch=={version}"], as_of=None))
        except TransientError as error:
            need = f"this card and driver need the {backend} build of torch {version}"
            hint = f"{error} --device virtual needs only the default index."
            raise BuildOutOfReach(f"{need}, and PyTorch's own index, which has it, did not answer", hint) from None
        undated = [*family, *filter(is_part_of_torch, alone)]
        problem = replace(problem, later=problem.later | dict.fromkeys(undated, ANY_DATE))
    return problem, solve_holding(problem, packages, free=family)
