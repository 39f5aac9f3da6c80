"""Whether one run did less than another."""

from __future__ import annotations

from collections.abc import Iterator

from ..results.work import Function, Statement, Survived, Work
from ..support.sizes import MIB, format_size

#: What a script meets when it tries one version's interface before another's.
_SHIM_ERRORS = {"ImportError", "ModuleNotFoundError", "PackageNotFoundError", "AttributeError", "NameError"}
_SHIM_ERRORS |= {"TypeError", "KeyError", "ValueError", "NotImplementedError"}


def shortfall(run: Work, other: Work) -> str | None:
    """What ``run`` left undone that ``other`` did, with its line, to follow "it did less work: "."""
    known = {error.kind for error in other.errors}
    for error in run.errors:
        # Whether an error that the script caught cost any work shows in the script's lines.
        if error.within != "script" and not error.background and error.kind not in known:
            return _told(error)
    if any(error.out_of_memory for error in other.errors):
        return None  # What it did beyond this run, it did to recover.
    if left_out := sorted(set(other.tests) - set(run.tests)):
        return f"{left_out[0]} was skipped or deselected"
    undone = next(_undone_lines(run, other), None)
    if run.steps < other.steps:
        return f"{run.steps} optimizer steps against {other.steps}" + (f"; {undone}" if undone else "")
    vanished = ["had no gradients to apply"] if other.gradients and not run.gradients else []
    if other.optimizer_state and not run.optimizer_state:
        vanished.append(f"kept no state, against {format_size(other.optimizer_state)}")
    return undone or (f"its optimizer {' and '.join(vanished)}" if vanished else None)


def swallowed(run: Work, other: Work, saved: int, other_ran_out: bool = False) -> str | None:
    """An error that only ``run`` swallowed, and that may be why it took ``saved`` bytes less than ``other``.

    Most caught errors are harmless. Unless the user's catch-all took it, one counts only where ``run`` also allocated
    less in all. That cannot be told if ``other`` ran out of memory.
    """
    if saved <= 0:
        return None
    allocated_less = other_ran_out or other.allocated - run.allocated >= max(saved // 2, MIB)
    known = {mark for error in other.swallowed for mark in (error.error, (error.kind, error.file, error.function))}
    same_files = {file for file, _ in _texts(run) & _texts(other)}
    in_lines = {error.error for error in run.errors if error.within == "script"}
    for error in run.swallowed:
        if error.error in known or (error.kind, error.file, error.function) in known:
            continue
        if error.file in same_files and error.error in in_lines:
            continue  # ``shortfall`` has seen, line by line, what that one cost.
        if error.own_catch_all or allocated_less:
            return f"{error.error} at {error.file}:{error.line}"
    return None


def _texts(work: Work) -> set[tuple[str, str]]:
    return {(function.file, function.text) for function in work.functions}


def lost_to_errors(run: Work, other: Work) -> str | None:
    """The shortfall, if ``run`` met an error that ``other`` did not. For runs that were asked to do different work."""
    known = {error.kind for error in other.errors}
    met = any(error.kind not in known and not error.background for error in run.errors)
    return shortfall(run, other) if met else None


def _told(error: Survived) -> str:
    return error.error + (f" at {error.place}" if error.place else "")


def _undone_lines(run: Work, other: Work) -> Iterator[str]:
    """A function that only one side called is judged by the line that called it."""
    theirs = {function.identity: function.ran for function in other.functions}
    for function in run.functions:
        if function.identity in theirs:
            for stretch in _stretches(function.ran, theirs[function.identity]):
                yield from _undone_in(stretch, function, run)


Pair = tuple[int, Statement | None, Statement | None]  # a line, and what the run and the other did there


def _stretches(own: dict[str, Statement], other: dict[str, Statement]) -> Iterator[list[Pair]]:
    """The statements between those that used the device alike on both sides."""
    stretch: list[Pair] = []
    for label in sorted({*own, *other}, key=lambda label: [int(part) for part in label.split(".")]):
        mine, theirs = own.get(label), other.get(label)
        if mine and theirs and mine.device and theirs.device and (mine.runs, mine.error) == (theirs.runs, theirs.error):
            yield stretch
            stretch = []
        else:
            stretch.append((int(label.partition(".")[0]), mine, theirs))
    yield stretch


def _undone_in(stretch: list[Pair], function: Function, run: Work) -> Iterator[str]:
    lost = [(line, mine, theirs) for line, mine, theirs in stretch if theirs and _falls_short(mine, theirs)]
    if not lost:
        return
    raised = [(line, mine.error) for line, mine, theirs in stretch if mine and _raised_alone(mine, theirs)]
    replaced = any(mine and _stands_in(mine, theirs) for _, mine, theirs in stretch)
    if replaced and all(error in _SHIM_ERRORS for _, error in raised):
        return
    line, mine, theirs = lost[0]
    causes = [(at, error) for at, error in raised if at <= line]
    if causes:
        line, kind = causes[-1]
        place = f"{function.file}:{line}"
        errors = sorted((error for error in run.errors if error.kind == kind), key=lambda error: error.place != place)
        yield f"{errors[0].error if errors else kind} at {place}"
    elif mine is None:
        yield f"{function.file}:{line} did not run"
    else:
        yield f"{function.file}:{line} ran {mine.runs} time{'s' * (mine.runs != 1)} against {theirs.runs}"


def _raised_alone(mine: Statement, theirs: Statement | None) -> bool:
    return bool(mine.error) and not (theirs and theirs.error)


def _falls_short(mine: Statement | None, theirs: Statement) -> bool:
    if mine is None or _raised_alone(mine, theirs):
        return theirs.device == "much" and not (mine is None and theirs.error)
    return bool(theirs.device) and 0 < mine.runs < theirs.runs


def _stands_in(mine: Statement, theirs: Statement | None) -> bool:
    """It used the device where the other side did not, or it worked where the other side had to fall back."""
    if mine.error:
        return False
    return bool(theirs.error) or (bool(mine.device) and mine.runs > theirs.runs > 0) if theirs else bool(mine.device)
