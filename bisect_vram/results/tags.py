"""A project that is on no index has tags for releases. A result holds their hashes, and a report shows the tags."""

from __future__ import annotations

import re
from typing import Any

import msgspec

from .labels import short
from .result import Result

_KEPT = ("hash", "url", "log", "command", "source")  # fields in which a hash must stay one


def with_tags(result: Result) -> Result:
    """A copy to be shown, and never saved."""
    tags = {commit: tag for point in result.points for commit, tag in point.tags.items()}
    if not tags:
        return result
    tags |= {short(commit): tag for commit, tag in tags.items()}
    hashes = re.compile(rf"\b(?:{'|'.join(tags)})\b")

    def named(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: each if key in _KEPT else named(each) for key, each in value.items() if key != "tags"}
        if isinstance(value, list | tuple):
            return [named(each) for each in value]
        return hashes.sub(lambda found: tags[found[0]], value) if isinstance(value, str) else value

    return msgspec.convert(named(msgspec.to_builtins(result)), Result)
