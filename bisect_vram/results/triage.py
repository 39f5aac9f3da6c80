"""What ``triage`` adds to a result: what the issue claimed, and what became of the claim."""

from __future__ import annotations

from typing import Literal

from msgspec import Struct

from ..support.sizes import format_size

#: In what a rise that was seen differs from the one that was reported.
Mismatch = Literal["symptom", "size", "versions"]


class Symptom(Struct, kw_only=True, frozen=True):
    """The trouble as the issue describes it."""

    out_of_memory: bool = False
    leak: bool = False  # memory grows, or is not freed
    more_memory: bool = False  # in words, whether or not it gives a size
    not_memory: bool = False  # such as a slow run or a wrong result
    bytes: int | None = None  # of the rise
    per_step: int | None = None  # bytes of a leak
    times: float | None = None  # 2 for "twice the memory"
    large: bool = False  # "much more"
    since: list[str] = []  # versions that it is said to have begun with

    @property
    def describes_a_rise(self) -> bool:
        return bool(self.out_of_memory or self.leak or self.more_memory or self.bytes)

    def __str__(self) -> str:
        said = ["running out of memory"] if self.out_of_memory else []
        if self.leak:
            size = self.per_step or self.bytes
            said.append("a leak" + (f" of about {format_size(size)}" if size else "") + " a step" * bool(self.per_step))
        elif self.bytes:
            said.append(f"about {format_size(self.bytes)} more memory")
        elif self.times:
            said.append(f"about {self.times:g} times the memory")
        elif self.large:
            said.append("much more memory")
        return " and ".join(said) or ("a trouble other than memory" if self.not_memory else "more memory")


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
    #: ``no-better-release``: the issue names only the first bad version, and no older release that ran did better.
    #: ``rise-found``: the bad version takes more memory, but the issue was not read to complain of that.
    #: ``measured``: the issue names no good version, so its script was run once, and the result has a ``cause``.
    outcome: Literal["reproduced", "rise-found", "not-reproduced", "no-better-release", "measured", "no-answer"] = (
        "no-answer"
    )
    change: int | None = None  # the index in ``changes`` of the one that the reporter met, or the rise that was found
    latest: Latest | None = None
    symptom: Symptom = Symptom()
    instead: int | None = None  # the index in ``changes`` of a rise that is not the one that the reporter described
    mismatch: Mismatch | None = None  # why it is not
