"""Making reports again from saved results, and one report from a matrix's shards."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from ...results.result import Result
from ...results.saved import RESULT, load
from ..history.night import with_bisection
from .files import inside, logs, with_source
from .folder import write
from .ownership import OutputFolder, is_within, locked


def with_bisections(result: Result, homes: Sequence[Path]) -> Result:
    """Each regression that lacks what its bisection found gets it, if that folder is in one of ``homes``."""
    if result.matrix is None:
        return result
    regressions = []
    for each in result.matrix.regressions:
        saved = next(
            (path for home in homes if each.folder and (path := inside(home, f"{each.folder}/{RESULT}"))), None
        )
        regressions.append(
            with_bisection(each, result.changes[each.change], load(saved)) if saved and not each.command else each
        )
    return replace(result, matrix=replace(result.matrix, regressions=regressions))


def rebuild(result: Result, homes: Sequence[Path], out: Path, redact_source: bool, *, issue: bool = False) -> Result:
    """Write ``result`` to ``out``, with the logs, snapshots and bisections found in the folders ``homes``."""
    with locked(out):
        for folder in {regression.folder for regression in result.matrix.regressions} if result.matrix else ():
            saved = next((path for home in homes if folder and (path := inside(home, f"{folder}/{RESULT}"))), None)
            if saved and folder and is_within(folder) and not (bisection := load(saved)).matrix:
                OutputFolder(out).check([], [folder])
                rebuild(bisection, [saved.parent], out / folder, redact_source, issue=True)
        others = [home for home in homes if home.resolve() != out.resolve()]
        names = logs(result) + with_source(result)
        sources = {name: path for home in reversed(others) for name in names if (path := inside(home, name))}
        return write(with_bisections(result, homes), out, redact_source=redact_source, sources=sources, issue=issue)
