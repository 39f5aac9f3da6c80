"""What ``triage`` adds to a result: what the issue claimed, and what became of the claim."""

from __future__ import annotations

from typing import Literal

from msgspec import Struct


class Latest(Struct, kw_only=True):
    """The package's newest release, set against the reporter's bad version."""

    package: str
    version: str
    #: ``reported``: the bad version is the newest. ``partly``: lower than the bad version, but above the good one.
    outcome: Literal["fixed", "partly", "not-fixed", "reported", "unknown"]
    metric: str = "peak"
    fixed_in: str | None = None  # the first release with the fix, where a search found it
    moved: list[str] = []  # what else had to be upgraded for it to run, such as "torch 2.8.0"
    #: Where torch moved: the label, among the result's controls, of the bad version on that torch, if it ran there.
    control: str | None = None
    reason: str | None = None  # why the outcome is unknown


class Triage(Struct, kw_only=True):
    source: str  # the file or URL, as given
    good: dict[str, str] = {}  # the versions that were compared; empty when the issue names no good one
    bad: dict[str, str] = {}
    card: str | None = None  # the reporter's
    #: ``no-better-release``: the issue names only a bad version, and no older release that ran did better.
    outcome: Literal["reproduced", "not-reproduced", "no-better-release", "no-answer"] = "no-answer"
    change: int | None = None  # the index in ``changes`` of the one that the reporter met
    latest: Latest | None = None
