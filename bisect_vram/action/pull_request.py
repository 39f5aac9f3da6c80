"""The steps of a pull request: fetch its base, compare the two, and comment."""

from __future__ import annotations

import os
import re
import secrets
from pathlib import Path

from ..support.errors import InputError, TransientError
from ..support.tools import ToolError, run_tool
from ..versions.git.store import ask_in, git, reason_of
from . import runner

#: Settings of git that hold a token or lead to one.
_CREDENTIALS = re.compile(r"(?im)^(http\..*extraheader|core\.sshcommand)=.|^remote\..*url=https?://[^/\n]*@")
#: GitHub's tokens, and the files that steer later steps.
_HIDDEN = re.compile(r"(GITHUB|GH|ACTIONS_\w*?)_?TOKEN|GITHUB_(ENV|PATH|OUTPUT|STATE)")
_GITHUB_TOKEN = re.compile(r"(gh[pousr]|github_pat)_[\w.-]{20}")


def find_sides() -> None:
    """The base is fetched, and both sides are given their names, in a copy: the job's own checkout stays as it is."""
    target, name = os.environ["GITHUB_BASE_REF"], os.environ["GITHUB_HEAD_REF"]
    if runner.is_true("FORK"):
        name = f"{re.sub(r'[^A-Za-z0-9_-]', '_', os.environ['OWNER'])}/{name}"
    try:
        copy = _copy(Path(os.environ["FOLDER"]).resolve())
        _check_for_credentials(copy)
        head = _git(copy, "rev-parse", "HEAD")
        base = _base_of(copy, head)
        _git(copy, "update-ref", f"refs/heads/{target}", base)
        _git(copy, "update-ref", f"refs/remotes/origin/{target}", base)
        _git(copy, "update-ref", f"refs/proposed/{name}", head)
    except ToolError as error:
        raise TransientError(f"The base of the pull request cannot be found: {reason_of(error)}.") from None
    runner.set_outputs(folder=copy, base=f"refs/heads/{target}", head=f"refs/proposed/{name}")


def _copy(checkout: Path) -> Path:
    """The copy is ours. In a ``container:`` job the checkout is another user's, and git refuses to read it."""
    if not (checkout / ".git").is_dir():
        hint = "Run actions/checkout first, or set path. In a container, install git before that step."
        raise InputError("There is no git checkout.", hint)
    copy = runner.home() / "checkout" / checkout.name
    copy.mkdir(parents=True, exist_ok=True)
    run_tool(["cp", "-a", "--no-preserve=ownership", "--reflink=auto", f"{checkout}/.", copy])
    return copy


def _check_for_credentials(copy: Path) -> None:
    saved = any(Path(os.environ["RUNNER_TEMP"]).glob("git-credentials-*"))  # by actions/checkout since its version 6
    if saved or _CREDENTIALS.search(_git(copy, "config", "--list")):
        problem = "git holds a token that the pull request's code could read."
        advice = "Give actions/checkout persist-credentials: false."
        if runner.is_true("FORK"):
            raise InputError(problem, advice)
        runner.announce("warning", f"{problem} {advice} Until then, pull requests from forks are refused.")


def _base_of(copy: Path, head: str) -> str:
    if head == os.environ["HEAD_COMMIT"]:
        tip = os.environ["BASE_COMMIT"]
        if (copy / ".git/shallow").exists():
            _fetch(copy, "--unshallow", "origin", tip, head)
        if not ask_in(copy, "cat-file", "-t", tip):
            _fetch(copy, "origin", tip)
        return _git(copy, "merge-base", tip, head)
    if head == os.environ["GITHUB_SHA"]:
        # GitHub's trial merge. A shallow clone hides its parents from all but the commit's own text.
        base = _git(copy, "cat-file", "commit", "HEAD").split("\n")[1].removeprefix("parent ")
        if not ask_in(copy, "cat-file", "-t", base):
            _fetch(copy, "--depth=1", "origin", base)
        return base
    raise InputError("The checkout is not of this pull request.", "Leave out the ref of actions/checkout.")


def _git(copy: Path, *words: str) -> str:
    return os.fsdecode(git("-C", copy, *words)).strip()


def _fetch(copy: Path, *words: str) -> None:
    quietly = ("--quiet", "--no-tags", "--no-recurse-submodules")
    git("-C", copy, "-c", "gc.auto=0", "fetch", *quietly, *words, variables=runner.git_login())


def compare() -> None:
    words = ["compare", os.environ["BASE"], os.environ["HEAD"], f"--device={os.environ['DEVICE']}"]
    words += [f"--out={runner.out()}", *(f"--repro={repro}" for repro in runner.lines("REPROS"))]
    # The pull request's code gets no token of GitHub's, under any name.
    variables = {
        name: value
        for name, value in os.environ.items()
        if not (_HIDDEN.fullmatch(name) or _GITHUB_TOKEN.search(value))
    }
    pause = secrets.token_hex(16)  # Nor is what it prints taken for a command to the runner.
    runner.announce("stop-commands", pause)
    code = runner.bisect_vram(*words, *runner.lines("ARGUMENTS"), folder=os.environ["FOLDER"], variables=variables)
    print(f"\n::{pause}::")
    runner.set_outputs(code=code, written=runner.has_result())


def comment() -> None:
    pull_request = f"{os.environ['GITHUB_REPOSITORY']}#{os.environ['NUMBER']}"
    if runner.post(f"--comment={pull_request}", f"--comment-name={os.environ['NAME']}"):
        runner.announce("warning", "The comment could not be written. The step summary has the report.")
