"""Making reports again from saved results, and one report from a matrix's shards."""

from __future__ import annotations

import shutil
from collections.abc import Sequence
from pathlib import Path

from ...results.result import Result
from ...results.saved import RESULT, load
from ...support.cache import write_atomically
from ..filenames import ISSUE, MARKDOWN
from .files import inside, logs, snapshots
from .folder import write


def rebuild(result: Result, homes: Sequence[Path], out: Path, redact_source: bool) -> Result:
    """Write ``result`` to ``out``, with the logs, snapshots and bisections found in the folders ``homes``."""
    for name in logs(result) + ([] if redact_source else snapshots(result)):
        source = next((path for home in homes if (path := inside(home, name))), None)
        if source and (target := _target(out, name)) and target != source:
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, target)
    for folder in {regression.folder for regression in result.matrix.regressions} if result.matrix else ():
        saved = next((path for home in homes if folder and (path := inside(home, f"{folder}/{RESULT}"))), None)
        if saved and folder and (target := _target(out, folder)) and not (bisection := load(saved)).matrix:
            rebuild(bisection, [saved.parent], target, redact_source)
            write_atomically(target / ISSUE, (target / MARKDOWN).read_bytes())
    return write(result, out, redact_source=redact_source)


def _target(out: Path, name: str) -> Path | None:
    """A saved result may come from anyone, so the places that it names must lie under ``out``."""
    path = (out / name).resolve()
    return path if out.resolve() in path.parents else None
