"""A commit's name, version and dependencies: from its files where they say, and from a build where they do not."""

from __future__ import annotations

import re
import tempfile
import zipfile
from contextlib import suppress
from email.parser import BytesHeaderParser
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from ...support import cache
from ...support.errors import InputError, Unresolvable
from ...support.tools import ToolError
from ...versions.git import trees
from ...versions.git.repository import Repository, Revision
from ...versions.git.store import Store
from ...versions.index import parse_version
from ...versions.packages import GIT_ONLY, REPOSITORIES
from . import building, declared, projects

#: The files that packaging usually reads, with enough of the others to show where the packages are.
_PACKAGING = re.compile(
    r"[^/]+|([^/]+/){1,2}(__init__\.py|__about__\.py|_*version[^/]*|VERSION[^/]*|requirements[^/]*)"
    r"|requirements/.*|src/[^/]+\.py"
)


class Metadata(Struct, kw_only=True, frozen=True):
    name: str  # as its packaging states it, which may differ from the repository's name
    version: str
    requires: list[str] = []
    extras: dict[str, list[str]] = {}
    requires_python: str | None = None
    entry_points: dict[str, list[str]] = {}
    import_roots: dict[str, str] = {}  # name in site-packages to path in the project; empty if it needs a build
    needs_build: bool = False
    compiled: bool = False
    only_scripts: bool = False  # there is nothing to install but its dependencies
    folder: str = "."  # of the project, in the commit


def read_metadata(repository: Repository, revision: Revision, check_name: bool = True) -> Metadata:
    """Raises ``Unresolvable`` for a commit whose packaging is broken."""
    store, package, commit = repository.store, repository.package, repository.resolve(revision)
    entry = (
        cache.area("sources") / f"metadata-{cache.digest(package, commit, store.place, trees.lacking(store, commit))}"
    )
    found = cache.load(entry, Metadata)
    if found is None:
        found = _read(store, package, commit)
        cache.store(entry, found)
    if check_name and package in REPOSITORIES and package not in GIT_ONLY and canonicalize_name(found.name) != package:
        raise InputError(f"{store.place} holds the package {found.name}, not {package}.", "Check --repo.")
    return found


def installed_files(tree: trees.Tree, import_roots: dict[str, str]) -> trees.Tree:
    """The package's files, by their paths in site-packages."""
    return {
        name + (f"/{file}" if path == "." else file[len(path) :]): entry
        for name, path in import_roots.items()
        for file, entry in trees.under(tree, [path]).items()
    }


def _read(store: Store, package: str, commit: str) -> Metadata:
    tree = trees.read(store, commit)
    folder = projects.folder_in(store, tree, package)
    tree = projects.below(tree, folder)
    packaging_files = {name: entry for name, entry in tree.items() if _PACKAGING.fullmatch(name)}
    found = _declared(store, package, packaging_files, tree) or _declared(store, package, tree, tree)
    files = installed_files(tree, found.import_roots) if found and not found.needs_build else {}
    if not (found and (files or found.only_scripts)):
        compiled = found is not None and found.compiled
        building.refuse_cuda_build(package, tree, compiled)
        wheel = building.wheel(store, package, commit, folder, _nearest_version(store, commit), None, compiled)
        found = _from_wheel(wheel)
    version = found.version if parse_version(found.version) else _nearest_version(store, commit)
    return replace(found, version=version, folder=folder)


def _declared(store: Store, package: str, files: trees.Tree, tree: trees.Tree) -> Metadata | None:
    """What ``files``, a part of ``tree``, declare; None if more files or a build are needed. Cached by content."""
    folders = sorted({"/".join(name.split("/")[:-1][:2]) for name in tree})
    entry = cache.area("sources") / f"declared-{cache.digest(package, files, folders, Metadata.__struct_fields__)}"
    if found := cache.load(entry, Metadata):
        return found
    with tempfile.TemporaryDirectory(prefix="commit-", dir=cache.area("scratch")) as scratch:
        root = Path(scratch)
        trees.copy(store, files, root)
        for folder in folders:
            with suppress(FileExistsError, NotADirectoryError):
                (root / folder).mkdir(parents=True, exist_ok=True)
        try:
            said = declared.read(root)
            needs_build = said.needs_build or said.compiled
            roots = {} if needs_build else declared.import_roots(root, said, package)
            found = Metadata(
                name=said.name or package,
                version=said.version or "",
                requires=_valid(said.requires or []),
                extras=said.extras,
                requires_python=said.requires_python,
                entry_points=said.entry_points,
                import_roots=roots,
                needs_build=needs_build,
                compiled=said.compiled,
                only_scripts=not (needs_build or roots or said.names_back_end),
            )
            trees.cleaned(list(found.import_roots.values()))
            canonicalize_name(found.name, validate=True)
            cache.store(entry, found)
        except ToolError as error:
            if "SyntaxError" in error.output:
                raise Unresolvable(f"This commit's setup.py is broken: {error.output.splitlines()[-1]}") from None
            return None
        except (FileNotFoundError, IsADirectoryError) as error:
            if files is not tree:
                return None
            name = Path(error.filename).name
            raise Unresolvable(f"This commit's packaging names {name}, which is not one of its files.") from None
        except (ValueError, TypeError, AttributeError, InputError) as error:
            raise Unresolvable(f"This commit's packaging cannot be read: {error}") from None
    if (checked := cache.load(entry, Metadata)) is None:  # Loading checks the types.
        raise Unresolvable("This commit's packaging cannot be read: a field has the wrong type.")
    return checked


def _from_wheel(wheel: Path) -> Metadata:
    with zipfile.ZipFile(wheel) as opened:
        name = next(name for name in opened.namelist() if re.fullmatch(r"[^/]+\.dist-info/METADATA", name))
        headers = BytesHeaderParser().parsebytes(opened.read(name))
    requires: dict[str, list[str]] = {"": []}
    for line in headers.get_all("Requires-Dist", []):
        extra = re.search(r"""(?:;| and)\s*extra\s*==\s*["']([^"']+)["']\s*$""", line)
        requires.setdefault(extra[1] if extra else "", []).append(line[: extra.start()].strip() if extra else line)
    return Metadata(
        name=headers["Name"],
        version=headers["Version"],
        requires=requires.pop(""),
        extras=requires,
        requires_python=headers["Requires-Python"],
        needs_build=True,
        compiled=not wheel.name.endswith("-none-any.whl"),
    )


def _valid(lines: list[str]) -> list[str]:
    """Each must be a requirement, so that none becomes an option. A bare git URL is named after its repository."""
    named = (
        re.sub(r"^git\+\w+://[^/]+/(?:[^/@]+/)*([\w.-]+?)(?:\.git)?(?:@\S+)?$", r"\1 @ \g<0>", line) for line in lines
    )
    return [str(Requirement(line)) for line in named]


def _nearest_version(store: Store, commit: str) -> str:
    tag = store.ask("describe", "--tags", "--abbrev=0", "--match=v[0-9]*", "--match=[0-9]*", commit)
    return str(parse_version(tag or "") or "0")
