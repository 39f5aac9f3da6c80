"""Writing the folder of a history."""

from __future__ import annotations

import re
from pathlib import Path

import msgspec

from ...results.history import FINDINGS, History
from ...support.errors import TransientError
from ..filenames import FEED, INDEX
from ..history import feed
from ..history.page import page
from ..history.view import HistoryView
from .folder import as_html
from .ownership import OutputFolder, locked

#: Apart from a report's, so that neither deletes the other's files if they share a folder.
_CHECKSUMS = ".bisect-vram-history"
#: Artifacts drop hidden files. The files are then known by these words, if ``findings.json`` has its own.
_SIGNATURES = {
    FINDINGS: rb'\A\{"history_format":',
    INDEX: rb"<footer>Made by bisect-vram",
    FEED: rb"<name>bisect-vram</name>",
}


class _Site(OutputFolder):
    listing = _CHECKSUMS

    def bisections(self) -> list[str]:
        return []

    def recognised(self, listed: bool) -> list[str]:
        files = {name: self._plain_file(name) for name in _SIGNATURES} if not listed else {}
        names = [name for name, file in files.items() if file and re.search(_SIGNATURES[name], file.read_bytes())]
        return names if FINDINGS in names else []


def write_site(history: History, out: Path) -> None:
    view = HistoryView(history)
    files = {
        FINDINGS: msgspec.json.encode(history) + b"\n",
        FEED: feed.render(view),
        INDEX: as_html(page(view), [FEED, FINDINGS]).encode(),
    }
    try:
        with locked(out):
            folder = _Site(out)
            folder.check(files)
            for name, data in files.items():
                folder.write(name, data)
            folder.keep_only(files)
    except OSError as error:
        raise TransientError(f"cannot write the history to {out}: {error.strerror or error}") from None
