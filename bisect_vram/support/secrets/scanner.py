"""Secrets that are known by their form, from the rules of the Kingfisher scanner. It is never asked to verify one."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache as memoize
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from .names import Secret, is_placeholder

if TYPE_CHECKING:
    from kingfisher_sdk import Scanner

#: The scanner wants a token whole and of today's exact form. The commonest in training scripts go even if cut short.
_COMMON = re.compile(
    rb"(?:(?:hf|api_org|gh[pousr])_(?:oauth_)?[A-Za-z0-9]{20,}|sk-(?=[a-z-]{0,40}[A-Z0-9])[\w-]{20,}|A[KS]IA[A-Z0-9]{16}\b)"
)
#: Colours, ``\n`` in a string, ``%3D`` in an address and closing brackets would hide where a token starts or ends.
_GLUE = re.compile(rb"\x1b\[[0-9;]*m|\\[nt]|%[23][0-9A-F]|[)\]}<,]")
_HASH = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")


def by_form(text: str) -> Iterator[Secret]:
    data = _GLUE.sub(lambda glue: b" " * len(glue[0]), whole := text.encode(errors="replace"))
    places = [each.span() for each in _COMMON.finditer(data) if not data[each.start() - 1 : each.start()].isalnum()]
    for finding in _scanner().scan(data):
        if finding.visible:
            place = finding.to_dict()["location"]
            places.append((place["start_offset"], place["end_offset"]))
    for start, end in places:
        value = whole[start:end].decode(errors="replace")
        # The scanner takes a commit for a key if "wandb" is near. Only a name can tell the two apart.
        if not _HASH.fullmatch(value) and not is_placeholder(value):
            yield Secret("", value)


@memoize
def _scanner() -> Scanner:
    from kingfisher_sdk import Scanner

    return Scanner()


def version() -> list[str]:
    """Found without importing it."""
    spec = find_spec("kingfisher_sdk")
    assert spec and spec.origin
    return sorted(folder.name for folder in Path(spec.origin).parents[1].glob("kingfisher_secret_scanner-*"))
