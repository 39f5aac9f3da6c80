"""``compare``: whether one state of a checkout uses more memory than another."""

from __future__ import annotations

import os
from collections.abc import Sequence

from msgspec.structs import replace

from ...investigate.evidence import result_parts
from ...investigate.range_runs import RangeRuns
from ...investigate.survey import bisect_each
from ...results.options import Options
from ...results.result import Comparison, Result
from ...session.session import Session
from ...support.progress import Progress
from ...versions.git.checkout import Checkout
from ..fallback import or_on_the_virtual_gpu
from ..finish import finish, flags, repro_flags
from ..start import Repro, check_out, names_of, with_repo_for
from . import repros
from .settings import read_settings
from .sides import choose_sides


@or_on_the_virtual_gpu
def compare(
    base: str | None = None,
    head: str | None = None,
    repro: Repro | Sequence[Repro] = (),
    *,
    repo: str | os.PathLike[str] | None = None,
    command: str | None = None,
    metrics: Sequence[str] = (),
    args: Sequence[str] = (),
    options: Options | None = None,
    progress: Progress | None = None,
) -> Result:
    """Compare ``head``, by default the working tree, with ``base``, by default its merge base with the default branch.

    The checkout is ``repo``, ``options.repo``, or the one around the current folder.
    """
    given, names = options or Options(), names_of(repro, command)
    given = replace(given, repo=os.fspath(repo)) if repo else given
    check_out(given)
    checkout = Checkout(given.repo or ".")
    settings = read_settings(checkout.top)
    options = settings.applied_to(given)
    sides = choose_sides(checkout, base, head, settings.base, progress, options.out)
    loaded = repros.load(names, settings, sides, options, args, metrics)
    session = Session(with_repo_for(options, sides.package), progress)
    for note in sides.notes:
        session.note(note)

    found = bisect_each([RangeRuns(session, each, [sides.base, sides.head], as_of=sides.as_of) for each in loaded])
    for workload, evidence in zip(loaded, found, strict=True):
        repros.check_what_ran(session, workload, sides, evidence)
        for change in evidence.changes:
            change.commit = sides.only_commit
    comparison = Comparison(base=sides.base.title, head=sides.head.title)
    result = session.result("run", loaded, comparison=comparison, **result_parts(*found))
    words = ["compare", *sides.words, *repro_flags(names), *flags("--metric", metrics)]
    return finish(session, result, words, given, args)
