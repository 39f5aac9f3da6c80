"""What an environment file says, and the gathering of it from single mentions of a package."""

from __future__ import annotations

import os
import re
import sys
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from urllib.parse import unquote, urlsplit

from msgspec import Struct
from packaging.markers import Marker
from packaging.requirements import Requirement
from packaging.utils import InvalidWheelFilename, canonicalize_name, parse_wheel_filename
from packaging.version import InvalidVersion, Version

from ..results.result import Note
from ..support.errors import InputError, placed
from ..support.index_settings import local_path
from ..support.text import some
from ..versions import candidate
from ..versions.packages import ALIASES, DISTRIBUTIONS, SUSPECTS, WELL_KNOWN, is_project, release_of

_LONGEST_WISH_LIST = 25
_SHORTEST_FREEZE = 40
_CUDA_RUNTIME = re.compile(
    r"nvidia-(.+-cu\d+|cu.+|nv.+|nccl)|cuda-(bindings|pathfinder|toolkit)|pytorch-(cuda|mutex|triton.*)|torchtriton"
)
#: Seen in freezes from Windows, macOS, Debian and conda, and not to be had from an index for Linux.
_ELSEWHERE = re.compile(
    r"pywin32|pypiwin32|pywinpty|(triton|bitsandbytes)-windows|windows-curses|pyobjc.*|pkg-resources|python-apt"
    r"|mkl-(fft|random|service)|conda(-.+)?|libmambapy|google-colab"
)
_BUILD = re.compile(r"(cu|cpu|rocm|xpu|pt\d|torch\d|cxx|computecanada).*")
#: Releases of these always have three numbers, so "4.46" names a series and not one release.
_THREE_NUMBERS = {
    *SUSPECTS,
    *["datasets", "huggingface-hub", "numpy", "safetensors", "tokenizers", "torchaudio", "torchvision"],
}


class Stated(Struct, kw_only=True, frozen=True):
    source: str  # the path, as given
    python: str | None = None  # such as "3.11"
    packages: dict[str, str] = {}  # normalised name to exact version
    requirements: list[str] = []  # PEP 508 lines that are not exact pins
    constraints: list[str] = []  # from ``-c`` files: they hold for a package that something else asks for
    conda_only: list[str] = []  # PEP 508 lines for conda's packages whose names may mean something else to pip
    builds: dict[str, str] = {}  # tags such as ``cu121``, which are not part of ``packages``
    local: list[str] = []  # projects and wheels on this disk: a path with any extras, or ``NAME @ file:...``
    unclear: dict[str, str] = {}  # packages with no single release, each with a sentence that says why
    inventory: bool = False  # it lists what happened to be installed, not what the script needs
    is_lock: bool = False  # a tool wrote it for a project, so the local projects in it are to be installed
    notes: list[Note] = []

    def require_published(self, names: Iterable[str]) -> None:
        """Name the first of these packages whose stated version does not exist, with the nearest that do.

        A dump of an environment may hold system builds of minor packages. Those give way to a release instead.
        """
        for name in sorted(self.packages.keys() & set(names)):
            if name in WELL_KNOWN or not self.inventory:
                with placed(self.source):
                    candidate(name, self.packages[name])

    def require_clear(self, names: Iterable[str]) -> None:
        """Refuse to go on if the version of one of these packages would be a guess."""
        if problems := [self.unclear[name] for name in sorted(self.unclear.keys() & set(names))]:
            raise InputError("\n".join(problems), "State one release, as in transformers==4.46.1.")


class NoVersions(InputError):
    """A file names no package to install. ``stated`` is what else it says."""

    def __init__(self, stated: Stated) -> None:
        hint = "Give the output of `pip freeze`, a requirements or lock file, or the path of a virtual environment."
        super().__init__(f"{stated.source} states no package versions", hint)
        self.stated = stated


