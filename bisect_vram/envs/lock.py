"""An environment as a value, before and after it is built."""

from __future__ import annotations

from pathlib import Path

from msgspec import Struct

from ..results.result import Moves, Note
from ..support.cache import digest

#: Names the releases of torch to choose among, in place of those that are downloaded already.
TORCHES_VARIABLE = "BISECT_VRAM_TORCHES"


class Source(Struct, kw_only=True, frozen=True):
    """A package taken from a commit."""

    package: str
    repo: str  # ends in ``#subdirectory=FOLDER`` for a project below the repository's top
    commit: str
    part_of: str = ""  # the package under test, if this is another project of its repository and moves with it
    lacking: tuple[str, ...] = ()  # the commit's submodules that the clone does not have, as ``PATH@COMMIT``
    tag: str = ""  # for a project that is on no index: the release that this commit is


class Lock(Struct, kw_only=True, frozen=True):
    """Everything that an environment holds. Any machine can build it."""

    python: str  # such as "3.11"
    packages: dict[str, str]  # normalised name to version, or to a direct URL
    sources: list[Source] = []
    stand_ins: list[str] = []  # packages that were asked for, and that the virtual GPU supplies as a script runs
    torch_backend: str | None = None
    interpreter: str | None = None  # when ``--python`` gave a path
    as_of: str | None = None  # the instant that it was resolved at
    later: dict[str, str] = {}  # packages allowed past that instant, and until when
    torch_reused: bool = False  # its torch is not that of its date, but one that was at hand
    claims: dict[str, str] = {}  # in a control: versions that packages report in place of their own
    patched: dict[str, bytes] = {}  # in a proof: the content of files that replace the installed or upstream ones
    moved: Moves = {}  # how it differs from the lock that it was derived from
    notes: list[Note] = []

    @property
    def versions(self) -> dict[str, str]:
        """Every package, those from commits included."""
        return dict(sorted({**self.packages, **{source.package: source.commit for source in self.sources}}.items()))

    @property
    def key(self) -> str:
        """Equal for equal content, however it was arrived at."""
        commits = sorted(
            (each.package, each.commit, *each.repo.split("#subdirectory=")[1:], *each.lacking) for each in self.sources
        )
        edits = [*sorted(self.claims.items()), *sorted(self.patched.items())]
        return digest(self.python, self.packages, commits, self.torch_backend, self.interpreter, *edits)


class Environment(Struct, kw_only=True, frozen=True):
    """A built environment, ours or the user's."""

    executable: Path
    python: str
    site_packages: list[Path]
    packages: dict[str, str]

    @property
    def versions(self) -> dict[str, str]:
        return self.packages
