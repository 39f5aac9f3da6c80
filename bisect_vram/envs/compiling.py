"""Running uv's resolver, and believing it only if it saw all that the indexes have.

uv takes a wheel that it cannot read, or a maintenance page in place of a listing, for a release that does not exist,
and goes on to an older one without a word. Only its log tells.
"""

from __future__ import annotations

import re
from contextlib import suppress

from ..support import uv
from ..support.errors import InputError
from ..support.index_settings import settings
from ..versions import index

_PASSED_OVER = re.compile(r"WARN `?([\w.-]+==[^\s`]+)`? (.*)")
#: What a release that arrived whole can be passed over for. A page in place of its metadata has no fields at all.
_ITS_OWN_FAULT = re.compile(
    r"has invalid metadata: (?!Metadata field)|has inconsistent metadata|requires Python"
    r"|has an invalid package format: .*\.dist-info"
)
_SELECTED = re.compile(r"Selecting: ([\w.-]+)")
_NONE_FITS = re.compile(r"No compatible version found for: ([\w.-]+)")


def compile_whole(*words: str) -> str:
    """The output of ``uv pip compile``. Raises ``TransientError`` if a download or a listing was not whole."""
    outcome, unseen = _attempt(*words)
    if unseen and not settings().offline:
        for name in unseen:
            with suppress(InputError):  # No index has it, or only uv has the credentials.
                index.fetch(name)
        # The listings are whole now, but may not have been when uv asked for them.
        outcome, _ = _attempt(*(word for name in unseen for word in uv.refreshing(name)), *words)
    if isinstance(outcome, uv.Conflict):
        raise outcome
    return outcome


def _attempt(*words: str) -> tuple[str | uv.Conflict, set[str]]:
    """What uv answered, and the packages of which it found no release to try."""
    log: list[str] = []
    outcome: str | uv.Conflict
    try:
        outcome = uv.run("pip", "compile", *words, on_line=log.append, env={"RUST_LOG": "uv_resolver=debug"})
    except uv.Conflict as conflict:
        outcome = conflict
    text = "\n".join(log)
    for release, why in _PASSED_OVER.findall(text):
        if not _ITS_OWN_FAULT.match(why):
            raise uv.unfinished(f"{release} did not arrive whole: it {why}")
    return outcome, set(_NONE_FITS.findall(text)) - set(_SELECTED.findall(text)) - {"Python", "python"}
