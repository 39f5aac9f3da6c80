"""What a source tree says of itself, without a build: a setup.py's arguments, and static pyproject.toml tables."""

from __future__ import annotations

import json
import re
import sys
from pathlib import Path
from typing import Any

from msgspec import Struct

from ...support.text import decode
from ...support.toml import parse_toml
from ...support.tools import ToolError, run_tool
from .setup_reader import find_packages

_SETUP_SECONDS = 120
_PLAIN_BACKENDS = ("setuptools", "hatchling", "flit_core", "poetry", "uv_build", "pdm")
_COMPILING_BACKENDS = ("maturin", "mesonpy", "scikit_build_core", "sipbuild")
_NOT_CODE = ("tests", "test", "docs", "doc", "examples", "benchmarks")


class Declared(Struct, kw_only=True):
    name: str | None = None
    version: str | None = None
    requires: list[str] | None = None  # None if nothing is said of them
    extras: dict[str, list[str]] = {}
    requires_python: str | None = None
    entry_points: dict[str, list[str]] = {}
    folders: dict[str, str] = {}  # package to folder, "" being the folder of all the others
    packages: list[str] | None = None
    modules: list[str] = []
    needs_build: bool = False  # copying its files would not give what an installer gives
    compiled: bool = False
    names_back_end: bool = False


def read(root: Path) -> Declared:
    """Raises ``ValueError`` and the like for malformed files, and ``ToolError`` for a setup.py that fails."""
    found = Declared()
    path = root / "pyproject.toml"
    pyproject = parse_toml(path.read_text("utf-8-sig")) if path.is_file() else {}
    backend = pyproject.get("build-system", {}).get("build-backend", "setuptools").partition(".")[0]
    found.names_back_end = "build-system" in pyproject
    found.compiled = backend in _COMPILING_BACKENDS
    found.needs_build = backend not in _PLAIN_BACKENDS
    if backend == "setuptools":
        found.needs_build = (root / "setup.cfg").is_file() and b"[options" in (root / "setup.cfg").read_bytes()
        _setup_py(root, found)
    _project(root, pyproject.get("project", {}), found)
    _setuptools(root, pyproject.get("tool", {}).get("setuptools", {}), found)
    found.needs_build |= _needs_its_back_end(pyproject, found)
    if found.requires is None and (root / "requirements.txt").is_file():
        found.requires = requirements(root / "requirements.txt", root)
    return found


def import_roots(root: Path, found: Declared, package: str) -> dict[str, str]:
    """What goes into site-packages: each name there, and its path in the tree."""
    base = found.folders.get("", "src" if (root / "src").is_dir() and not found.packages else ".")
    if found.packages is not None or found.modules:
        names = [name.partition(".")[0] for name in found.packages or ()] + [f"{name}.py" for name in found.modules]
    else:
        own = re.sub(r"[-.]", "_", found.name or package)
        guesses = dict.fromkeys((own, own.lower(), f"{own.lower()}.py"))
        if "" not in found.folders and any((root / name).exists() for name in guesses):
            base = base if any((root / base / name).exists() for name in guesses) else "."
        names = [name for name in guesses if (root / base / name).exists()]
        names += _find(root, base) + list(filter(None, found.folders))
        if base != ".":
            names += [path.name for path in (root / base).glob("*.py")]
        modules = [path.name for path in root.glob("*.py") if path.stem not in ("setup", "conftest", "noxfile")]
        if found.name and not names and len(modules) == 1 and not found.names_back_end:
            names = modules  # as setuptools finds it
    kept = [name for name in names if name not in _NOT_CODE and name.removesuffix(".py").isidentifier()]
    return {name: Path(found.folders.get(name, f"{base}/{name}")).as_posix() for name in sorted(set(kept))}


def requirements(path: Path, root: Path, seen: tuple[Path, ...] = ()) -> list[str]:
    """A requirements file's lines, less options and the project itself (``-e .``)."""
    path = path.resolve()
    if path in seen or not path.is_relative_to(root.resolve()):
        return []
    found = []
    for line in _lines(decode(path.read_bytes(), path).replace("\\\n", " ")):
        line = re.sub(r"^(-e|--editable)[\s=]*|\s+--?[a-z].*", "", line)
        if included := re.fullmatch(r"(?:-r|--requirement)[\s=]*(.+)", line):
            found += requirements(path.parent / included[1], root, (*seen, path))
        elif url := re.fullmatch(r"([\w+]+://[^#\s]+)#egg=([\w.\[\],-]+).*", line):
            found.append(f"{url[2]} @ {url[1]}")
        elif not line.startswith(("-", ".", "/", "file:")):
            found.append(line)
    return found


