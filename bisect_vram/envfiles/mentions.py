"""What a file that sets up an environment says of packages: a Dockerfile, a shell script, or any tool's TOML or YAML.

No tool's format is known here. A version is looked for in the few shapes in which they all write one.
"""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from packaging.requirements import InvalidRequirement, Requirement

from ..support.toml import parse_toml
from ..versions.packages import WELL_KNOWN, release_of
from .stated import real_name

_NAME = r"[A-Za-z][\w.-]*"
_RANGE = r"(?:[<>=!~]=|[<>](?=\s*\d)|=(?=\d))\s*[\w.*+!${}()-]*[\w*}]"
_WANTED = re.compile(
    rf"(?<![\w./$-])({_NAME})(?:\[[\w, -]*\])?(\s*{_RANGE}(?:\s*,\s*{_RANGE})*|\s*@\s*\S+://[^\s'\"]+)?"
)
_INSTALLS = re.compile(
    r"(?i)\b(?:pip[\d.]*|uv|conda|(?:micro)?mamba|poetry|pdm|pixi|pipenv|session)\b.*?\b(?:install|add|create)\b(.*)"
)
_URL = re.compile(r"[\w+]+://[^\s'\"]+")
_SETS = re.compile(r"""(?:^ENV +(\w+) +|\b([A-Z][A-Z\d_]*) *[?:]?= *)("[^"]*"|'[^']*'|[^\s;]+)""")
_VERSION_OF = re.compile(r"([A-Z][A-Z\d_]*)_(?:VERSION|VER|REF|REV|COMMIT|TAG|BRANCH)")
_IMAGE = re.compile(r"(?:^FROM +(?:--\S+ +)*|^From: *|docker:(?://)?)(\S+)")
_CUDA_BUILD = re.compile(r"(?:\+cu|%2Bcu|/whl/cu|pytorch-cuda\W+|pytorch:\S*cuda)(\d+)\.?(\d)")
#: Tables in which a key is a package, and lists in which a bare word is one.
_OF_PACKAGES = re.compile(r"(dependencies|packages|overrides|requires|tools)$")
_OF_NAMES = re.compile(r"dependenc|packages")


class Mention(NamedTuple):
    place: str  # the keys that lead to it, joined by dots
    name: str
    line: str  # a requirement, or else the words as they stand
    readable: bool = True


def read(file: str, text: str) -> list[Mention]:
    """Raises ``ValueError`` for TOML that is not valid."""
    name = posixpath.basename(file).lower()
    if name == "pipfile":  # Each of its tables is a group of packages, whatever its name.
        groups = {key: table for key, table in parse_toml(text).items() if key not in ("source", "scripts", "pipenv")}
        return [
            _mention(group, re.sub(r"^python(_full)?_version$", "python", key), entry)
            for group, table in groups.items()
            for key, entry in table.items()
        ]
    if name.endswith(".toml"):
        found = _in_document(parse_toml(text), conda=name == "pixi.toml")
    else:
        found = _in_document(yaml_in(text) if name.endswith((".yml", ".yaml", ".json")) else text)
    return [*found, *cuda_builds(text)]


def cuda_builds(text: str) -> list[Mention]:
    """The device chooses torch's build, so one that a file names cannot be installed as stated."""
    builds = {"".join(each) for each in _CUDA_BUILD.findall(_uncommented(text))}
    return [Mention("build", "torch", f"cu{build}", readable=False) for build in sorted(builds)]


def yaml_in(text: str) -> Any:
    """Every value is a string, so that 3.10 is not 3.1. What is not YAML, such as a template, stays text."""
    import yaml  # It is slow to import, and most changes edit no YAML.

    try:
        documents = list(yaml.load_all(text, yaml.CBaseLoader))
    except yaml.YAMLError:
        return text
    return documents[0] if len(documents) == 1 else documents


def _in_document(value: Any, place: str = "", conda: bool = False) -> Iterator[Mention]:
    if isinstance(value, str):
        yield from _in_text(value, place)
    for each in value if isinstance(value, list) else ():
        yield from _in_document(each, place, conda)
    for key, each in value.items() if isinstance(value, dict) else ():
        is_conda = (conda or "pixi" in place) and "pypi" not in place
        if key in ("python", "python_version") and isinstance(each, str) and "matrix" not in place:
            yield _mention(place, "python", each)
        elif (variable := _VERSION_OF.fullmatch(key)) and isinstance(each, str):
            yield _mention(place, variable[1], each)
        elif key in ("image", "container") and isinstance(each, str):
            yield from _in_image(each, place)
        elif _OF_PACKAGES.search(place) and "hatch" not in place and not _is_list_of_lines(each):
            yield _mention(place, key, each, series=is_conda)
        else:
            yield from _in_document(each, f"{place}.{key}".lstrip("."), conda)


def _is_list_of_lines(value: Any) -> bool:
    return isinstance(value, list) and not any(isinstance(each, dict) and "version" in each for each in value)


