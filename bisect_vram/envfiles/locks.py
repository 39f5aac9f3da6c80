"""The files of uv, pip, Poetry, PDM, Pipenv, Pixi and conda-lock that are not made of requirement lines."""

from __future__ import annotations

import json
import re
import sys
from typing import Any
from urllib.parse import parse_qs

from packaging.markers import Marker
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from ..support.errors import InputError
from ..support.toml import parse_toml
from ..versions.packages import WELL_KNOWN
from . import conda, mentions
from .stated import Gatherer, real_name

_TOML = re.compile(r"^[ \t]*(\[\[packages?\]\]|\[project\]|lock-version\s*=)", re.MULTILINE)
_TOML_START = re.compile(r"^[ \t]*(\[+[\w.-]+\]+[ \t]*$|[\w-]+ *= *[\d\"'\[])", re.MULTILINE)
_JSON = re.compile(r'^[ \t]*(\[\s*\{|\{\s*")', re.MULTILINE)
_CONDA_LOCK = re.compile(r"""(?m)^[ -]*["']?(?:conda|pypi|manager)["']?: ["']?(?:\w+://|conda\b)""")


def read(text: str, into: Gatherer) -> bool:
    """Whether the text is in one of these formats. A title or a Markdown fence around it is passed over."""
    text = re.sub(r"(?m)^```.*", "", text)
    try:
        if into.path.name.lower() in ("pipfile", "pixi.toml"):
            _manifest(text, into)
        elif into.path.name in ("pixi.lock", "conda-lock.yml") or _CONDA_LOCK.search(text):
            conda.read_lock(text, into)
        elif _TOML.search(text) and (start := _TOML_START.search(text)):
            _toml(parse_toml("\n" * text.count("\n", 0, start.start()) + text[start.start() :]), into)
        elif (start := _JSON.search(text)) and text.count("\n", 0, start.start()) < 5:
            _json(json.JSONDecoder().raw_decode(text, start.start(1))[0], into)
        else:
            return False
    except (ValueError, RecursionError) as error:
        raise InputError(f"{into.path} is damaged: {error}") from None
    except (LookupError, TypeError, AttributeError):
        raise InputError(f"{into.path} is not a list of packages, each with a name and a version") from None
    return True


def _toml(table: dict[str, Any], into: Gatherer) -> None:
    if "project" in table:
        for line in table["project"].get("dependencies", []):
            into.requirement(Requirement(line))
        return
    into.described = into.is_lock = True
    packages = table.get("package") or table.get("packages", [])
    into.python = into.python or _python(table.get("requires-python", ""), packages, into)
    for package in packages:
        markers = _markers(package)
        if not markers or any(into.applies(Marker(marker)) for marker in markers):
            _locked(package, into)


def _manifest(text: str, into: Gatherer) -> None:
    """Pipenv's and Pixi's tables of ranges, but for those of one platform or feature."""
    into.described = True
    for place, name, line, readable in mentions.read(into.path.name, text):
        if readable and place == "dependencies" and name not in {*WELL_KNOWN, "python"}:
            into.conda_only.append(line)
        elif readable and place in (
            "packages",
            "dev-packages",
            "requires",
            "dependencies",
            "pypi-dependencies",
        ):
            into.requirement(Requirement(line))


def _markers(package: dict[str, Any]) -> list[str]:
    marker = package.get("marker") or package.get("markers")
    if isinstance(marker, str) and re.search(r"\b(extras?|dependency_groups)\b", marker):
        return []  # It has this version if it is installed at all.
    return [marker] if isinstance(marker, str) else list(package.get("resolution-markers", []))


def _python(allowed: str, packages: list[dict[str, Any]], into: Gatherer) -> str | None:
    """A lock may hold versions for several Pythons. Ours is chosen where it is allowed."""
    minors = [sys.version_info.minor, *range(8, 20)]
    minor = next((each for each in minors if SpecifierSet(allowed).contains(f"3.{each}.99")), None)
    if minor is None:
        stated = re.search(r"3\.\d+", allowed)
        return stated[0] if stated else None
    if any("python" in marker for package in packages for marker in _markers(package)):
        into.skip("Its versions depend on the Python, and were read for", f"3.{minor}")
    elif minor == sys.version_info.minor:
        return None
    return f"3.{minor}"


def _locked(package: dict[str, Any], into: Gatherer) -> None:
    name, source, vcs = package["name"], package.get("source", {}), package.get("vcs")
    if vcs and "url" in vcs:
        into.requirement(Requirement(f"{name} @ {vcs['type']}+{vcs['url']}@{vcs['commit-id']}"))
    elif "git" in source:
        url, _, commit = source["git"].partition("#")
        url, _, query = url.partition("?")
        folder = "".join(f"#subdirectory={each}" for each in parse_qs(query).get("subdirectory", []))
        into.requirement(Requirement(f"{name} @ git+{url}@{commit}{folder}"))
    elif "git" in package:  # as PDM writes it
        into.requirement(Requirement(f"{name} @ git+{package['git']}@{package['revision']}"))
    elif source.get("type") == "git":
        into.requirement(Requirement(f"{name} @ git+{source['url']}@{source['resolved_reference']}"))
    elif (path := _path(package)) and into.take_local(path, into.path.parent, name):
        pass
    elif url := source.get("type", "url") == "url" and (source.get("url") or package.get("archive", {}).get("url")):
        into.requirement(Requirement(f"{name} @ {url}"))
    elif "directory" in package or source.keys() & {"editable", "virtual", "directory"} or "version" not in package:
        into.local(name, "a folder")
    else:
        into.version(name, package["version"], pinned=True)


def _path(package: dict[str, Any]) -> str | None:
    """Of a project or a wheel on this disk, as uv, Poetry, PDM or pylock.toml gives it."""
    source = package.get("source", {})
    places = [source.get(key) for key in ("editable", "virtual", "directory", "path")]
    places += [source["url"]] if source.get("type") in ("directory", "file") else []
    places += [table.get("path") for table in (package, package.get("directory", {}), package.get("archive", {}))]
    return next(filter(None, places), None)


def _json(document: Any, into: Gatherer) -> None:
    into.described = True
    if isinstance(document, dict) and "_meta" in document:
        into.version("python", document["_meta"].get("requires", {}).get("python_version", ""))
        into.is_lock = True
        entries = document.get("develop", {}) | document["default"]
        for name, entry in entries.items():
            if "git" in entry:
                into.requirement(Requirement(f"{name} @ git+{entry['git'].removeprefix('git+')}@{entry['ref']}"))
            elif path := entry.get("path") or entry.get("file"):
                into.take_local(path, into.path.parent, name)
        document = {name: entry["version"] for name, entry in entries.items() if "version" in entry}
    elif isinstance(document, dict) and "installed" in document:
        into.version("python", document.get("environment", {}).get("python_version", ""))
        document = [entry["metadata"] for entry in document["installed"]]
    if isinstance(document, dict):
        document = [{"name": name, "version": version.lstrip("=")} for name, version in document.items()]
    for entry in document:
        name, build = entry["name"], entry.get("build_string", "py")
        if "py" in build or real_name(name) in {*WELL_KNOWN, "python"}:
            into.version(name, entry["version"])
