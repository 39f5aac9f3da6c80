"""The YAML of conda's world: ``environment.yml``, ``conda-lock.yml`` and ``pixi.lock``."""

from __future__ import annotations

import re
import textwrap
from typing import Any

from packaging.requirements import Requirement

from ..support.errors import InputError
from .stated import Gatherer

#: A conda package's address gives its name, its version and its build.
FILE = re.compile(r"\w+://\S+/([\w.-]+)-(\d[^-/]*)-([^-/]+)\.(?:conda|tar\.bz2)(?:#\S*)?")
#: Where an environment stands in a text, which may have a title, a Markdown fence or prose around it.
_BLOCK = re.compile(
    r"""(?m)^["']?(?i:name|channels|dependencies)["']? *:.*(?:\n(?:[ \t#\]}-].*|["']?[\w-]+["']? *:.*|$))*"""
)
_IS_ENVIRONMENT = re.compile(r"""(?m)^["']?(dependencies|(?i:channels))["']? *:""")


def split_environment(text: str, source: str) -> tuple[str, list[tuple[int, str, bool]]]:
    """The text around an environment, and its entries, each with its line and whether it is pip's."""
    text = textwrap.dedent(text)
    block = next((each for each in _BLOCK.finditer(text) if _IS_ENVIRONMENT.search(each[0])), None)
    if not block:  # Above a list of pins, "Dependencies:" is only a title.
        return text, []
    import yaml  # It is slow to import, and most files are not conda's.

    try:
        top = yaml.compose("\n" * text.count("\n", 0, block.start()) + block[0], yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f"{source} is damaged: {' '.join(str(error).split())}") from None
    listed = _list_at(top, "dependencies")
    if not listed:
        return text, []
    nodes = [(node, False) for node in listed] + [(node, True) for each in listed for node in _list_at(each, "pip")]
    entries = [(node.start_mark.line + 1, node.value, pip) for node, pip in nodes if isinstance(node.value, str)]
    return text[: block.start()] + "\n" * block[0].count("\n") + text[block.end() :], entries


def _list_at(node: Any, key: str) -> list[Any]:
    pairs = node.value if node.id == "mapping" else []
    lists = [value for name, value in pairs if str(name.value).lower() == key and value.id == "sequence"]
    return [each for value in lists for each in value.value]


def read_lock(text: str, into: Gatherer) -> None:
    import yaml

    try:
        document = yaml.load(text, yaml.CBaseLoader)
    except yaml.YAMLError as error:
        raise ValueError(" ".join(str(error).split())) from None
    into.described = into.is_lock = True
    for entry in document.get("packages") or document["package"]:
        url = entry.get("conda") or entry.get("pypi") or entry["url"]
        if file := FILE.fullmatch(url):
            if re.search(r"/(linux-64|noarch)/", url):
                into.from_conda(*file.groups())
        elif url.startswith("git+"):
            repository, commit = re.sub(r"\?[^#]*", "", url).partition("#")[::2]
            into.requirement(Requirement(f"{entry['name']} @ {repository}{commit and '@'}{commit}"))
        elif "://" not in url:
            into.take_local(url, into.path.parent, entry["name"])
        elif not url.endswith(".whl") or re.search(r"(any|linux.*x86_64)\.whl", url):
            into.version(entry["name"], entry["version"], pinned=True)
