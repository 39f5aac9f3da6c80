"""A matrix file once it has been read: what it asks for, before any version is looked up."""

from __future__ import annotations

import datetime

from msgspec import Struct

from ...results.result import Threshold


class Wanted(Struct, frozen=True):
    """A word from the file, with the place to name if it turns out to be wrong."""

    text: str
    place: str


class Block(Struct, kw_only=True):
    """The top of the file, or one ``[[include]]``: each of its repros on each card and version."""

    repros: list[Wanted]
    cards: list[Wanted] = []
    versions: dict[str, list[Wanted]] = {}
    with_: list[str] = []
    python: str | None = None
    as_of: datetime.date | None = None
    capacity: int | None = None
    timeout: float | None = None
    metrics: list[str] = []
    threshold: Threshold | None = None
    budgets: dict[str, int] = {}


class Exclude(Struct, kw_only=True):
    place: str
    repro: str | None = None
    card: str | None = None
    versions: dict[str, list[str]] = {}


class Accept(Struct, kw_only=True):
    package: str
    version: str
    reason: str
    repro: str | None = None
    metric: str | None = None
    up_to: int | None = None


class Spec(Struct, kw_only=True):
    name: str
    description: str = ""
    blocks: list[Block]
    excludes: list[Exclude] = []
    accepts: list[Accept] = []
    repos: dict[str, str] = {}
