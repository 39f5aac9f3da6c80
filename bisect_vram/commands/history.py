"""``history``: one page, a feed and ``findings.json`` from any number of matrix results."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path

from ..report.content.saved import as_shown
from ..report.history.joining import join
from ..report.history.night import history_of
from ..report.publish.ownership import check_writable
from ..report.publish.rebuild import with_bisections
from ..report.publish.site import write_site
from ..results.history import History
from ..results.saved import load_result_or_history
from ..support.errors import InputError

Location = str | os.PathLike[str]


def history(results: Location | Sequence[Location], *, out: Location | None = None) -> History:
    """Each of ``results`` is the result of a matrix or an earlier history, as a file or its folder, in any order.

    ``out`` gets ``index.html``, ``feed.xml`` and ``findings.json``.
    """
    paths = [results] if isinstance(results, str | os.PathLike) else results
    if not paths:
        raise InputError("A history needs the result of at least one matrix.")
    if out is not None:
        check_writable(out := Path(out).expanduser())
    loaded = [load_result_or_history(path) for path in paths]
    first = min(each.started if isinstance(each, History) else each.created for _, each in loaded)
    parts = []
    for file, each in loaded:
        if isinstance(each, History):
            parts.append(each)
        elif each.matrix is None:
            raise InputError(f"{file} is the result of `{each.kind}`, not of a matrix.", "Leave it out.")
        else:
            result = as_shown(with_bisections(each, [file.parent]))
            assert result.matrix
            parts.append(history_of(result, result.matrix, past_before=first))
    whole = join(parts)
    if out is not None:
        write_site(whole, Path(out))
    return whole