def _lines(value: Any) -> list[str]:
    """setuptools takes a list of requirements, or one text of them."""
    lines = (line for text in ([value] if isinstance(value, str) else value or ()) for line in text.splitlines())
    return [kept for line in lines if (kept := re.sub(r"(^|\s)#.*", "", line).strip())]


def _find(root: Path, base: str, **options: Any) -> list[str]:
    return find_packages(str(root / base), **options) if (root / base).is_dir() else []


def _setup_py(root: Path, found: Declared) -> None:
    if not (root / "setup.py").is_file():
        return
    output = root / ".setup-arguments.json"
    reader = Path(__file__).with_name("setup_reader.py")
    run_tool([sys.executable, "-I", "-S", "-B", "-X", "utf8", reader, output], cwd=root, timeout=_SETUP_SECONDS)
    if not output.exists():
        raise ToolError(["setup.py"], "setup() was not called")
    given = json.loads(output.read_bytes())
    found.name = given.get("name", found.name)
    found.version = str(given["version"]) if given.get("version") else found.version
    found.requires_python = given.get("python_requires", found.requires_python)
    found.requires = _lines(given["install_requires"]) if "install_requires" in given else found.requires
    for key, lines in (given.get("extras_require") or {}).items():
        extra, _, marker = key.partition(":")
        marked = [f"{line}; {marker}" if marker else line for line in _lines(lines)]
        if extra:
            found.extras.setdefault(extra, []).extend(marked)
        else:
            found.requires = [*(found.requires or ()), *marked]
    if isinstance(groups := given.get("entry_points"), dict):
        found.entry_points |= {group: _lines(lines) for group, lines in groups.items()}
    found.folders |= given.get("package_dir") or {}
    found.packages = given.get("packages", found.packages)
    found.modules = given.get("py_modules") or found.modules
    found.compiled |= any(given.get(key) for key in ("ext_modules", "rust_extensions", "cffi_modules", "distclass"))
    hooks = any(command.startswith(("build", "install", "bdist")) for command in given.get("cmdclass") or ())
    found.needs_build |= hooks or bool(given.get("use_scm_version")) or any("." in name for name in found.folders)


def _project(root: Path, project: dict[str, Any], found: Declared) -> None:
    found.name = project.get("name", found.name)
    found.version = project.get("version", found.version)
    found.requires_python = project.get("requires-python", found.requires_python)
    found.requires = project.get("dependencies", found.requires)
    found.extras |= project.get("optional-dependencies", {})
    groups = {"console_scripts": project.get("scripts", {}), **project.get("entry-points", {})}
    found.entry_points |= {group: [f"{k} = {v}" for k, v in table.items()] for group, table in groups.items() if table}


def _setuptools(root: Path, settings: dict[str, Any], found: Declared) -> None:
    found.folders |= settings.get("package-dir", {})
    found.modules = settings.get("py-modules", found.modules)
    found.compiled |= "ext-modules" in settings
    packages = settings.get("packages")
    if isinstance(packages, list):
        found.packages = packages
    elif packages:
        find = packages.get("find", {})
        base, *others = find.get("where", ["."])
        found.folders.setdefault("", base)
        patterns = {key: find[key] for key in ("include", "exclude") if key in find}
        found.packages = _find(root, base, **patterns, namespaces="include" in find or base != ".") or None
        found.needs_build |= bool(others)


def _needs_its_back_end(pyproject: dict[str, Any], found: Declared) -> bool:
    """Whether the version, the dependencies or the files come from settings that only a build back end reads."""
    tools, dynamic = pyproject.get("tool", {}), pyproject.get("project", {}).get("dynamic", ())
    return (
        ("version" in dynamic and not found.version)
        or ("dependencies" in dynamic and found.requires is None)
        or not {"dependencies", "packages", "build"}.isdisjoint(tools.get("poetry", {}))
        or any(not {"build", "build-backend"}.isdisjoint(tools.get(tool, {})) for tool in ("hatch", "uv", "pdm"))
        or not {"setuptools_scm", "flit"}.isdisjoint(tools)
    )
