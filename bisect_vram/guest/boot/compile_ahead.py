"""``compile_imports.py SITE_PACKAGES SCRIPT...``: fill the bytecode cache with what the scripts seem to import.

It only reads the modules, and runs none. A wrong guess costs idle time and nothing else.
"""

from __future__ import annotations

import os
import re
import sys
from contextlib import suppress
from typing import Iterator

from .. import bytecode

_IMPORT = re.compile(
    r"\n(?P<indent>[ \t]*)"  # Unlike ``^``, a newline is found without trying the pattern at each letter.
    r"(?:from (?P<dots>\.*)(?P<source>[\w.]*) import (?P<names>\([^)]*\)|.*)|import (?P<plain>[\w.]+))"
)


def _imports(source: bytes, package: list[str]) -> Iterator[tuple[bool, list[str], list[str]]]:
    """For each statement: whether it always runs, the parts of the module's name, and the names taken from it."""
    for match in _IMPORT.finditer("\n" + source.decode("utf-8", "replace")):
        start = package[: len(package) + 1 - len(match["dots"])] if match["dots"] else []
        parts = [*start, *filter(None, (match["source"] or match["plain"] or "").split("."))]
        yield not match["indent"], parts, re.findall(r"\w+", match["names"] or "")


def _read(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read()


def main() -> None:
    os.nice(19)
    root, *scripts = sys.argv[1:]
    # Taken from its end, this goes against the order of real imports, so the two seldom compile the same file.
    wanted = [(parts, names) for script in scripts for _, parts, names in _imports(_read(script), [])]
    #: For each module seen, its indented imports by name. Lazy packages list their names so, for type checkers.
    seen: dict[str, dict[str, list[str]]] = {}
    while wanted:
        parts, names = wanted.pop()
        stem = os.path.join(root, *parts)
        is_package = os.path.isdir(stem)
        if parts and stem not in seen:
            seen[stem] = {}
            wanted.append((parts[:-1], []))
            path = os.path.join(stem, "__init__.py") if is_package else stem + ".py"
            with suppress(OSError, SyntaxError, ValueError):
                source = _read(path)
                bytecode.compile_ahead(source, path)
                for always, module, taken in _imports(source, parts if is_package else parts[:-1]):
                    if always:
                        wanted.append((module, taken))
                    else:
                        seen[stem].update(dict.fromkeys(taken, module))
        for name in names if parts and is_package else ():
            lazy = seen[stem].pop(name, None)
            wanted.append((lazy, [name]) if lazy else ([*parts, name], []))
