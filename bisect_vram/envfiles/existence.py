"""Stated versions that no index has."""

from __future__ import annotations

from collections.abc import Iterable

from .. import versions
from ..support.errors import placed
from ..versions.packages import WELL_KNOWN
from .stated import Stated


def require_published(stated: Stated, names: Iterable[str]) -> None:
    """Name the first of these packages whose stated version does not exist, with the nearest that do.

    A dump of an environment may hold system builds of minor packages. Those give way to a release instead.
    """
    for name in sorted(stated.packages.keys() & set(names)):
        if name in WELL_KNOWN or not stated.inventory:
            with placed(stated.source):
                versions.candidate(name, stated.packages[name])
