"""What ``fit`` found: whether a whole run fits and what would make it, or the largest value that fits."""

from __future__ import annotations

from typing import Literal

from msgspec import Struct

from .work import Phase

Value = bool | int | float | str | None  # of a setting
#: What a remedy does to the training: nothing, it takes longer, or its numbers change.
Effect = Literal["none", "time", "numbers"]


def in_words(name: str, value: Value) -> str:
    """A setting, briefly. A call on a pipeline speaks for itself."""
    if isinstance(value, str) and value.startswith(("[", '{"')):
        return f"{name}=…"
    if not isinstance(value, str):
        return f"{name}={str(value).lower()}"
    called, is_call, _ = value.rpartition("}.")[2].partition("(")
    return f"{called}()" if is_call and called.islower() else f"{name}={called}{'(…)' * bool(is_call)}"


class Vary(Struct, kw_only=True, frozen=True):
    name: str
    low: int
    high: int
    package: str | None = None  # of which each fit's label is a version

    @property
    def values(self) -> range:
        return range(self.low, self.high + 1)


class Fit(Struct, kw_only=True):
    label: str  # the version, or the repro's name where there is one environment
    #: ``limit``: the next value up ran out of memory. ``all``: the last value fits. ``none``: the first does not.
    #: None of them speaks of values that were not run.
    #: ``no-answer``: runs failed for another reason.
    outcome: Literal["limit", "all", "none", "no-answer"]
    largest: int | None = None  # None if nothing fits, or there is no answer
    peak: int | None = None  # at ``largest``
    spare: int | None = None  # the card's memory that neither the allocator nor the context took, at ``largest``
    needed: int | None = None  # the least that the first value too large needs
    runs: int = 0
    reason: str | None = None  # why there is no answer, or a doubt about the one that is given


class Moment(Struct, kw_only=True, frozen=True):
    phase: Phase | None
    step: int  # in training, the step that was under way; otherwise, how many were done


class Remedy(Struct, kw_only=True):
    """Changes with which the whole run was measured, and fitted."""

    settings: dict[str, Value]
    peak: int
    spare: int  # the card's memory that neither the allocator nor the context took
    costs: list[str]
    effect: Effect
    host_ram: int  # the least that the real run would need
    patch: str | None = None  # a file in the output folder
    diff: str = ""  # the patch's changed lines, under the name of each file
    flags: list[str] = []  # to add to the script's arguments, in place of any of the same name
    variables: dict[str, str] = {}
    packages: list[str] = []  # to install
    label: str = ""  # of its point


class SmallestCard(Struct, kw_only=True, frozen=True):
    name: str
    capacity: int
    spare: int


class Fitting(Struct, kw_only=True):
    """The result's first point is the run as it was given."""

    fits: bool | None  # None if it could not be told, for the ``reason``
    reason: str | None = None
    fails_at: Moment | None = None
    spare: int | None = None
    remedies: list[Remedy] = []  # the best first
    kept: list[str] = []  # ``--keep``
    smallest_card: SmallestCard | None = None  # where there is no remedy
    no_card_fits: bool = False
