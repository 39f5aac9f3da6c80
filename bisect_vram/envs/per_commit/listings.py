"""A commit's requirements and lock files: which there are, and what they say."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from ...envfiles import Stated, read_environment
from ...envfiles.mentions import yaml_in
from ...envfiles.stated import NoVersions
from ...support import freshness
from ...support.errors import Error, InputError
from ...versions.git import Repository, trees
from ...versions.git.store import Store
from ..commits.projects import PACKAGING_FILES

#: These list every extra and platform, so the project's own requirements say which of their packages to install.
PROJECT_LOCKS = ("pdm.lock", "poetry.lock", "uv.lock", ".py.lock")
#: What an installer takes by default. Where two give a package different versions, the later wins.
_USUAL = ("requirements.txt", "Pipfile.lock", "pylock.toml", "pdm.lock", "poetry.lock", "uv.lock")
#: What conda, Pipenv and Pixi take by default. They give the versions of a project that has no usual file.
NEXT_BEST = ("Pipfile", "environment.yaml", "environment.yml", "pixi.toml", "conda-lock.yml", "pixi.lock")
_OTHERS = re.compile(
    r"[^/]*(requirements|constraints|(?<![a-z])reqs)[^/]*\.(txt|in|lock)|(requirements|constraints|reqs)/.+\.(txt|in)"
    r"|(envs|environments|conda)/[^/]+\.ya?ml"
    r"|([^/]*[-_.])?(environment|env|conda)([-_.][^/]*)?\.ya?ml|pylock\.[^/]+\.toml|Pipfile|pixi\.(toml|lock)"
)
#: A project or a file in such a folder is a sample, whatever its name.
SAMPLES = re.compile(r"(^|/)(tests?|docs?|examples?|fixtures|templates?)/")
_INCLUDE = re.compile(r"""(?m)(?:^[\s-]*|["'])(?:-r|-c|--requirement|--constraint)[ \t=]*["']?([^#\n"']+)""")
_ARCHIVES = (".whl", ".tar.gz", ".zip")


def files_of(repository: Repository, commit: str) -> trees.Tree:
    return freshness.once(("files", repository.store.place, commit), lambda: repository.files(commit))


def find(tree: trees.Tree, folders: Iterable[str], scripts: Iterable[str] = ()) -> tuple[list[str], list[str]]:
    """The usual files in these folders and above them, and the other files there that list packages.

    Each list goes from the top down, so that the nearest file wins.
    """
    above = sorted({str(each) for folder in folders for each in (Path(folder), *Path(folder).parents)}, key=len)
    prefixes = ["" if folder == "." else f"{folder}/" for folder in sorted(above, key=lambda folder: folder != ".")]
    usual = [prefix + name for prefix in prefixes for name in _USUAL if prefix + name in tree]
    usual += [name for script in scripts if (name := f"{script}.lock") in tree]  # from ``uv lock --script``
    others = [
        name
        for prefix in prefixes
        for name in tree
        if name.startswith(prefix) and _OTHERS.fullmatch(name[len(prefix) :]) and name not in usual
    ]
    return usual, others


def is_listing(name: str) -> bool:
    parts = name.split("/")
    endings = ("/".join(parts[start:]) for start in range(len(parts)))
    return parts[-1] in _USUAL or name.endswith(".py.lock") or any(map(_OTHERS.fullmatch, endings))


def with_includes(store: Store, tree: trees.Tree, name: str) -> trees.Tree:
    """A file with those that it includes, and the wheels that any of them names."""
    found, waiting = {}, [name]
    while waiting:
        if (file := waiting.pop()) not in tree or file in found:
            continue
        found[file] = tree[file]
        text = text_of(store, tree, file)
        text = str(yaml_in(text)) if file.endswith((".yml", ".yaml")) else text
        beside = posixpath.dirname(file)
        waiting += [posixpath.normpath(posixpath.join(beside, each.strip())) for each in _INCLUDE.findall(text)]
        if any(ending in text for ending in _ARCHIVES):
            found |= {each: tree[each] for each in tree if each.endswith(_ARCHIVES) and Path(each).name in text}
    return found


def text_of(store: Store, tree: trees.Tree, name: str) -> str:
    """Empty for a file that cannot be read. Only if it is used is that an error."""
    with suppress(Error):
        return freshness.once(("text", tree[name].blob), lambda: trees.text(store, tree, name))
    return ""


def _is_condas(document: object) -> bool:
    if isinstance(document, dict):
        return any(isinstance(document.get(key), list) for key in ("dependencies", "package"))
    return "dependencies:" in str(document)  # It is damaged, and reading it says where.


def read(store: Store, tree: trees.Tree, name: str, project: str, top: Path, title: str, python: str | None) -> Stated:
    """Local paths in the answer are as they would be in a checkout at ``top``. Messages call the commit ``title``."""
    if name.endswith((".yml", ".yaml")) and not _is_condas(yaml_in(trees.text(store, tree, name))):
        return Stated(source=f"{title}:{name}")  # Training settings have such names too.
    packaging = {file: entry for file, entry in tree.items() if posixpath.basename(file) in PACKAGING_FILES}
    copy = trees.extract(store, packaging | with_includes(store, tree, name)).resolve()
    beside = posixpath.dirname(name)

    def named(text: str) -> str:
        return text.replace(f"{copy}/", f"{title}:")

    def in_checkout(lines: Sequence[str]) -> list[str]:
        return [line.replace(copy.as_uri(), top.as_uri()).replace(str(copy), str(top)) for line in lines]

    try:
        # A path that leads out of the repository is found only from the user's checkout.
        folders = [copy / project, top / beside, top / project]
        stated = read_environment(copy / name, local=True, folders=folders, python=python)
    except NoVersions as nothing:
        stated = nothing.stated
    except InputError as error:
        raise InputError(named(str(error)), error.hint) from None
    return replace(
        stated,
        source=f"{title}:{name}",
        local=in_checkout(stated.local),
        unclear={package: named(why) for package, why in stated.unclear.items()},
        notes=[replace(note, message=named(note.message)) for note in stated.notes],
    )
