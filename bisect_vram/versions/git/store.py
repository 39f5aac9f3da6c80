"""Where git's objects are read from: a local repository as it stands, or one cached clone of a remote one."""

from __future__ import annotations

import os
import posixpath
import re
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from ...support import cache, freshness
from ...support.errors import InputError, TransientError
from ...support.index_settings import local_path, redact
from ...support.progress import Progress
from ...support.tools import ToolError, run_tool
from . import clones

SUBDIRECTORY = "#subdirectory="  # after a repository's path or URL, as pip has it: the project's folder there
BORROWS_FROM = "borrows-from"  # in a repository of ours: a link to the user's clone whose history it reads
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
_OFFLINE = {"GIT_ALLOW_PROTOCOL": ""}  # In a partial clone, git would fetch whatever object it misses.
_NO_UPKEEP = ("-c", "gc.auto=0", "-c", "maintenance.auto=false")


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
        return os.fsdecode(git("-C", folder, "-c", "core.fsmonitor=", *words, variables=_OFFLINE)).removesuffix("\n")
    return ""


class Store:
    """A local repository is only ever read, with commands that do not look at its working tree."""

    def __init__(self, place: str, progress: Progress) -> None:
        self._progress = progress
        self._fetched = False
        place, _, self._stated_folder = place.partition(SUBDIRECTORY)
        self._url = place.removeprefix("git+")
        self.remote = bool(_REMOTE.fullmatch(self._url))
        if not place or not place.isprintable():
            raise InputError(f"{place[:80]!r} is not a repository's path or URL.")
        if not self.remote and "://" in self._url and not self._url.startswith("file://"):
            raise InputError(f"{redact(place)} is not a git URL.", "Use https, ssh, git or a local path.")
        if self.remote:
            self._root = redact(self._url) if self._url.startswith("http") else self._url
        else:
            self._root = os.path.abspath(local_path(self._url) or os.path.expanduser(place))
        #: Safe to save and to show.
        self.place = self.place_of(self._stated_folder) if self._stated_folder else self._root

    def place_of(self, folder: str) -> str:
        """The same repository, for the project in another of its folders."""
        return f"{self._root}{SUBDIRECTORY}{folder}"

    @property
    def project_folder(self) -> str:
        """The folder that ``place`` names within the repository, which is "." for its top."""
        return posixpath.normpath(self._stated_folder or (self._clone_here[1] if self._local else "."))

    @property
    def top(self) -> Path | None:
        """Of a local clone's working tree."""
        if not self._local:
            return None
        folder, prefix = Path(self._local).resolve(), self._clone_here[1]
        return [folder, *folder.parents][prefix.count("/")]

    def run(self, *words: str, stdin: bytes = b"") -> bytes:
        return git("--git-dir", self._folder, *_NO_UPKEEP, *words, stdin=stdin, variables=self._object_folders)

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

    def fetch_submodule(self, name: str, url: str, commit: str) -> None:
        """Into our cache. For a local clone, only one that its user has initialised. If that fails, it stays absent."""
        if self._lender:
            return self._lender.fetch_submodule(name, url, commit)
        if self._local:
            url = self.ask("config", f"submodule.{name}.url") or ""
        elif url.startswith(("./", "../")):  # relative to the repository's own URL
            host, path = re.findall(r"(\w+://[^/]+/|[^:]+:)(.*)", self._url)[0]
            url = host + posixpath.normpath(posixpath.join(path, url))
        if not (url if self._local else _REMOTE.fullmatch(url)):
            return
        into = clones.fetched_submodules(self._folder) if self._local else self._folder
        # Not every server hands out a commit by its hash.
        for wanted in (f"{commit}:refs/submodules/{commit}", f"+refs/heads/*:refs/submodules/{cache.digest(url)}/*"):
            with cache.locked(into), self._progress.task(f"Fetching {redact(url)}"), suppress(ToolError):
                git("--git-dir", into, *_NO_UPKEEP, "fetch", "--quiet", "--no-tags", "--", url, wanted)
                return

    def fetch_files_of(self, commit: str) -> set[str]:
        """What a partial clone lacks of a commit, in one request and into our cache. Returns what it still lacks."""
        if self._lender:
            return self._lender.fetch_files_of(commit)
        if not (self._local and clones.fetched_objects(self._folder)):
            return set()
        missing = freshness.once(("files of", self._folder, commit), lambda: self._fetch_missing(commit))
        self.unfetchable.update(missing)
        return missing

    @property
    def unfetchable(self) -> set[str]:
        """The objects that ``fetch_files_of`` has failed to get. git would stop if it were asked for one."""
        return freshness.once(("unfetchable", self._root), set)

    def _fetch_missing(self, commit: str) -> set[str]:
        remotes = re.findall(r"(?m)^remote\.(.+)\.promisor=true$", self.text("config", "--list"))
        remote = next(iter(remotes), None) or self.ask("config", "extensions.partialClone") or "origin"
        words = ["-c", "fetch.negotiationAlgorithm=noop", "fetch", "--quiet", "--no-tags", "--no-write-fetch-head"]
        words += ["--recurse-submodules=no", "--filter=blob:none", "--stdin", "--", remote]
        for _ in ("folders", "files"):  # A clone without trees learns of the files only in the second round.
            listed = self.ask("rev-list", "--objects", "--no-walk", "--missing=print", commit) or ""
            if not (missing := set(re.findall(r"(?m)^\?(\w+)", listed))):
                break
            try:
                with self._progress.task(f"Fetching the files of {commit[:10]}"):
                    self.run(*words, stdin="".join(f"{name}\n" for name in missing).encode())
            except ToolError as error:
                if self.ask("ls-tree", "-r", commit) is not None:
                    return missing  # A mirror may lack only large files, which few scripts read.
                message = f"{self._root} is a partial clone, and the files of {commit[:10]} cannot be fetched"
                raise TransientError(f"{message}: {reason_of(error)}.", "Use a full clone.") from None
        return set()

    @cached_property
    def _lender(self) -> Store | None:
        link = self._folder / BORROWS_FROM
        return Store(str(link.resolve()), self._progress) if link.exists() else None

    @cached_property
    def _object_folders(self) -> dict[str, str]:
        """Variables with which git also reads a local clone's submodules, and writes nothing into a partial one."""
        if not self.top:
            return {}
        others, fetched = clones.other_objects(self._folder, self.top), clones.fetched_objects(self._folder)
        others += [clones.common_folder(self._folder) / "objects"] if fetched else []
        quoted = ":".join('"{}"'.format(re.sub(r'["\\]', r"\\\g<0>", str(path))) for path in others)
        return {"GIT_ALTERNATE_OBJECT_DIRECTORIES": quoted} | (
            {"GIT_OBJECT_DIRECTORY": str(fetched)} if fetched else {}
        )

    @cached_property
    def _clone_here(self) -> tuple[Path, str]:
        return git_folder_of(self._local or "")

    @cached_property
    def _local(self) -> str | None:
        if not self.remote:
            return self._root
        # git's own settings may send a URL to a mirror on this disk.
        actual = git("ls-remote", "--get-url", "--", self._url).decode().strip()
        return actual if actual.startswith("/") else str(local_path(actual) or "") or None

    @cached_property
    def _folder(self) -> Path:
        if self._local:
            return self._clone_here[0]
        name = cache.digest(self._root.rstrip("/").removesuffix(".git"))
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


def git_folder_of(path: str) -> tuple[Path, str]:
    """The git folder of the clone that ``path`` is in, and the way from its top to ``path``, which ends in "/"."""
    hint = "Give --repo a clone's folder, or a URL."
    if not os.path.isdir(path):
        raise InputError(f"There is no repository at {path}.", hint)
    try:
        folder, _, prefix = os.fsdecode(git("-C", path, "rev-parse", "--absolute-git-dir", "--show-prefix")).partition(
            "\n"
        )
    except ToolError as error:
        raise InputError(f"{path} cannot be read as a git repository: {reason_of(error)}.", hint) from None
    return Path(folder), prefix.removesuffix("\n")


def reason_of(error: ToolError) -> str:
    lines = [line for line in redact(error.output).splitlines() if line.strip()] or ["git failed"]
    return lines[0].removeprefix("fatal: ").rstrip(".: ")
