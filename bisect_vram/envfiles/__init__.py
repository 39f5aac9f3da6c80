"""Environments as people state them: requirements, lock files, pasted listings, prose, or a folder on disk."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path

from ..support import text
from .stated import Gatherer, Stated

__all__ = ["Stated", "read_environment", "read_text"]


def read_environment(
    path: Path | str, *, local: bool = False, folders: Sequence[Path] = (Path(),), python: str | None = None
) -> Stated:
    """The form is told from the content. A version that is not one release goes to ``Stated.unclear``.

    With ``local``, the file says what to install here, so the projects and wheels that it names on this disk count.
    They are looked for beside the file, and then in ``folders``. Markers are read for ``python``, if that is given.
    """
    from . import installed, lines, locks  # Their patterns are slow to compile, and most commands read no such file.

    path = Path(path).expanduser()
    gatherer = Gatherer(path, local, folders)
    gatherer.python = python
    if prefix := installed.prefix_of(path):
        installed.read(prefix, gatherer)
    else:
        content = text.read_text(path)
        if not locks.read(content, gatherer):
            lines.read(content, gatherer)
    return gatherer.finish()


def read_text(content: str, source: str) -> Stated:
    """Somebody else's listing or prose. Each line is made a list item, so that none is a ``-r`` that opens a file."""
    from . import lines

    gatherer = Gatherer(Path(source))
    lines.read(re.sub(r"(?m)^(?!Name: |Version: )", "* ", content), gatherer)
    return gatherer.finish()
