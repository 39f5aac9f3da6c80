"""Dockerfiles, install scripts and tools' settings: which of them set up the environment that is measured.

Nothing says that a user runs any one of them, so a version in them holds only if the change moves it.
"""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import permutations
from pathlib import PurePosixPath

from ...envfiles import mentions
from ...envfiles.mentions import Mention
from ...support import freshness
from ...versions.git import trees
from ...versions.git.store import Store
from ...versions.packages import WELL_KNOWN
from ..commits.projects import PACKAGING_FILES
from . import listings

_NAMES = re.compile(
    r"(?i).*((docker|container)file.*|\.(toml|ya?ml|ini|sh|bash|sbatch|slurm|def|mk|env))|(make|just)file"
    r"|noxfile\.py|\.?devcontainer\.json|\.tool-versions|runtime\.txt|pipfile"
)
#: A word of a path or a table's name that shows it to be for another job, or for another platform.
_ANOTHER_JOB = re.compile(
    r"(?i)(?<![a-z])(docs?|documentation|(read)?thedocs|mkdocs|lint(ing|ers?)?|style|quality|typing|mypy|pre-commit"
    r"|publish|cibuildwheel|build-(system|constraint|dependencies)|hatch\.build|osx|macos|win|windows)(?![a-z])"
)
_READ_ELSEWHERE = re.compile(r"(project|tool\.(bisect-vram|setuptools))(\.|$)")
#: These try many environments, so only a version that takes the place of another is a move.
_TEST_RUNNERS = re.compile(r"(.*/)?(\.(github|gitlab|circleci|travis)|tox\.|noxfile)|.*: tool\.tox")
#: Libraries use these if they find them, so one that the change moves is installed though nothing asks for it.
_USED_IF_FOUND = ("accelerate", "bitsandbytes", "flash-attn", "peft", "xformers")


def is_setup_file(name: str) -> bool:
    return bool(_NAMES.fullmatch(posixpath.basename(name)))


def is_library(package: str) -> bool:
    """Its users install it by its packaging. Its Dockerfiles and scripts are for its own tests."""
    return package in WELL_KNOWN


def sets_up(file: str, tree: trees.Tree, folders: Sequence[str], only_own: bool) -> bool:
    """Whether a file is for the projects and the repro in ``folders``. With ``only_own``, only their TOML is."""
    ours = {each for folder in map(PurePosixPath, folders) for each in (folder, *folder.parents)}
    others = [folder for folder in PurePosixPath(file).parents if folder not in ours]
    if only_own:
        return not others and file.endswith(("pyproject.toml", "uv.toml"))
    path = str(PurePosixPath(file).relative_to(PurePosixPath(file).parents[len(others)]))
    if _ANOTHER_JOB.search(path) or listings.SAMPLES.search(path):
        return False
    for folder in others:
        names = [posixpath.basename(name) for name in tree if posixpath.dirname(name) == str(folder)]
        is_an_app = "requirements.txt" in names and any(name.endswith(".py") for name in names)
        if (is_an_app and listings.find(tree, folders)[0]) or not {*PACKAGING_FILES, "package.json"}.isdisjoint(names):
            return False
    return True


def read(store: Store, tree: trees.Tree, file: str) -> list[Mention]:
    def find() -> list[Mention]:
        text = listings.text_of(store, tree, file)
        if is_setup_file(file) and not re.search(r"[-.]lock\b|pylock", file):
            with suppress(ValueError, AttributeError, RecursionError):  # No tool can install from it either.
                return mentions.read(file, text)
        return mentions.cuda_builds(text)

    found = freshness.once(("mentions", file, tree[file].blob), find)
    return [each for each in found if not _READ_ELSEWHERE.match(each.place)]


def installs(file: str, mention: Mention, has_uv_lock: bool) -> bool:
    """Whether a package that the change moves is installed. Any other only has that version if it is asked for."""
    if mention.place in ("dependency-groups.dev", "tool.uv.dev-dependencies"):
        return has_uv_lock  # uv installs these by default.
    is_recipe = (is_setup_file(file) or listings.is_listing(file)) and not file.endswith("pyproject.toml")
    return is_recipe and mention.name in _USED_IF_FOUND


def moved(sides: Iterable[tuple[trees.Tree, dict[str, list[Mention]]]]) -> list[str]:
    """The keys of ``Side.optional`` that the change moves, given each side's files and its ``optional``."""
    keys = set()
    for (ours, mine), (theirs, other) in permutations(sides, 2):
        said, replaced = _only_in(mine, other), _only_in(other, mine)
        for key, name in said.items():
            file = key.partition(": ")[0]
            if _TEST_RUNNERS.match(key):
                is_a_move = key in replaced
            else:  # A file that only one side has is one more way to install, unless it takes another's place.
                is_a_move = (file in ours) == (file in theirs) or name in replaced.values()
            if is_a_move:
                keys.add(key)
    return sorted(keys, key=lambda key: (".python-version" in key, key))


def _only_in(ours: dict[str, list[Mention]], theirs: dict[str, list[Mention]]) -> dict[str, str]:
    """The keys at which one side says something that the other does not, each with its package."""
    return {
        key: each.name
        for key, found in ours.items()
        for each in found
        if each not in theirs.get(key, []) and not _ANOTHER_JOB.search(each.place)
    }
