"""A label names one candidate: a release's version, or a commit's full hash."""

from __future__ import annotations

import re

_HASH = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")


def is_commit(label: str) -> bool:
    return _HASH.fullmatch(label) is not None


def short(label: str) -> str:
    """A commit's hash as people quote it; a version as it is."""
    return label[:10] if is_commit(label) else label