class Gatherer:
    """Readers report each mention; ``finish`` settles repeats and conflicts."""

    def __init__(self, path: Path, takes_local: bool = False, folders: Sequence[Path] = ()) -> None:
        self.path, self._takes_local, self._folders = path, takes_local, folders
        self.constraints: list[str] = []
        self.conda_only: list[str] = []
        self.is_lock = False
        self._local: list[str] = []
        self._builds: dict[str, str] = {}
        self.where = str(path)  # Readers keep this at the line being read.
        self.python: str | None = None
        self.described = False  # Something other than requirement lines named a package.
        self.frozen = False  # The file looks like a listing of a whole environment.
        self._exact: dict[str, dict[Version, str]] = defaultdict(dict)
        self._from_conda: dict[str, Version] = {}
        self._vague: dict[str, list[tuple[str, str]]] = defaultdict(list)  # the numbers given, and the sentence
        self._requirements: list[Requirement] = []
        self._pythons: set[str] = set()
        self._skipped: dict[str, list[str]] = defaultdict(list)

    def version(self, name: str, text: str, *, pinned: bool = False, conda: bool = False) -> None:
        """``pinned``: stated with ``==``, which pip reads as one release even when it is short."""
        name = real_name(name)
        if not re.fullmatch(r"[a-z0-9-]+", name):
            raise InputError(f"{self.where}: {name[:80]!a} is not a package name")
        if name == "python":
            self._python(text)
            return
        if _CUDA_RUNTIME.fullmatch(name) or _ELSEWHERE.fullmatch(name):
            self.frozen = True
            return
        try:
            version = Version(text)
        except InvalidVersion:
            self.vague(name, text, "which is not one release")
            return
        public = Version(version.public)
        if version.is_devrelease or (version.local and not _BUILD.fullmatch(version.local)):
            self.vague(name, text, "a development build that could be any of many commits")
        elif len(version.release) < 3 and name in _THREE_NUMBERS and not pinned:
            self.vague(name, text, "which could be any release of that series")
        elif conda:
            self._from_conda[name] = public
        else:
            if len(version.release) < 3 and name in _THREE_NUMBERS and public.base_version == str(public):
                public = Version(".".join(map(str, (*version.release, 0, 0)[:3])))
                self.skip("Read as pip reads it", f"{name}=={text} is {public}")
            if version.local:
                self._builds[name] = version.local
                self.skip("The build tag is not used", f"{name} {text}")
            self._exact[name].setdefault(public, self.where)

    def from_conda(self, name: str, version: str, build: str) -> None:
        """conda also lists C libraries, whose names mean something else, or nothing, to pip."""
        from_pip = build.lower().startswith("pypi")
        if from_pip or "py" in build.lower() or real_name(name) in {*WELL_KNOWN, "python"}:
            self.version(name, version, conda=not from_pip)
        else:
            self.conda_only.append(f"{name}=={version}")

    def vague(self, name: str, text: str, why: str) -> None:
        numbers = re.fullmatch(r"v?([\d.]*?)(?:\.[x*]|\+)?|[a-z ]+", text.lower())
        stem = text if numbers is None else numbers[1] or ""
        self._vague[real_name(name)].append((stem, f"{self.where}: {real_name(name)} is given as {text!r}, {why}."))

    def requirement(self, requirement: Requirement) -> None:
        name = requirement.name = real_name(requirement.name)
        if requirement.marker and not self.applies(requirement.marker):
            return
        specifiers = list(requirement.specifier)
        if requirement.url:
            self._url(requirement)
        elif len(specifiers) == 1 and specifiers[0].operator in ("==", "===") and "*" not in specifiers[0].version:
            self.version(name, specifiers[0].version, pinned=True)
            if requirement.extras:
                self._requirements.append(Requirement(f"{name}[{','.join(requirement.extras)}]"))
        elif name == "python":
            if len(specifiers) == 1 and specifiers[0].operator == "==":
                self._python(specifiers[0].version)
        elif not _CUDA_RUNTIME.fullmatch(name):
            self._requirements.append(requirement)

    @property
    def has_unpinned(self) -> bool:
        return bool(self._requirements)

    def local(self, name: str, location: str) -> None:
        """A package installed from a folder on somebody's machine."""
        if real_name(name) in SUSPECTS:
            self.vague(name, location, "a local copy whose version is not known")
        else:
            self.skip("Local packages are left out", name)

    def take_local(self, place: str, beside: Path, name: str = "") -> bool:
        """Keep a path or a ``file:`` URL if a project or a wheel is there, beside the file or in one of the folders."""
        place, bracket, extras = place.partition("[")
        named = local_path(place) or Path(os.path.expanduser(place))
        # A lock that was copied away from its project must not take the current folder's for it.
        folders = [beside, *(folder for folder in self._folders if folder.is_absolute() or not self.is_lock)]
        for path in (folder / named for folder in folders if self._takes_local and "://" not in str(named)):
            if is_project(path) or (path.is_file() and release_of(path.name)):
                path = path.resolve()
                self._local.append(f"{name} @ {path.as_uri()}" if name else f"{path}{bracket}{extras}")
                return True
        return False

    def skip(self, reason: str, what: str) -> None:
        self._skipped[reason].append(what)

    def applies(self, marker: Marker) -> bool:
        """Whether a line is meant for this platform and the stated Python, or else ours."""
        python = self.python or f"{sys.version_info.major}.{sys.version_info.minor}"
        try:
            return marker.evaluate({"python_version": python, "python_full_version": f"{python}.99"})
        except (ValueError, KeyError):
            return True

    def _url(self, requirement: Requirement) -> None:
        url = requirement.url or ""
        if not url.startswith("file:") and "://" in url:
            self._requirements.append(requirement)
            return
        extras = f"[{','.join(requirement.extras)}]" if requirement.extras else ""
        if self.take_local(url, self.path.parent, requirement.name + extras):
            return
        self.frozen = True
        try:
            version = parse_wheel_filename(unquote(urlsplit(url).path).rpartition("/")[2])[1]
        except (InvalidWheelFilename, ValueError):
            self.local(requirement.name, url)
        else:
            self.version(requirement.name, str(version), pinned=True)

    def _python(self, text: str) -> None:
        if minor := re.match(r"v?(3\.\d{1,2})(?!\d)", text):
            self._pythons.add(minor[1])
            self.python = minor[1]

    def as_constraints(self) -> list[str]:
        pins = [f"{name}=={version}" for name, versions in self._exact.items() for version in versions]
        ranges = [f"{line.name}{line.specifier}" for line in self._requirements if line.specifier]
        return [*self.constraints, *pins, *ranges]

    def finish(self) -> Stated:
        for name, version in self._from_conda.items():  # pip installs over conda, so its version is the one imported.
            self._exact.setdefault(name, {version: self.where})
        packages, unclear = {}, {}
        for name, versions in self._exact.items():
            if len(versions) == 1:
                packages[name] = str(next(iter(versions)))
            else:
                places = " and ".join(f"{version} ({where})" for version, where in versions.items())
                unclear[name] = f"{name} is given more than one version: {places}."
        for name, mentions in self._vague.items():
            for stem, sentence in mentions:
                # "torch 2.4" or "the latest torch" is no conflict with a 2.4.0 stated elsewhere.
                if name not in packages or (stem and not f"{packages[name]}.".startswith(f"{stem}.")):
                    packages.pop(name, None)
                    unclear.setdefault(name, sentence)
        if "torch" in packages or "torch" in unclear:
            packages.pop("triton", None)  # Each torch needs its own.
        lines = [each for each in self._requirements if each.name not in packages or each.extras]
        if len(self._pythons) > 1:
            self.python = None
            self.skip("Several Pythons are named, so none is used", " and ".join(sorted(self._pythons)))
        is_empty = not (packages or lines or unclear or self._local or self.constraints)
        if is_empty and (self.described or self._skipped):
            raise NoVersions(Stated(source=str(self.path), python=self.python, conda_only=self.conda_only))
        if is_empty:
            self.skip("It adds nothing", "no package is named")

        names = {*packages, *unclear, *(each.name for each in lines)}
        short_and_safe = len(names) <= _LONGEST_WISH_LIST and names <= set(DISTRIBUTIONS.values())
        dump = self.described or self.frozen or (len(packages) >= _SHORTEST_FREEZE and len(lines) < len(packages) // 8)
        notes = [Note("environment", f"{self.path}: {why}: {some(what)}.") for why, what in self._skipped.items()]
        return Stated(
            source=str(self.path),
            python=self.python,
            packages=dict(sorted(packages.items())),
            requirements=sorted(set(map(str, lines))),
            constraints=self.constraints,
            conda_only=self.conda_only,
            builds=self._builds,
            local=self._local,
            is_lock=self.is_lock,
            unclear=unclear,
            inventory=dump and not short_and_safe,
            notes=notes + [Note("unclear-version", sentence) for sentence in unclear.values()],
        )


def real_name(name: str) -> str:
    """What an index calls the package that conda or a person calls ``name``."""
    plain = canonicalize_name(name.strip().replace(" ", "-"))
    return ALIASES.get(plain, plain)
