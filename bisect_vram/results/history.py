"""What matrix results come to: the content of ``findings.json``. The history's page is made from it alone.

Saved histories must open in every later release: add fields with defaults, and never rename or remove one.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace
from packaging.version import InvalidVersion, Version

from .matrix import Pick
from .result import Change, ReproInfo, Threshold

FINDINGS = "findings.json"
FORMAT = 1
#: In place of a figure: the run did less work than before, and that was accepted. Nothing is compared across it.
LESS_WORK = "less work"


class Finding(Struct, kw_only=True):
    """A rise or a fall of one scenario's memory, on one device."""

    id: str  # the same on every night
    direction: Literal["rise", "fall"]
    package: str
    before: str  # the last version measured without it
    introduced: str  # the first version measured with it
    exact: bool  # it came in that very version: none between the two is untested, and it is no drift
    fixed: str | None = None  # of a rise: the first later version that was measured without it
    state: Literal["standing", "accepted", "fixed"] = "standing"  # ``fixed`` with no version: another package did it
    reason: str | None = None  # why it is accepted, or with which versions a night saw it fixed
    scenario: str
    also_in: list[str] = []  # other scenarios that rose there for the same cause
    metric: str
    bytes: int  # negative for a fall
    device: str
    cause: str | None = None
    #: ``proved``: a patch moves the memory. ``confirmed``: both sides ran again. ``seen once``: neither.
    certainty: Literal["proved", "confirmed", "seen once"]
    warnings: list[str] = []
    bisected: bool = False  # a night tracks it as a regression
    first_seen: str = ""
    last_seen: str = ""  # when a result last listed it
    fix_seen: str = ""
    command: list[str] = []
    script: str = ""  # in ``History.scripts``
    change: Change  # the figures of both sides, the other packages that moved, and the whole cause


class Line(Struct, kw_only=True):
    """Figures that can be compared: one script on one device, over the versions of one package."""

    scenario: str
    device: str
    package: str
    metric: str
    beside: list[str] = []  # the requirements that were held, torch's among them
    script: str = ""  # in ``History.scripts``. Without one, the line is only drawn
    threshold: Threshold = Threshold()
    measured: str = ""  # when a figure was last added
    figures: dict[str, int | str] = {}  # by version: bytes, or why there are none


class Reach(Struct, kw_only=True):
    """Nothing is known of this package on this device outside ``first`` to ``last``."""

    package: str
    device: str
    first: str
    last: str
    versions: list[str]  # those measured, oldest first
    scenarios: int


class History(Struct, kw_only=True):
    history_format: int = FORMAT
    names: list[str] = []  # of the matrices
    started: str = ""  # when its first and its last result were made
    updated: str = ""
    depth: int = 0  # the longest chain of baselines, which orders results that were made within one second
    reach: list[Reach] = []
    findings: list[Finding] = []  # rises before falls, the largest first
    lines: list[Line] = []
    versions: dict[str, list[Pick]] = {}  # by package, oldest first
    scripts: dict[str, ReproInfo] = {}  # by a checksum

    def places(self) -> dict[str, dict[str, int]]:
        """By package and version: its place among ``versions``."""
        return {name: {pick.label: at for at, pick in enumerate(picks)} for name, picks in self.versions.items()}


def as_version(label: str) -> Version | None:
    try:
        return Version(label)
    except InvalidVersion:
        return None


def oldest_first(picks: Iterable[Pick]) -> list[Pick]:
    """Releases go by version, and commits among them by date. A label keeps its first name and date."""
    known: dict[str, Pick] = {}
    for pick in picks:
        if not (first := known.setdefault(pick.label, pick)).date:
            known[pick.label] = replace(first, date=pick.date)
    numbers = {label: number for label, pick in known.items() if not pick.commit and (number := as_version(label))}
    keys, latest = {label: (pick.date, 1, 0) for label, pick in known.items()}, ""
    for place, label in enumerate(sorted(numbers, key=numbers.__getitem__)):
        latest = max(latest, known[label].date)  # A patch of an old release may come out after a newer one.
        keys[label] = latest, 0, place
    return [known[label] for label in sorted(known, key=keys.__getitem__)]
