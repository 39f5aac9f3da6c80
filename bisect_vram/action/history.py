"""The steps that carry a matrix from night to night: recall the baseline, and add the night to the history.

Both are kept twice, in the Actions cache and on a branch, so that either can be lost.
"""

from __future__ import annotations

import os
import shutil
from pathlib import Path

from ..commands.history import history
from ..results.history import FINDINGS
from ..results.saved import RESULT
from ..support.errors import Error, TransientError
from ..support.tools import ToolError
from ..versions.git.store import reason_of
from . import night, runner
from .branch import Branch

_ATTEMPTS = 3
#: All that a later night reads of a baseline. Logs and snapshots stay in the artifact.
_KEPT = (RESULT, night.RUN_ID, f"bisections/*/{RESULT}", "bisections/*/*.patch")


def recall() -> None:
    """Take the branch's baseline, unless the cache has a later one."""
    cached, name = night.baseline(), os.environ["BRANCH"]
    try:
        folder = Branch(name).folder / os.environ["NAME"]
    except ToolError as error:
        problem = f"The branch {name}, which keeps the baseline, cannot be read: {reason_of(error)}."
        if (cached / RESULT).is_file():
            return runner.announce("warning", f"{problem} The cache's baseline is used.")
        hint = 'Without it, old findings would seem new. Run the job again, or set history-branch: "" to do without.'
        raise TransientError(problem, hint) from None
    # A re-run is compared with the baseline that its first attempt had.
    kept = folder / ("before" if _run_of(folder / "baseline") == _this_run() else "baseline")
    if _run_of(kept) > _run_of(cached):
        night.replace_baseline(kept)


def keep() -> None:
    """Make the site, and put the night on the branch. Whatever goes wrong here, the night's verdict stands."""
    name, built = os.environ["BRANCH"], False
    for attempt in range(1, _ATTEMPTS + 1) if name else ():
        try:
            branch = Branch(name)
            folder = branch.folder / os.environ["NAME"]
            built = _build(folder / FINDINGS)
            if _is_of_the_default_branch():
                _put(folder, built)
                branch.push(f"Add run {_this_run()} of {os.environ['NAME']}")
            break
        except ToolError as error:
            if attempt == _ATTEMPTS:
                advice = 'Give the job `contents: write`, or set history-branch: "". The cache alone may expire.'
                runner.announce("warning", f"The night could not be kept on {name}: {reason_of(error)}. {advice}")
        except Error as error:
            runner.announce("warning", f"{error} {error.hint}")
            break
    # A site of tonight alone must not be published in place of a history that could not be read.
    if not name or (not built and (night.baseline() / FINDINGS).is_file()):
        built = _build()
    runner.set_outputs(built=built, folder=_site() if built else "")


def _site() -> Path:
    return runner.home() / "history"


def _build(*on_the_branch: Path) -> bool:
    cached = night.baseline() / FINDINGS
    try:
        history([*(path for path in (*on_the_branch, cached) if path.is_file()), runner.out()], out=_site())
    except Error as error:
        runner.announce("warning", f"The history is left as it was: {error}")
        return False
    cached.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(_site() / FINDINGS, cached)
    return True


def _put(folder: Path, built: bool) -> None:
    folder.mkdir(exist_ok=True)
    if built:
        shutil.copy(_site() / FINDINGS, folder)
    latest, tonight = folder / "baseline", night.baseline()
    # A night with no answer is no baseline, nor is the re-run of an older one.
    if not runner.is_true("WHOLE") or _run_of(latest) > _this_run():
        return
    if latest.is_dir() and _run_of(latest) < _this_run():
        shutil.rmtree(folder / "before", ignore_errors=True)
        latest.rename(folder / "before")
    shutil.rmtree(latest, ignore_errors=True)
    for file in (file for pattern in _KEPT for file in tonight.glob(pattern)):
        (latest / file.relative_to(tonight)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, latest / file.relative_to(tonight))


def _is_of_the_default_branch() -> bool:
    """A trial on another branch, or a pull request, reads the history and does not add to it."""
    event = os.environ["GITHUB_EVENT_NAME"]
    on_default = os.environ["GITHUB_REF"] == f"refs/heads/{os.environ['DEFAULT_BRANCH']}"
    return event == "schedule" or (on_default and not event.startswith("pull_request"))


def _this_run() -> int:
    return int(os.environ["GITHUB_RUN_ID"])


def _run_of(baseline: Path) -> int:
    """The workflow run that made it; 0 if that is not known."""
    file = baseline / night.RUN_ID
    return int(file.read_text()) if file.is_file() else 0
