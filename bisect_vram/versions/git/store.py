"""Where git's objects are read from: a local repository as it stands, or one cached clone of a remote one."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from ...support import cache
from ...support.errors import InputError, TransientError
from ...support.index_settings import local_path, redact
from ...support.progress import Progress
from ...support.tools import ToolError, run_tool

#: git sets these for hooks and for ``git bisect run``; they would point us at the caller's repository.
_INHERITED = re.compile(r"GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|OBJECT_DIRECTORY|NAMESPACE|PREFIX|\w+_PATHSPECS)")
_REMOTE = re.compile(r"(https?|ssh|git)://(?!-)[^\s/]+/\S*|\w[\w.-]*@\w[\w.-]*:(?!-)\S+")
_BRANCHES_AND_TAGS = ("+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*")
_DEFAULT_BRANCH = "refs/default"
_NOT_THERE = re.compile(
    r"not found|does not appear to be a git|not exported|Authentication failed|could not read Username"
    r"|Permission denied|error: 40[13]"
)
_ATTEMPTS = 2


def git(*words: str | Path, stdin: bytes = b"", variables: Mapping[str, str] = {}) -> bytes:
    env = {name: value for name, value in os.environ.items() if not _INHERITED.fullmatch(name)}
    env |= {"GIT_TERMINAL_PROMPT": "0", "GIT_ALLOW_PROTOCOL": "file:git:http:https:ssh", "LC_ALL": "C"}
    for name, value in (("GIT_HTTP_LOW_SPEED_LIMIT", "1"), ("GIT_HTTP_LOW_SPEED_TIME", "120")):
        env.setdefault(name, value)
    try:
        return run_tool(["git", *_trust_in_the_workspace(words), *words], env={**env, **variables}, stdin=stdin)
    except ToolError as error:
        if error.output == "git is not installed":
            raise InputError("Commits are read with git, which is not installed.", "Install git.") from None
        raise


def _trust_in_the_workspace(words: Sequence[str | Path]) -> list[str]:
    """In a GitHub ``container:`` job the checkout belongs to the runner's user, so git would refuse to read it."""
    workspace = os.environ.get("GITHUB_WORKSPACE")
    if not workspace or "-C" not in words:
        return []
    folder = Path(words[words.index("-C") + 1]).resolve()
    tops = [each for each in (folder, *folder.parents) if each.is_relative_to(Path(workspace).resolve())]
    return [word for top in tops for word in ("-c", f"safe.directory={top}")]


def ask_in(folder: Path, *words: str) -> str:
    """git's answer in a user's folder, or "" if it fails."""
    with suppress(ToolError):
        return os.fsdecode(git("-C", folder, "-c", "core.fsmonitor=", *words)).removesuffix("\n")
    return ""


