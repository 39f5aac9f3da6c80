"""Building a commit's wheel with uv, for packages that are more than their Python files."""

from __future__ import annotations

import shutil
import sys
import zipfile
from pathlib import Path

from ...support import cache, uv
from ...support.errors import Unresolvable
from ...support.index_settings import settings
from ...versions.git import trees
from ...versions.git.store import Store

_BUILD_SECONDS = 1800
_HINT = "Bisect its releases instead, or build each commit yourself and run `bisect-vram measure --env`."


def refuse_cuda_build(package: str, tree: trees.Tree, compiled: bool) -> None:
    """CUDA sources and vendored libraries take a toolkit and hours for each commit."""
    cuda = any(name.endswith(".cu") for name in tree)
    if (compiled and (cuda or ".gitmodules" in tree)) or (cuda and "CMakeLists.txt" in tree):
        raise Unresolvable(f"Commits of {package} are not built: it has compiled CUDA or vendored parts.", _HINT)


def wheel(
    store: Store, package: str, commit: str, project: str, version: str, python: Path | None, compiled: bool
) -> Path:
    """The cached wheel of the project in a commit's folder ``project``.

    ``version`` is for back ends that would ask git. ``python`` matters only if it is ``compiled``.
    """
    interpreter = (python if python and compiled else Path(sys.executable)).resolve()

    def build(folder: Path) -> None:
        source = folder / "source"
        trees.copy(store, trees.read(store, commit), source)
        pretend = {"SETUPTOOLS_SCM_PRETEND_VERSION": version, "PDM_BUILD_SCM_VERSION": version}
        words: list[str | Path] = ["build", "--wheel", "--no-sources", "--python", interpreter, "-o", folder]
        _uv(package, [*words, source / project], pretend)
        shutil.rmtree(source)

    def intact(folder: Path) -> bool:
        return any(zipfile.is_zipfile(path) for path in folder.glob("*.whl"))

    key = cache.digest(commit, project, trees.lacking(store, commit), interpreter)
    folder = cache.build_once(cache.area("sources") / f"wheel-{key}", build, intact)
    return next(folder.glob("*.whl"))


def install_wheel(package: str, wheel: Path, site_packages: Path, python: Path) -> None:
    _uv(package, ["pip", "install", "--no-deps", "--python", python, "--target", site_packages, wheel], {})


def _uv(package: str, words: list[str | Path], variables: dict[str, str]) -> None:
    try:
        uv.run(*words, *settings().uv_args(), env=variables, timeout=_BUILD_SECONDS)
    except Unresolvable as error:
        raise Unresolvable(f"This commit of {package} does not build: {error}") from None
