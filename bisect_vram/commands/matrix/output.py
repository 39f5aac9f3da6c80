"""The folder of each regression: its bisection's reports, and the body of its issue."""

from __future__ import annotations

import os
import re
import shlex
from pathlib import Path

from msgspec.structs import replace

from ... import report
from ...report.history.night import with_bisection
from ...report.publish.files import inside
from ...report.publish.rebuild import rebuild
from ...results.labels import is_commit
from ...results.result import Note
from ...results.saved import RESULT
from ...support.text import some
from ...versions.packages import DATING
from ...workloads.workload import COMMAND
from ..finish import package_of, repeating, repro_flags
from ..made_up_values import made_up_warning
from .plan import overridden
from .regressions import Tracked
from .run import Bisection


def write_bisection(entry: Tracked, bisection: Bisection, out: Path) -> Tracked:
    folder = f"bisections/{entry.regression.key}"
    result, experiment = bisection.result, bisection.grid_plan.experiment
    result.command = _command(entry, bisection)
    if others := entry.regression.also_in:
        cause = ", for the same cause" if entry.change.cause else ""
        result.notes.insert(0, Note("finding", f"These rise at the same version{cause}: {some(others, 30)}."))
    result.notes += filter(None, [made_up_warning(result)])
    saved = report.write(
        result, out / folder, redact_source=experiment.options.redact_source, sources=experiment.logs, issue=True
    )
    return Tracked(with_bisection(replace(entry.regression, folder=folder), entry.change, saved), entry.change)


def carry_bisection(entry: Tracked, source: Path, out: Path | None, *, redact_source: bool) -> Tracked:
    """Bring an open regression's folder along from the baseline, so that tonight's links lead somewhere."""
    folder = entry.regression.folder or ""
    if out is None or not re.fullmatch(r"bisections/\w+", folder) or not inside(source, f"{folder}/{RESULT}"):
        return Tracked(replace(entry.regression, folder=None), entry.change)
    saved = rebuild(report.load(source / folder), [source / folder], out / folder, redact_source, issue=True)
    return Tracked(with_bisection(entry.regression, entry.change, saved), entry.change)


def _command(entry: Tracked, bisection: Bisection) -> list[str]:
    """The ``run`` that repeats the bisection, for a reader who has no matrix file."""
    change, grid_plan = entry.change, bisection.grid_plan
    options = grid_plan.experiment.options
    after = next((point for point in bisection.result.points if point.label == change.after), None)
    versions = after.packages if after else {}
    others = [
        name for name in versions if name != change.package and (name in DATING or name in entry.regression.picks)
    ]
    pins = [f"{name}{'@' if is_commit(versions[name]) else '=='}{versions[name]}" for name in others]
    options = replace(
        options,
        with_=overridden([text for text in options.with_ if package_of(text) != change.package], pins),
        repos={name: repo for name, repo in options.repos.items() if name == change.package or name in versions},
        device="auto",
        prove=options.explain,
    )
    reference, start = grid_plan.reference, grid_plan.workload.data_folders[:1]
    if reference.startswith(COMMAND) and start != [os.getcwd()]:
        reference = f"{COMMAND}cd {shlex.quote(os.path.relpath(start[0]))}; {reference.removeprefix(COMMAND)}"
    words = ["run", "--package", change.package, f"{change.before}..{change.after}", *repro_flags([reference])]
    return repeating([*words, "--metric", change.metric], options, bisection.result)
