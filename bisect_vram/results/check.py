"""What ``check`` answers: the content of ``check --json``."""

from __future__ import annotations

from typing import Literal

from msgspec import Struct

from .history import Finding

KNOWN = "known-finding"  # the kind of the note with which ``run`` and ``triage`` mention one
#: ``gap``: between two measured versions. ``unclear``: the environment states no single release.
Status = Literal["measured", "older", "newer", "gap", "unclear", "not installed", "no data"]


class Effect(Struct, kw_only=True):
    """What a finding does to one scenario."""

    scenario: str
    metric: str
    bytes: int | None  # negative for a saving; None if the data has no figures for this scenario
    fixed: str | None = None


class Known(Finding, kw_only=True):
    """A finding as it bears on one environment. ``scenario``, ``bytes`` and ``fixed`` are its first effect's."""

    installed: str
    effects: list[Effect]
    doubt: str | None = None  # why it is not certain that the installed version has the rise, or would get the saving
    matches: list[str] = []  # the models and methods that it shares with the repro
    way_out: list[str] = []


class Coverage(Struct, kw_only=True):
    """How far the data goes for one package on one device, and where the installed version lies in it."""

    package: str
    installed: str | None = None
    status: Status
    device: str | None = None
    versions: list[str] = []  # those measured, oldest first
    scenarios: int = 0  # that ran on any of them
    scenarios_here: int = 0  # that ran on the installed one
    torch: list[str] = []  # the releases that they ran on


class Check(Struct, kw_only=True):
    findings: list[Known]  # the rises that the environment has
    possible: list[Known]  # the rises that it may have
    savings: list[Known]  # the falls in newer releases
    reach: list[Coverage]
    environment: str
    repro: str | None = None
    updated: str  # when the data was last added to
