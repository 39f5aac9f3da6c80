"""What a user's clone says of its branches. It is only ever read."""

from __future__ import annotations

import os
from pathlib import Path

from msgspec.structs import replace

from ...results.result import Commit
from ...support.errors import InputError
from ...support.tools import ToolError
from .. import ranges
from ..packages import REPOSITORIES
from . import links
from .store import ask_in, git, reason_of

_USUAL_DEFAULTS = ("main", "master", "trunk", "develop")


class Checkout:
    def __init__(self, place: str) -> None:
        """``place`` is any folder of it."""
        folder, hint = os.path.abspath(os.path.expanduser(place)), "Run it in a clone, or name one with --repo PATH."
        if not os.path.isdir(folder):
            raise InputError(f"{place} is not a folder on this machine.", hint)
        try:
            self.top = Path(os.fsdecode(git("-C", folder, "rev-parse", "--show-toplevel")).removesuffix("\n"))
        except ToolError as error:
            raise InputError(f"{folder} is not in a git checkout: {reason_of(error)}.", hint) from None
        self.head = self._verify("HEAD")
        if not self.head:
            raise InputError(f"{self.top} has no commit yet, so there is nothing to compare with.")
        #: Empty for a detached HEAD.
        self.branch = self._ask("symbolic-ref", "--quiet", "HEAD").removeprefix("refs/heads/")
        self._remotes = sorted(self._ask("remote").split(), key=lambda name: (name != "upstream", name != "origin"))

    def resolve(self, revision: str) -> str:
        """A full hash. A branch need not have been checked out."""
        names = [ranges.checked(revision), *(f"{remote}/{revision}" for remote in self._remotes)]
        if found := next(filter(None, map(self._verify, names)), None):
            return found
        raise InputError(f"{self.top} has no branch, tag or commit named {revision}.", self._if_shallow())

    def merge_base(self, revision: str, commit: str) -> str:
        if found := self._ask("merge-base", self.resolve(revision), commit):
            return found
        raise InputError(f"{revision} and {commit[:10]} have no history in common.", self._if_shallow())

    def fork_point(self, commit: str) -> tuple[str, str]:
        """The default branch's name, and the commit's merge base with it.

        The local branch and each remote's may be behind or ahead of one another, so the latest merge base counts.
        """
        copies = self._default_branch()
        if not copies:
            hint = "Name the base, as in `bisect-vram compare main`. `compare HEAD` takes just the uncommitted edits."
            raise InputError(f"{self.top} has no default branch to compare with.", f"{hint} {self._if_shallow()}")
        forks = {name: fork for name, ref in copies.items() if (fork := self._ask("merge-base", ref, commit))}
        if not forks:
            raise InputError(f"{min(copies)} and {commit[:10]} have no history in common.", self._if_shallow())
        latest = self._ask("merge-base", "--independent", *forks.values()).split()
        return next((name, fork) for name, fork in forks.items() if fork in latest)

    def linked(self, commit: Commit) -> Commit:
        """With links to a remote that is known to have the commit, or with none."""
        homes = [(links.home(self._ask("config", f"remote.{name}.url")), name) for name in self._remotes]
        for home, remote in sorted(homes, key=lambda pair: pair[0] not in REPOSITORIES.values()):
            lacking = ("rev-list", "--count", "--max-count=1", commit.hash, "--not", f"--remotes={remote}")
            if home and self._ask(*lacking) == "0":
                number = int(commit.pull_request.rpartition("/")[2]) if commit.pull_request else None
                url = links.commit_url(home, commit.hash)
                return replace(commit, url=url, pull_request=links.pull_request_url(home, number))
        return replace(commit, url=None, pull_request=None)

    def _default_branch(self) -> dict[str, str]:
        """Its copies, by name. On the branch itself the local copy is left out, so that unpushed commits count."""
        refs = self._ask("for-each-ref", "--format=%(refname)", "refs/heads", "refs/remotes").split()
        stated = [
            self._ask("symbolic-ref", "--quiet", f"refs/remotes/{remote}/HEAD").removeprefix(f"refs/remotes/{remote}/")
            for remote in self._remotes
        ]
        only = [self.branch] if len(refs) == 1 and not self._remotes else []
        for name in filter(None, [*stated, *_USUAL_DEFAULTS, self._ask("config", "init.defaultBranch"), *only]):
            local = {name: f"refs/heads/{name}"}
            remote = {f"{each}/{name}": f"refs/remotes/{each}/{name}" for each in self._remotes}
            for copies in (remote, local) if name == self.branch else (local | remote,):
                if found := {short: ref for short, ref in copies.items() if ref in refs}:
                    return found
        return {}

    def _if_shallow(self) -> str:
        shallow = self._ask("rev-parse", "--is-shallow-repository") == "true"
        command = "git fetch --unshallow origin '+refs/heads/*:refs/remotes/origin/*'"
        return f"The clone is shallow: `{command}` gets the rest." if shallow else ""

    def _verify(self, name: str) -> str:
        return self._ask("rev-parse", "--quiet", "--verify", f"{name}^{{commit}}")

    def _ask(self, *words: str) -> str:
        return ask_in(self.top, *words)
