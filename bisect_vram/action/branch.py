"""The branch on which nights are kept. Unlike a cache or an artifact, it does not expire."""

from __future__ import annotations

import os
import shutil
from pathlib import Path

from ..support.errors import InputError
from ..versions.git.store import git
from . import runner

_README = """\
# bisect-vram history

The bisect-vram action keeps the baseline and the findings of each nightly matrix here, in a folder for each name.
"""


class Branch:
    """Its newest commit, checked out in a folder of ours. git's errors are ``ToolError``s."""

    def __init__(self, name: str) -> None:
        self.folder, self._ref = runner.home() / "branch", f"refs/heads/{name}"
        self._url = f"{os.environ['GITHUB_SERVER_URL']}/{os.environ['GITHUB_REPOSITORY']}"
        shutil.rmtree(self.folder, ignore_errors=True)
        git("init", "--quiet", self.folder)
        # A fetch fails alike for a branch that is not there and for a server that is down.
        if self._ref.encode() not in self._git("ls-remote", self._url, self._ref).split():
            (self.folder / "README.md").write_text(_README)
            return
        self._git("fetch", "--quiet", "--depth=1", "--no-tags", self._url, self._ref)
        self._git("checkout", "--quiet", "--detach", "FETCH_HEAD")
        readme = self.folder / "README.md"
        if not (readme.is_file() and readme.read_bytes().splitlines()[:1] == _README.encode().splitlines()[:1]):
            hint = "Give history-branch the name of a branch that does not exist yet."
            raise InputError(f"The branch {name} was not made by bisect-vram, which leaves it alone.", hint)

    def push(self, message: str) -> None:
        """Never by force: it fails if another job has pushed since this was fetched."""
        author = "-c", "user.name=bisect-vram", "-c", "user.email=bisect-vram@users.noreply.github.com"
        self._git("add", "--all", "--force")
        self._git(*author, "commit", "--quiet", "--allow-empty", "--no-verify", "--no-gpg-sign", "-m", message)
        self._git("push", "--quiet", "--no-verify", self._url, f"HEAD:{self._ref}")

    def _git(self, *words: str | Path) -> bytes:
        return git("-C", self.folder, *words, variables=runner.git_login())
