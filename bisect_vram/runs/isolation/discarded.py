"""Which of the user's paths a run changed, read from the layers that took its writes."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from pathlib import Path

from ...results.result import Note
from ...support import cache

MOST = 100
_MOST_IN_NOTE = 3
#: Bytecode, compiled kernels, locks and libraries' own housekeeping say nothing about the script.
_BY_PRODUCT = re.compile(
    r"/(__pycache__|\.nv|\.triton|torch_extensions|\.locks|\.c(ache|onfig)/matplotlib|huggingface/(xet|modules))(/|$)"
    r"|\.lock$|^/dev/(?!shm/)"
)


def paths(folder: Path) -> list[str]:
    """Those that exist come first, since they are what a real run would have replaced."""
    layers = {link.with_name("upper"): os.readlink(link) for link in folder.glob("layers/*/real")}
    gone = {os.fsdecode(marker.read_bytes()) for marker in (folder / "gone").iterdir()}
    found = {path for layer, real in layers.items() for path in _leaves(layer, real)} - gone
    found.update(_leaves(folder / "shadow", "/"), filter(os.path.lexists, gone))
    ours = os.path.join(cache.top().resolve(), "")
    shown = [path for path in found if path and not path.startswith(ours) and not _BY_PRODUCT.search(path)]
    shown.sort(key=lambda path: (not os.path.lexists(path), path))
    return [os.fsencode(path).decode(errors="replace") for path in shown]


def _leaves(layer: Path, real: str) -> Iterator[str]:
    """Files, marks of deletion, and folders that are new and empty."""
    for folder, folders, files in os.walk(layer):
        place = os.path.normpath(os.path.join(real, os.path.relpath(folder, layer)))
        links = [name for name in folders if os.path.islink(os.path.join(folder, name))]
        yield from (os.path.join(place, name) for name in (*files, *links))
        if not (folders or files or os.path.isdir(place)):
            yield place


def note(paths: list[str]) -> Note:
    names = ", ".join(os.path.basename(path) for path in paths[:_MOST_IN_NOTE])
    more = f" and {len(paths) - _MOST_IN_NOTE:,} more" if len(paths) > _MOST_IN_NOTE else ""
    return Note("discarded", f"The script's changes to {names}{more} were discarded; --writable PATH keeps them.")