class Store:
    """A local repository is only ever read, with commands that do not look at its working tree."""

    def __init__(self, place: str, progress: Progress) -> None:
        self._progress = progress
        self._fetched = False
        self._url = place.removeprefix("git+")
        self.remote = bool(_REMOTE.fullmatch(self._url))
        if not place or not place.isprintable():
            raise InputError(f"{place[:80]!r} is not a repository's path or URL.")
        if not self.remote and "://" in self._url and not self._url.startswith("file://"):
            raise InputError(f"{redact(place)} is not a git URL.", "Use https, ssh, git or a local path.")
        if self.remote:
            #: Safe to save and to show.
            self.place = redact(self._url) if self._url.startswith("http") else self._url
        else:
            self.place = os.path.abspath(local_path(self._url) or os.path.expanduser(place))

    def run(self, *words: str, stdin: bytes = b"") -> bytes:
        return git("--git-dir", self._folder, *words, stdin=stdin)

    def text(self, *words: str, stdin: bytes = b"") -> str:
        return self.run(*words, stdin=stdin).decode(errors="replace").rstrip("\n")

    def ask(self, *words: str) -> str | None:
        """The output of a command whose failure means "no"."""
        try:
            return self.text(*words)
        except ToolError:
            return None

    def refresh(self, *, required: bool = False) -> None:
        """Bring a clone up to date, once. Unless that is ``required``, being offline is only a warning."""
        folder = self._folder
        if self._local or self._fetched:
            return
        try:
            with cache.locked(folder):
                self._fetch(folder)
        except (InputError, TransientError) as error:
            if required:
                raise
            self._fetched = True
            self._progress.warn(f"{error} Using the copy from an earlier run.")

    def fetch_one(self, name: str) -> None:
        """Try for a commit that is on no branch, such as a pull request's."""
        folder, target = self._folder, name if "/" in name else f"commits/{name}"
        if not self._local:
            with cache.locked(folder), suppress(ToolError):
                self.run("fetch", "--quiet", "--", self._url, f"+{name}:refs/{target.removeprefix('refs/')}")

    @cached_property
    def _local(self) -> str | None:
        if not self.remote:
            return self.place
        # git's own settings may send a URL to a mirror on this disk.
        actual = git("ls-remote", "--get-url", "--", self._url).decode().strip()
        return actual if actual.startswith("/") else str(local_path(actual) or "") or None

    @cached_property
    def _folder(self) -> Path:
        if self._local:
            return _git_folder(self._local)
        name = cache.digest(self.place.rstrip("/").removesuffix(".git"))
        return cache.build_once(cache.area("git") / name, self._clone, _looks_whole)

    def _clone(self, folder: Path) -> None:
        git("init", "--quiet", "--bare", "--template=", folder)
        git("--git-dir", folder, "symbolic-ref", "HEAD", _DEFAULT_BRANCH)
        self._fetch(folder)

    def _fetch(self, folder: Path) -> None:
        """The URL is never written into the clone, since it may hold a password."""
        for stale in (*folder.glob("*.lock"), *folder.glob("refs/**/*.lock")):  # left by a git that was killed
            stale.unlink()
        command = ("--git-dir", folder, "-c", "gc.auto=0", "fetch", "--quiet", "--prune", "--update-head-ok", "--")
        with self._progress.task(f"Fetching {self.place}"):
            for attempt in range(1, _ATTEMPTS + 1):
                try:
                    git(*command, self._url, *_BRANCHES_AND_TAGS)
                    break
                except ToolError as error:
                    reason = reason_of(error)
                    if _NOT_THERE.search(error.output):
                        hint = "Check the URL, and that `git ls-remote` can read it without asking for a password."
                        raise InputError(f"The repository {self.place} cannot be read: {reason}.", hint) from None
                    if attempt == _ATTEMPTS:
                        hint = "Check the network and run the same command again, or pass a local clone as --repo."
                        raise TransientError(f"{self.place} cannot be fetched: {reason}.", hint) from None
                    time.sleep(0.3)
            with suppress(ToolError):  # A repository need not have a default branch.
                git(*command, self._url, f"+HEAD:{_DEFAULT_BRANCH}")
        self._fetched = True


def _looks_whole(folder: Path) -> bool:
    try:
        git("--git-dir", folder, "rev-list", "--max-count=1", "--all")
    except ToolError:
        return False
    return True


def _git_folder(path: str) -> Path:
    hint = "Give --repo the top folder of a clone, or a URL."
    if not os.path.isdir(path):
        raise InputError(f"There is no repository at {path}.", hint)
    try:
        folder, _, prefix = os.fsdecode(git("-C", path, "rev-parse", "--absolute-git-dir", "--show-prefix")).partition(
            "\n"
        )
    except ToolError as error:
        raise InputError(f"{path} cannot be read as a git repository: {reason_of(error)}.", hint) from None
    if prefix.strip():
        raise InputError(f"{path} is a folder inside a git repository, not its top.", hint)
    return Path(folder)


def reason_of(error: ToolError) -> str:
    lines = [line for line in redact(error.output).splitlines() if line.strip()] or ["git failed"]
    return lines[0].removeprefix("fatal: ").rstrip(".: ")
