"""Where in a commit each project is. It need not be at the top, and it may move between commits."""

from __future__ import annotations

import posixpath
import re

from packaging.utils import canonicalize_name

from ...versions.git import trees
from ...versions.git.store import Store

PACKAGING_FILES = ("pyproject.toml", "setup.py", "setup.cfg")
#: By the file's name: where it states the project's name. They are only read: most belong to examples and tests.
_NAME = {
    "pyproject.toml": r"""(?ms)^\[(?:project|tool\.poetry)\](?:(?!^\[).)*?^\s*name\s*=\s*["']([\w.-]+)["']""",
    "setup.py": r"""(?s)\bsetup\([^(]*?\bname\s*=\s*["']([\w.-]+)["']""",
    "setup.cfg": r"(?ms)^\[metadata\](?:(?!^\[).)*?^name\s*=\s*([\w.-]+)",
}


def names_by_folder(store: Store, tree: trees.Tree) -> dict[str, str]:
    """The projects whose packaging states a name outright, those nearest the top first."""
    files = [name for name in tree if posixpath.basename(name) in PACKAGING_FILES]
    texts = dict(trees.contents(store, (tree[name].blob for name in files)))
    found: dict[str, str] = {}
    for name in sorted(files, key=lambda name: (name.count("/"), name)):
        folder, file = posixpath.split(name)
        if stated := re.search(_NAME[file], texts.get(tree[name].blob, b"").decode("utf-8-sig", "replace")):
            found.setdefault(folder or ".", canonicalize_name(stated[1]))
    return found


def folder_in(store: Store, tree: trees.Tree, package: str) -> str:
    """The folder that the repository's path names, unless the package is seen to be in another."""
    given, names = store.project_folder, names_by_folder(store, tree)
    unnamed = given not in names and posixpath.normpath(f"{given}/setup.py") in tree  # It computes its name.
    if unnamed or names.get(given) == package:
        return given
    return next((folder for folder, name in names.items() if name == package), given)


def below(tree: trees.Tree, folder: str) -> trees.Tree:
    """A folder's files, by their paths from there."""
    if folder == ".":
        return tree
    return {name.removeprefix(f"{folder}/"): entry for name, entry in tree.items() if name.startswith(f"{folder}/")}