def _in_text(text: str, place: str) -> Iterator[Mention]:
    text = re.sub(r"\\[ \t]*\n", " ", _uncommented(text))
    variables: dict[str, str] = {}
    for line in text.split("\n"):
        line = re.sub(
            r"\$[{(]?(\w+)(?::?-([^}]*)(?=\}))?[})]?", lambda use: variables.get(use[1]) or use[2] or use[0], line
        ).strip()
        for setting in _SETS.finditer(line):
            variable, value = setting[1] or setting[2], setting[3].strip("\"'")
            variables[variable] = value
            if of := _VERSION_OF.fullmatch(variable):
                yield _mention(place, of[1], value)
        for image in _IMAGE.findall(line):
            yield from _in_image(image, place)
        if python := re.match(r"python[ -]+(3\.\d+)[\d.]*$", line) or re.search(r"venv.* --python[ =](3\.\d+)", line):
            yield _mention(place, "python", python[1])
        if "git clone" in line:
            yield from (_at_url(place, url)._replace(line=line, readable=False) for url in _URL.findall(line))
        commands = [found[1] for command in re.split(r"&&|;|\|", line) if (found := _INSTALLS.search(command))]
        commands += re.findall(r" --with[ =](\S+)", line) if "uv" in line else []
        for words in commands:
            yield from _in_words(words, place, bare=True)
        # One item of a list: in TOML and YAML, after an INI file's key, or in a call that takes several lines.
        item = re.sub(r"^(?:\w*deps *=|\w+: )|;.*", "", line).strip(" \t\"',")
        in_list = bool(_OF_NAMES.search(place))
        is_setting = re.match(rf"{_NAME}=\d", item) and not in_list  # such as lr=3
        if not (commands or is_setting) and (_WANTED.fullmatch(item) or item.startswith("git+")):
            yield from _in_words(line if in_list else item, place, bare=in_list)


def _in_words(words: str, place: str, bare: bool) -> Iterator[Mention]:
    """``bare``: a name alone counts, so that a pin is seen to take its place."""
    words, _, marker = words.partition(";")
    words = re.sub(r"(?:-i|-f|--[\w-]*index[\w-]*|--find-links)[ =]+\S+://\S+|[\w-]+::", "", words)
    yield from (_at_url(place, url) for url in _URL.findall(re.sub(r"[\w\]]\s*@\s*[\w+]+://\S+", "", words)))
    for name, wanted in _WANTED.findall(words):
        if wanted or bare:
            yield _mention(place, name, f"{wanted} ;{marker}" if marker else wanted)


def _at_url(place: str, url: str) -> Mention:
    release = release_of(posixpath.basename(url.partition("#")[0]).replace("%2B", "+"))
    named = re.search(r"egg=([\w.-]+)", url) or re.search(r"://[^/]+/[^/]+/([\w-]+)", url)
    name = release[0] if release else named[1] if named else ""
    return _mention(place, name, f"@ {url}")


def _in_image(image: str, place: str) -> Iterator[Mention]:
    if known := re.search(r"(?:(?:^|/)(python)|pytorch/(pytorch)):(\d+\.\d+(?:\.\d+)?)", image):
        yield _mention(place, known[1] or known[2], known[3], series=True)
        return
    for word in re.findall(r"[a-z]+", image.partition(":")[0]):
        if real_name(word) in WELL_KNOWN:
            yield Mention(place, real_name(word), image, readable=False)


def _mention(place: str, name: str, entry: Any, series: bool = False) -> Mention:
    """``entry`` is a range, a version, or a table with one. With ``series``, 1.2 is 1.2.*, as to conda."""
    name, wanted = real_name(name), entry
    if isinstance(entry, dict) and "git" in entry:
        revision = "".join(f"@{entry[key]}" for key in ("ref", "rev", "tag", "branch") if key in entry)
        folder = f"#subdirectory={entry['subdirectory']}" if "subdirectory" in entry else ""
        wanted = f"@ git+{str(entry['git']).removeprefix('git+')}{revision}{folder}"
    elif isinstance(entry, dict):
        wanted = f"@ {entry['url']}" if "url" in entry else entry.get("version", entry)
    wanted = str(wanted).strip().removeprefix("*")
    if alone := re.fullmatch(r"(=|v)?(\d+(?:\.\w+)*)(\.?\*)?", wanted):
        is_series = alone[3] or ((series or alone[1] == "=" or name == "python") and alone[2].count(".") < 2)
        wanted = f"=={alone[2]}{'.*' if is_series else ''}" if "." in alone[2] or is_series else wanted
    elif poetry := re.fullmatch(r"([\^~]) *((?:0\.)*\d+)((?:\.\w+)*)", wanted):
        version = poetry[2] + poetry[3]
        kept = poetry[2] if poetry[1] == "^" else ".".join(version.split(".")[:2])
        wanted = f">={version},=={kept}.*"
    try:
        line = Requirement(f"{name} {wanted if '://' in wanted else re.sub(r'[+][a-z0-9.]+', '', wanted)}")
    except InvalidRequirement:
        return Mention(place, name, wanted, readable=False)
    return Mention(place, name, str(line), readable="$" not in wanted and not wanted.startswith("["))


def _uncommented(text: str) -> str:
    return re.sub(r"(?m)^[ \t]*#.*\n?|[ \t]#.*", "", text)
