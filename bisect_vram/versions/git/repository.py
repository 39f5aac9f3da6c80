"""A package's repository: its revisions as candidates, and the chains of commits between them."""

from __future__ import annotations

import re
from collections.abc import Sequence
from datetime import datetime, timezone
from functools import cached_property
from pathlib import Path

from packaging.version import Version

from ...results.labels import is_commit, short
from ...results.result import Commit
from ...support import cache, freshness
from ...support.errors import InputError
from ...support.progress import Progress
from .. import ranges
from ..candidate import Candidate
from ..index import parse_version
from ..packages import REPOSITORIES, normalize
from . import history, links, trees
from .store import Store

#: A tag, a branch, a hash, or a candidate: a commit, or a release that stands for its tag.
Revision = str | Candidate


class Repository:
    def __init__(self, package: str, store: Store) -> None:
        self.package = package
        self.store = store

    @classmethod
    def open(cls, package: str, repo: str | None = None, progress: Progress | None = None) -> Repository:
        """Cheap: nothing is cloned until something is asked that the cache cannot answer."""
        package = normalize(package)
        place = links.public_repository(package) if repo is None else repo
        return cls(package, Store(place, progress or Progress()))

    def candidate(self, revision: Revision) -> Candidate:
        if isinstance(revision, Candidate) and revision.commit:
            return revision
        commit = self.resolve(revision)
        return self._describe([commit], history.read(self.store, [commit], ancestors=False))[0]

    def tag_of(self, version: str) -> Candidate:
        """The commit that a release was tagged at."""
        wanted = parse_version(version.partition("+")[0])
        if wanted not in self._release_tags():
            self.store.refresh(required=True)
        tags = self._release_tags()
        if wanted is None or wanted not in tags:
            raise InputError(f"{self.store.place} has no tag for {self.package} {version}.", self._near(version))
        return self.candidate(tags[wanted][1])

    def releases(self, *, refresh: bool = False) -> list[Candidate]:
        """The release tags, in the order of their versions."""
        if refresh:
            self.store.refresh()
        commits = list(dict.fromkeys(commit for _, commit in self._release_tags().values()))
        return self._describe(commits, history.read(self.store, commits, ancestors=False)) if commits else []

    def versions(self) -> list[str]:
        """The versions of the release tags as of now, in order."""
        self.store.refresh()
        return [str(version) for version in self._release_tags()]

    def newest_tag(self, as_of: datetime | None = None) -> Candidate:
        """The highest release that existed at a moment, or now."""
        found = self.releases()
        if as_of is None or not any(tag.date and tag.date > as_of for tag in found):
            found = self.releases(refresh=True)
        found = [tag for tag in found if as_of is None or (tag.date and tag.date <= as_of)]
        if not found:
            when = f" as of {as_of:%Y-%m-%d}" if as_of else ""
            raise InputError(f"{self.store.place} has no release tag{when}.", "Name a branch or a commit instead.")
        return ([tag for tag in found if not self._is_prerelease(tag)] or found)[-1]

    def select(self, asked: ranges.Range, paths: Sequence[str] = (), *, pre: bool = False) -> list[Candidate]:
        """A list in order of age, the line between two ends, or for ``..B`` the release tags up to B."""
        if not asked.span:
            commits = list(dict.fromkeys(self.resolve(name) for name in asked.names))
            graph = history.read(self.store, commits)
            age: dict[str, int] = {}  # Clocks disagree, but no commit is older than its parents.
            for name, node in graph.items():
                age[name] = max([node.time, *(age[parent] + 1 for parent in node.parents if parent in age)])
            return ranges.at_least_two(self._describe(sorted(commits, key=age.__getitem__), graph), asked)
        if not asked.names[0]:
            return ranges.at_least_two(self._tags_up_to(self.candidate(asked.names[1]), pre), asked)
        first, last = self.resolve(asked.names[0]), self.resolve(asked.names[1] or "HEAD")
        low, high = (self._version(name) for name in asked.names)
        tags = self._release_tags()
        by_version = low and high and low in tags and high in tags and low > high
        if first != last and (by_version or self.descends(last, first)):
            raise ranges.reversed_range(ranges.Range((asked.names[0], asked.names[1] or "HEAD"), span=True))
        return ranges.at_least_two(self.line(first, last, paths), asked)

    def line(self, a: Revision, b: Revision, paths: Sequence[str] = ()) -> list[Candidate]:
        """From ``a`` to ``b``, both included, each commit a parent of the next.

        The one exception is an ``a`` on a side branch: the fork point follows it, and is not to blame for a
        difference between the two.
        """
        first, last = self.resolve(a), self.resolve(b)
        fork = self._fork(first, last)
        if fork is None:
            raise InputError(f"{short(first)} and {short(last)} have no history in common.", self._shallow_hint())
        return self._chain([first] if first != fork else [], fork, last, [], paths)

    def sides(self, before: Revision, after: Revision, paths: Sequence[str] = ()) -> list[list[Candidate]]:
        """What a merge added to its parent ``before``: for each other parent, fork point to parent to merge.

        The fork point lacks what ``before`` gained since, so the last step of a chain can differ for that
        reason alone. Only a change before that step lies on the side.
        """
        known, merge = self.resolve(before), self.candidate(after)
        others = [parent for parent in merge.parents if parent != known] if known in merge.parents else []
        forks = ((self._fork(known, parent), parent) for parent in others)
        return [self._chain([], fork, tip, [merge.label], paths) for fork, tip in forks if fork and fork != tip]

    def descends(self, ancestor: Revision, descendant: Revision) -> bool:
        older = self.resolve(ancestor)
        return self._fork(older, self.resolve(descendant)) == older

    def already_has(self, revision: Revision, commit: Revision) -> bool:
        """Whether ``revision`` holds that commit, or a cherry-pick of it."""
        name = self.resolve(commit)
        lacking = self.store.ask("cherry", self.resolve(revision), name, f"{name}^")
        return self.descends(name, revision) or (lacking or "").startswith("-")

    def extract(self, commit: Revision, paths: Sequence[str] = ()) -> Path:
        """A cached folder with those of ``paths`` that the commit has; all its files if there are no paths."""
        return trees.extract(self.store, trees.under(self.files(commit), paths))

    def files(self, commit: Revision) -> trees.Tree:
        name = self.resolve(commit)
        self._look_up(name)
        return trees.read(self.store, name)

    def resolve(self, revision: Revision) -> str:
        """A full hash."""
        if isinstance(revision, Candidate):
            return revision.label if revision.commit else self.tag_of(revision.label).label
        if is_commit(revision) and (cache.area("git") / f"seen-{self._key(revision)}").exists():
            return revision
        commit = self._look_up(ranges.checked(revision))
        (cache.area("git") / f"seen-{self._key(commit)}").touch()
        return commit

    def _key(self, *what: object) -> str:
        return cache.digest(self.package, self.store.place, what)

    def _refresh_if_asked(self) -> None:
        """Tags are taken never to move, except under ``--fresh``."""
        if not freshness.trusts():
            freshness.once(("fetch", self.store.place), self.store.refresh)

    def _look_up(self, name: str) -> str:
        self._refresh_if_asked()
        if name == ranges.LATEST and self._release_tags():
            return self.newest_tag().label
        if found := self._fixed(name):
            return found
        self.store.refresh(required=self._verify(name) is None)  # A branch may have moved.
        if not self._verify(name) and (is_commit(name) or re.fullmatch(r"(refs/)?pull/\d+/(head|merge)", name)):
            self.store.fetch_one(name)
        if found := self._fixed(name) or self._verify(name) or self._verify(f"origin/{name}"):
            return found
        hint = self._shallow_hint() or self._near(name)
        if re.fullmatch(r"[0-9a-f]{4,}", name) and self.store.ask("rev-parse", f"--disambiguate={name}"):
            hint = "If this is the start of a hash, give more of it."
        raise InputError(f"{self.store.place} has no tag, branch or commit named {name}.", hint)

    def _fixed(self, name: str) -> str | None:
        """What a name that cannot move stands for: a tag, a release or a hash."""
        if not is_commit(name):
            if found := self._verify(f"refs/tags/{name}"):
                return found
            if (version := self._version(name)) and (tag := self._release_tags().get(version)):
                return tag[1]
        found = self._verify(name)
        return found if found and found.startswith(re.split(r"[~^]", name.lower())[0]) else None

    def _verify(self, name: str) -> str | None:
        found = self.store.ask("rev-parse", "--quiet", "--verify", f"{name}^{{commit}}")
        return found if found and is_commit(found) else None

    def _fork(self, one: str, other: str) -> str | None:
        return self.store.ask("merge-base", one, other)

    def _version(self, tag: str) -> Version | None:
        name = re.escape(self.package).replace(r"\-", "[-_.]")
        return parse_version(re.sub(rf"^({name}|release|rel|version)[-_/@]", "", tag, flags=re.IGNORECASE))

    def _is_prerelease(self, tag: Candidate) -> bool:
        version = self._version(tag.tag or "")
        return version is not None and version.is_prerelease

    def _release_tags(self) -> dict[Version, tuple[str, str]]:
        """Version to tag and commit, in order."""
        self._refresh_if_asked()
        fields = "--format=%(refname:strip=2) %(objecttype) %(objectname) %(*objecttype) %(*objectname)"
        found = {}
        for line in filter(None, self.store.text("for-each-ref", fields, "refs/tags").split("\n")):
            tag, *objects = filter(None, line.split(" "))
            version = self._version(tag)
            commit = objects[-1] if objects[-2] == "commit" else version and self._verify(f"refs/tags/{tag}")
            if version and commit:
                found[version] = (tag, commit)
        return dict(sorted(found.items()))

    def _tags_up_to(self, last: Candidate, pre: bool) -> list[Candidate]:
        tags = self.releases()
        if last.tag:
            earlier = tags[: [tag.label for tag in tags].index(last.label)]
        else:
            earlier = [tag for tag in tags if tag.date and last.date and tag.date <= last.date]
        return [*(tag for tag in earlier if pre or not self._is_prerelease(tag)), last]

    def _near(self, name: str) -> str:
        tags = self._release_tags()
        near = ranges.nearest([str(version) for version in tags], str(self._version(name)))
        return f"The nearest tags are {', '.join(tags[Version(label)][0] for label in near)}." if near else ""

    def _shallow_hint(self) -> str:
        shallow = self.store.ask("rev-parse", "--is-shallow-repository") == "true"
        return "The clone is shallow: run `git fetch --unshallow --tags` in it." if shallow else ""

    def _chain(self, head: list[str], fork: str, tip: str, tail: list[str], paths: Sequence[str]) -> list[Candidate]:
        tips = [*filter(None, [self._verify("HEAD")]), *tail, tip, *head]
        entry = cache.area("git") / f"line-{self._key(head, fork, tip, tail, paths, self._front)}"
        found = cache.load(entry, list[Candidate])
        if found is None:
            graph = history.read(self.store, tips)
            names = [*head, *history.chain(graph, fork, tip), *tail]
            likely = history.touching(self.store, names, trees.cleaned(paths))
            found = self._describe(names, graph, tips, likely)
            cache.store(entry, found)
        return found

    @cached_property
    def _front(self) -> str | None:
        """The repository's page on the web."""
        place = self.store.place
        if self.store.remote and (found := links.home(place)):
            return found
        return REPOSITORIES.get(self.package) or links.home(
            self.store.ask("config", "--get", "remote.origin.url") or ""
        )

    def _unpushed(self, names: Sequence[str]) -> set[str]:
        """The commits that only this clone has. A mirror tracks no remote, and is taken to hold just the project's."""
        if not (self._front and self.store.ask("for-each-ref", "--count=1", "refs/remotes")):
            return set()
        asked = "".join(f"{name}\n" for name in names).encode()
        return set(self.store.text("rev-list", "--stdin", "--not", "--remotes", "--tags", stdin=asked).split())

    def _describe(
        self, names: Sequence[str], graph: history.Graph, tips: Sequence[str] = (), likely: set[str] | None = None
    ) -> list[Candidate]:
        numbers = history.pull_requests(graph, tips or names)
        tags = {commit: tag for tag, commit in self._release_tags().values()}
        unpushed = self._unpushed(names)
        fronts = {name: None if name in unpushed else self._front for name in names}
        dates = {name: datetime.fromtimestamp(graph[name].time, timezone.utc) for name in names}
        return [
            Candidate(
                package=self.package,
                label=name,
                date=dates[name],
                repo=self.store.place,
                commit=Commit(
                    hash=name,
                    subject=graph[name].subject,
                    date=dates[name].isoformat(),
                    url=links.commit_url(fronts[name], name),
                    pull_request=links.pull_request_url(fronts[name], numbers[name]),
                ),
                likely=name in (likely or ()),
                parents=graph[name].parents,
                tag=tags.get(name),
            )
            for name in names
        ]
