"""A repro, loaded and with its variant applied: all that is needed to run it in an environment."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct, field

from ..guest.protocol import SdScriptsSettings
from ..results.metrics import DEFAULT
from ..results.result import Note
from ..support import shipped

#: ``{name}``, or ``{{name}}``, which stands for the text ``{name}``. Other braces, as in JSON, are plain text.
PLACE = re.compile(r"\{(?P<escaped>\{[A-Za-z_][\w-]*\})\}|\{(?P<name>[A-Za-z_][\w-]*)\}", re.ASCII)
COMMAND = "--command "  # A repro's name that begins with this is a command line.
BUILT_IN_PLACES = ("repro", "scratch")


def fill(text: str, places: Mapping[str, str]) -> str:
    """Put paths in place of ``{FIXTURE}``, ``{repro}`` and ``{scratch}``."""
    return PLACE.sub(lambda match: match["escaped"] or places.get(match["name"], match[0]), text)


class Fixture(Struct, kw_only=True, frozen=True):
    """An input made locally. ``{NAME}`` in the arguments and variables stands for its path."""

    kind: str
    options: dict[str, Any] = {}
    real: str | None = None  # a path or Hub name that takes its place


class Substitute(Struct, kw_only=True, frozen=True):
    """What stands in for a model or a data set, at the Hub id or the path where the script looks for it."""

    source: str  # of a model: a shipped shape, an absolute path or a Hub id
    data: Fixture | None = None
    assumed: bool = False  # it is used only on the virtual GPU, and only if the real one is missing


class Upstream(Struct, kw_only=True, frozen=True):
    """The script is in a package's repository, and is taken from the revision under test."""

    package: str
    paths: list[str]  # what to extract beside the package itself; commits that touch them are tried first


class InCheckout(Struct, kw_only=True, frozen=True):
    """The repro lies or starts in a checkout of the package under test, and sees it as it is at that commit."""

    package: str
    folder: str  # the checkout's top
    copy: str = ""  # what stands in for it, once a run has been moved there
    borrowed: list[str] = []  # the files of the repro itself that the commit lacks
    borrowed_files: dict[str, tuple[str, bool]] = {}  # those that another commit lends, as entries of its tree
    untracked: list[str] = []  # files and folders whose untracked content is lent, like ignored data
    ignoring: str = ""  # names the rules by which git ignores files, since they say what is lent


class PerCommit(Struct, kw_only=True, frozen=True):
    """Each commit of the package under test brings its own environment. Paths are relative to the repository's top."""

    package: str
    repro: Workload | None = None  # as it was loaded, from the working tree
    newest: str = ""  # the commit that lends the repro to those that lack it
    top: str = ""  # of the user's checkout, if there is one
    given_files: dict[str, str] = {}  # the ``-r`` files that are in the repository, by the path that was typed
    with_: dict[str, list[str]] = {}  # for commits whose ``[tool.bisect-vram]`` differs: all of ``--with``
    # What differs between the commits:
    changed_files: list[str] = []  # requirements and lock files
    optional: list[str] = []  # requirements of extras and dependency groups, as ``GROUP: NAME``
    moved: list[str] = []  # packages
    lowest: list[str] = []  # those of them that get the oldest release which each commit allows
    latest: list[str] = []  # those that get the newest, even if it is later than the environment's date


class Workload(Struct, kw_only=True, frozen=True):
    name: str  # with ``:VARIANT``
    description: str = ""
    folder: str  # absolute: the repro's folder, or the script's
    script: str | None = None  # absolute, or relative to the upstream tree
    module: str | None = None  # run as ``python -m``, in place of a script
    command: str | None = None  # a line for the shell, in place of a script; the arguments are added to its end
    command_scripts: list[str] = []  # the Python files that it names, relative to ``folder``
    is_suite: bool = False  # its command runs pytest
    tests: list[str] = []  # the ids of the only ones of them to run
    defined_in: str = ""  # absolute, for a repro of the user's: its repro file, notebook or shell script
    upstream: Upstream | None = None
    checkout: InCheckout | None = None
    per_commit: PerCommit | None = None
    args: list[str] = []  # ``{FIXTURE}``, ``{repro}`` and ``{scratch}`` are filled in
    user_args: list[str] = []  # from the command line: appended as they are
    env: dict[str, str] = {}
    variables: dict[str, str] = {}  # a remedy's, which win over the user's
    #: The text that the run, and nothing else, sees in a file. Its path is absolute, or begins in site-packages.
    edits: dict[str, str] = {}
    data_folders: list[str] = []  # for a script of the user's: the folder that it starts in, and its own
    launcher: Literal["python", "accelerate", "torchrun"] = "python"
    launcher_args: list[str] = []
    processes: int = 1
    devices: int = 1  # cards that each run needs, when more than ``processes``
    stop_after_steps: int | None = None
    repeat: int = 1  # how often the script runs in one process, for ``growth``
    requirements: list[str] = []  # always hold, unless ``--with`` or the version under test names the same package
    of_project: list[str] = []  # for a suite: its project, what that needs for its tests, and pytest's plug-ins
    guessed: list[str] = []  # those of ``requirements`` that were inferred from the script
    unmet: list[str] = []  # imported by the script but not installed on a guess; a stated environment may supply them
    requires_python: str | None = None
    as_of: str | None = None  # the date to resolve at when no version says otherwise
    packages: list[str] = []  # ``run --package`` without ``--repro`` picks it for these
    fixtures: dict[str, Fixture] = {}
    stand_ins: dict[str, Substitute] = {}
    sd_scripts: SdScriptsSettings | None = None  # what is changed in a run of sd-scripts; its values are filled in
    metrics: list[str] = field(default_factory=lambda: list(DEFAULT))
    open_ended: bool = False  # nobody chose the metrics, so others are looked at when these show nothing
    untrusted: bool = False  # a stranger wrote it, so it is not handed the user's tokens
    notes: list[Note] = []
    project: str | None = None  # for a scenario of the survey: the package that it tests
    shared_imports: str = ""  # an ``import`` statement that may be run once, ahead of all the scenarios that have it

    @property
    def shipped(self) -> bool:
        """Its folder is ours and holds all that it reads, so it is the same on every machine."""
        return self.project is not None or Path(self.folder).is_relative_to(shipped.folder("repros"))

    @property
    def scripts(self) -> list[Path]:
        """The Python files that it starts from."""
        names = filter(None, [self.script, *self.command_scripts])
        return [Path(os.path.normpath(os.path.join(self.folder, name))) for name in names]

    @property
    def programs(self) -> list[Path]:
        """The shell scripts and the modules that it names, and that lie where it starts."""
        line = f"-m {self.module}" if self.module else self.command or ""
        names = re.findall(r"[\w./-]+\.sh\b", line)
        for module in re.findall(r"(?<!\S)-m\s+([\w.]+)", line):
            names += [module.replace(".", "/") + end for end in (".py", "/__main__.py")]
        paths = (Path(os.path.normpath(Path(start, name))) for start in self.data_folders[:1] for name in names)
        return [path for path in paths if path.is_file()]

    @property
    def moves_with_package(self) -> bool:
        """Whether its script is among the files of the revision under test."""
        top = self.checkout and self.checkout.folder
        return bool(self.upstream or (top and any(path.is_relative_to(top) for path in self.scripts)))

    def paths_in(self, package: str) -> list[str]:
        """Where its script lies in that package's repository, if it comes from there."""
        return self.upstream.paths if self.upstream and self.upstream.package == package else []
