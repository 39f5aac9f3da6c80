"""From a request to its lock: the Python, the torch, and the packages around them."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Protocol

from msgspec import Struct
from msgspec.structs import replace
from packaging.requirements import Requirement

from ..results.result import DeviceInfo, Note, moves_between
from ..support import uv
from ..support.errors import BuildOutOfReach, Unresolvable, Unsuited
from ..versions.packages import DATING, OLDEST_TORCH, TORCH_COMPANIONS, is_part_of_torch, moves_with_torch
from . import pythons, torches
from .dates import first_release
from .lock import Lock
from .request import exact_version, instant, layered, name_of, parse_date
from .solver import ANY_DATE, Problem, solve, solve_holding, solve_keeping

_MOST_DATED = 25  # requirements whose release dates are looked up
_ABOUT_PYTHON = re.compile(r"Python[ ><=]|ABI tag|implementation tag")
#: Old releases import these without declaring them. setuptools 81 dropped pkg_resources.
_UNDECLARED = {"numpy": "numpy", "setuptools": "setuptools<81"}
_UNDECLARED_UNTIL = "2025"


class TorchTarget(Protocol):
    """What resolving needs to know of a device."""

    @property
    def info(self) -> DeviceInfo: ...

    def torch_backend(self, torch_version: str) -> str | None: ...


class Request(Struct, kw_only=True, frozen=True):
    requirements: list[str]
    stated: list[str]  # those that a person wrote, which may be newer than the date
    provided: list[str]
    requires_python: list[str]
    as_of: str | None
    python: tuple[str, str | None] | None
    wanted_python: str | None
    preferred: dict[str, str]
    hold: Lock | None
    reuse_torch: bool
    constraints: list[str] = []
    lowest: list[str] = []  # ranges of which the oldest release is wanted


def lock_for(request: Request, device: TorchTarget) -> Lock:
    date = parse_date(request.as_of) if request.as_of else None
    fitting = pythons.fitting(date, request.requires_python, request.wanted_python)
    if request.python and request.python[0] not in fitting:
        needs = " and ".join(request.requires_python) or "an older version"
        raise Unresolvable(f"it needs Python {needs}, and --python is {request.python[0]}")
    failures: list[Unresolvable] = []
    for python, interpreter in [request.python] if request.python else [(version, None) for version in fitting]:
        try:
            lock = _choose_torch(_at_lower_bounds(request, python), device, python, date)
            if interpreter is None:
                pythons.find(python)
            return replace(lock, interpreter=interpreter)
        except pythons.NoInterpreter as error:
            failures.insert(0, error)
        except uv.Conflict as error:
            failures.append(error)
            if not _ABOUT_PYTHON.search(str(error)):
                break
    raise failures[0] if failures else Unresolvable(f"no Python suits {' and '.join(request.requires_python)}")


def _at_lower_bounds(request: Request, python: str) -> Request:
    """Each of ``lowest`` is held at its oldest release that has a wheel, and that the pinned packages accept."""
    if not request.lowest:
        return request
    needed = _solve_on(request, lambda _: None, python).packages
    ranges = [line for line in request.lowest if name_of(Requirement(line)) in needed]
    names = [name_of(Requirement(line)) for line in ranges]
    if not names:
        return request
    pins = [line for line in request.requirements if pinned_names([line])]
    lines = [*ranges, *pins, *([f"torch>={OLDEST_TORCH}"] if "torch" in names else [])]
    problem = Problem(requirements=lines, python=python, as_of=None, provided=request.provided, lowest=names)
    try:
        found = solve(problem)
    except uv.Conflict:  # Some packages, such as deepspeed, publish no wheels.
        found = solve(replace(problem, lowest=[":none:"]))
    bounds = [f"{name}=={found[name].partition('+')[0]}" for name in names if name in found]
    return replace(request, constraints=[*request.constraints, *bounds], stated=[*request.stated, *bounds])


def _choose_torch(request: Request, device: TorchTarget, python: str, date: datetime | None) -> Lock:
    """The torch that we choose is then resolved as a pin, so a command that pins it gets the very same lock."""
    backend_of = device.torch_backend
    if request.hold or "torch" in pinned_names(request.requirements):
        return _solve_on(request, backend_of, python)
    lock = _solve_on(request, lambda _: None, python)  # by the date alone
    torch = lock.packages.get("torch", "")
    if not torch or "://" in torch:
        return lock

    def around(version: str) -> Lock:
        line = [f"torch=={version}"]
        pinned = replace(request, requirements=[*request.requirements, *line], stated=layered(request.stated, line))
        found = _solve_on(pinned, backend_of, python)
        moved = _notes_on_moves(request.preferred, {"torch": version}, request.preferred.keys() - {"torch"})
        return replace(found, notes=[*found.notes, *moved])

    dated, may_reuse = torch.partition("+")[0], request.reuse_torch and "torch" not in request.preferred
    main = [name for name in DATING & lock.packages.keys() if not moves_with_torch(name)]
    try:
        backend_of(dated)
        for version in torches.near_on_disk(python, dated, date, backend_of) if may_reuse and date else ():
            with suppress(uv.Conflict):
                found = around(version)
                if all(found.packages.get(name) == lock.packages[name] for name in main):
                    return replace(found, torch_reused=True)
        return around(dated)
    except Unsuited as why:
        return _for_the_card(lock, why, around, backend_of)


def _for_the_card(dated: Lock, why: Unsuited, around: Callable[[str], Lock], backend_of: torches.BackendOf) -> Lock:
    """The lock around the nearest torch that the card runs, where it cannot run the one in ``dated``."""
    reasons = [why]
    for version in torches.others_that_run(dated.packages["torch"].partition("+")[0], backend_of):
        if backend_of(version) and isinstance(reasons[-1], BuildOutOfReach):
            continue
        try:
            found = around(version)
        except BuildOutOfReach as error:
            reasons.append(error)
        except uv.Conflict:
            pass
        else:
            if not torches.bitsandbytes_needed(found.packages):  # A pinned one cannot follow.
                return replace(found, notes=[_note_on_the_card(dated, found, reasons), *found.notes])
    message = f"{'; '.join(map(str, reasons))}; no other torch both runs on it and fits the requirements"
    raise type(reasons[-1])(message, reasons[-1].hint)


def _note_on_the_card(dated: Lock, found: Lock, reasons: list[Unsuited]) -> Note:
    moves = moves_between(dated.packages, found.packages)
    moves = {name: move for name, move in moves.items() if all(move) and name != "torch"}
    named = [name for name in moves if name in (*DATING, *TORCH_COMPANIONS, "triton")]
    followers = [f"{name} {moves[name][0]} to {moves[name][1]}" for name in named]
    followers += ["the libraries that torch needs"] * (len(moves) > len(named))
    told = f"torch is {found.packages['torch']}, not {dated.packages['torch']}: {'; '.join(map(str, reasons))}."
    return Note(torches.FOR_THE_CARD, told + (f" Moved with it: {', '.join(followers)}." if followers else ""))


def _solve_on(request: Request, backend_of: torches.BackendOf, python: str) -> Lock:
    hold, requirements, stated = request.hold, list(request.requirements), list(request.stated)
    pinned, names = pinned_names(requirements), {name_of(Requirement(line)) for line in requirements}
    notes = list(hold.notes) if hold else []
    if not hold and "torch" in names:
        old = (request.as_of or "9") < _UNDECLARED_UNTIL
        added = [name for name in _UNDECLARED if name not in names and (old or name == "numpy")]
        requirements += [_UNDECLARED[name] for name in added]
        if "setuptools" in added:
            notes.append(Note("mended", "setuptools was added: old releases import it without declaring it."))
    if "torch" in names - pinned:
        requirements.append(f"torch>={OLDEST_TORCH}")
        stated.append(requirements[-1])
    problem = Problem(
        requirements=requirements,
        python=python,
        as_of=request.as_of,
        later=hold.later if hold else dict.fromkeys(request.preferred, ANY_DATE),
        constraints=request.constraints,
        provided=request.provided,
        torch_backend=hold.torch_backend if hold and "torch" not in pinned else None,
    )
    problem = _admit_newer(problem, stated)
    held = request.preferred | (hold.packages if hold else {})
    spare = [name for name in (hold.packages if hold else ()) if not is_part_of_torch(name)]
    spare = [name for name in spare if name not in request.provided]
    solved, packages = solve_keeping(problem, held, pinned, spare)
    while (torch := packages.get("torch", "")).endswith("+cpu"):
        problem = replace(problem, constraints=[*problem.constraints, f"torch!={torch}"])
        try:
            solved, packages = solve_keeping(problem, held, pinned, spare)
        except uv.Conflict:
            if "torch" not in pinned:
                raise
            break
    problem = solved
    reused = bool(hold and hold.torch_reused and hold.packages.get("torch") == packages.get("torch"))
    if torch and "://" not in torch:
        problem, packages = torches.suit_device(problem, packages, backend_of)
        if not hold:
            packages = torches.without_later_companions(problem, packages, {*pinned, *request.preferred})
    if not hold and "bitsandbytes" not in pinned and (needed := torches.bitsandbytes_needed(packages)):
        lacking = f"{packages['bitsandbytes']}, which has no kernels for the CUDA of torch {torch}"
        with suppress(uv.Conflict):
            asking = replace(problem, requirements=[*problem.requirements, f"bitsandbytes=={needed}"])
            packages = solve_holding(asking, packages, free=["bitsandbytes"])
            notes.append(Note("kernels", f"bitsandbytes is {needed}, not {lacking}."))
    notes += [] if hold else _notes_on_moves(request.preferred, packages, pinned)
    return Lock(
        python=python,
        packages=dict(sorted(packages.items())),
        torch_backend=problem.torch_backend,
        as_of=request.as_of,
        later=problem.later,
        torch_reused=reused,
        notes=notes,
    )


def pinned_names(requirements: Sequence[str]) -> set[str]:
    return {name_of(line) for line in map(Requirement, requirements) if line.url or exact_version(line)}


def _notes_on_moves(preferred: Mapping[str, str], packages: Mapping[str, str], pinned: set[str]) -> list[Note]:
    return [
        Note("moved", f"{name} is {packages[name]}, not the listed {version}, which does not fit the rest.")
        for name, version in preferred.items()
        if name not in pinned and packages.get(name, version).partition("+")[0] != version
        if name == "torch" or not moves_with_torch(name)
    ]


def _admit_newer(problem: Problem, stated: list[str]) -> Problem:
    """Let in the versions that the user asked for, even if they came out after the date of the environment."""
    if (as_of := problem.as_of) is None:
        return problem
    bounded = [line for line in map(Requirement, stated) if line.specifier]
    for line in sorted(bounded, key=lambda line: name_of(line) not in DATING)[:_MOST_DATED]:
        date = first_release(line)
        limit = problem.later.get(name_of(line), ANY_DATE)  # With none of its own, its dependencies still have one.
        if date and instant(date) > (as_of if limit == ANY_DATE else limit):
            problem = torches.admit(problem, str(line), date + timedelta(seconds=1))
        elif date and name_of(line) == "torch":
            problem = torches.admit_companions(problem, date)
    return problem
