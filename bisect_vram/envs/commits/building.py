"""Building a commit's wheel with uv, for packages that are more than their Python files."""

from __future__ import annotations

import re
import shutil
import sys
import zipfile
from email.parser import BytesHeaderParser
from pathlib import Path

from ...support import cache
from ...support.errors import TransientError, Unresolvable
from ...support.index_settings import redact, settings
from ...support.tools import ToolError, run_tool
from ...versions.git import trees
from ...versions.git.store import Store
from .metadata import Metadata

_BUILD_SECONDS = 1800
_TRANSIENT = re.compile(
    r"Failed to fetch|error sending request|No space left|quota exceeded|Network connectivity|timed out after"
)
_HINT = "Bisect its releases instead, or build each commit yourself and run `bisect-vram measure --env`."


def refuse_hopeless(package: str, tree: trees.Tree, compiled: bool) -> None:
    """CUDA sources and vendored libraries take a toolkit and hours for each commit."""
    cuda = any(name.endswith(".cu") for name in tree)
    if (compiled and (cuda or ".gitmodules" in tree)) or (cuda and "CMakeLists.txt" in tree):
        raise Unresolvable(f"Commits of {package} are not built: it has compiled CUDA or vendored parts.", _HINT)


def wheel(store: Store, package: str, commit: str, version: str, python: Path | None, compiled: bool) -> Path:
    """The cached wheel. ``version`` is for back ends that would ask git; ``python`` matters only if ``compiled``."""
    interpreter = (python if python and compiled else Path(sys.executable)).resolve()

    def build(folder: Path) -> None:
        source = folder / "source"
        trees.copy(store, trees.read(store, commit), source)
        pretend = {"SETUPTOOLS_SCM_PRETEND_VERSION": version, "PDM_BUILD_SCM_VERSION": version}
        _uv(package, ["build", "--wheel", "--no-sources", "--python", interpreter, "-o", folder, source], pretend)
        shutil.rmtree(source)

    def intact(folder: Path) -> bool:
        return any(zipfile.is_zipfile(path) for path in folder.glob("*.whl"))

    folder = cache.build_once(cache.area("sources") / f"wheel-{cache.digest(commit, interpreter)}", build, intact)
    return next(folder.glob("*.whl"))


def metadata_of(wheel: Path) -> Metadata:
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


def install_wheel(package: str, wheel: Path, site_packages: Path, python: Path) -> None:
    _uv(package, ["pip", "install", "--no-deps", "--python", python, "--target", site_packages, wheel], {})


def _uv(package: str, words: list[str | Path], variables: dict[str, str]) -> None:
    from uv import find_uv_bin

    indexes = settings()
    env = {name: value for name, value in indexes.uv_env().items() if name != "PYTHONPATH"} | variables
    try:
        run_tool([find_uv_bin(), "--no-config", *words, *indexes.uv_args()], env=env, timeout=_BUILD_SECONDS)
    except ToolError as error:
        kind = TransientError if _TRANSIENT.search(error.output) else Unresolvable
        tail = "\n".join(redact(error.output).strip().splitlines()[-15:])
        raise kind(f"This commit of {package} does not build:\n{tail}") from None
