"""One version that can be measured: a release on an index, or a commit."""

from __future__ import annotations

from datetime import datetime

from msgspec import Struct

from ..results.labels import short
from ..results.result import Commit
from .packages import GIT_ONLY


class Candidate(Struct, kw_only=True, frozen=True):
    package: str
    label: str  # a version, or a full hash
    date: datetime | None = None  # aware; the last upload of a release, the committer's date of a commit
    yanked: bool = False
    requires_python: str | None = None
    repo: str | None = None  # of a commit: the URL or path that it came from
    commit: Commit | None = None
    likely: bool = False  # the commit touches the repro's paths
    parents: tuple[str, ...] = ()  # of a commit, in git's order
    tag: str | None = None  # a release tag that points at the commit
    folder: str | None = None  # the commit is a snapshot of this folder
    name: str | None = None  # what the user calls the commit, such as its branch

    @property
    def title(self) -> str:
        """The label of its points and changes."""
        return self.name or self.label

    @property
    def release(self) -> str:
        """Its tag, for a project whose tags are its only releases."""
        return (self.tag or "") if self.package in GIT_ONLY else ""

    def shown(self, label: str = "") -> str:
        """The package and this version in a message, or a ``label`` that holds this version."""
        return f"{self.package} {short((label or self.label).replace(self.label, self.release or self.label))}"
