"""What a chart shows, as plain values. Equal values give an equal picture, so pictures are cached by them."""

from __future__ import annotations

from typing import Literal

from msgspec import Struct

Role = Literal["worse", "better", "only"]


class PlotValue(Struct, frozen=True):
    position: int  # among the labels
    bytes: int | None  # None when there is no figure
    remark: str = ""  # shown in place of a missing figure
    bound: bool = False  # the run ran out of memory, so ``bytes`` is a lower bound
    high: bool = False  # it is on the worse side of a change
    text: str = ""  # the figure in words, where it is no size


class PlotChange(Struct, frozen=True):
    before: int
    after: int
    text: str
    worse: bool


class Series(Struct, tag=True):
    """One metric along a line of candidates or nights, of which some were tried."""

    title: str
    device: str
    labels: list[str]
    values: list[PlotValue]
    steps: list[PlotChange] = []
    counts: bool = False  # the figures are plain numbers, of which less is worse


class Bars(Struct, tag=True):
    """Figures that have no order."""

    title: str
    device: str
    labels: list[str]
    values: list[PlotValue]


class Trace(Struct):
    label: str
    role: Role
    samples: list[tuple[float, int, int]]  # seconds, allocated, reserved
    marks: list[tuple[str, float, int]]  # name, seconds, allocated


class Timelines(Struct, tag=True):
    title: str
    device: str
    traces: list[Trace]
    capacity: int | None = None  # the card's size, given only if a run ran out of memory


class ByStep(Struct, tag=True):
    """The peak of each step, with the other phases and the failure marked."""

    title: str
    device: str
    rows: list[tuple[int, str, int, int]]  # step, phase, peak, reserved
    capacity: int | None = None  # the card's size, where it matters
    failure: tuple[int, int] | None = None  # the step at which memory ran out, and what was needed


class TrendMark(Struct, frozen=True):
    """A step of a ``Trend``, and where it is told."""

    position: int
    bytes: int
    text: str
    worse: bool
    link: str


class Trend(Struct):
    """One metric over many releases. A page may have hundreds, so matplotlib does not draw these."""

    title: str
    device: str
    labels: list[str]
    #: Positions and figures, with None for a run that gave none. Only those that can be compared share a line.
    lines: list[list[tuple[int, int | None]]]
    marks: list[TrendMark] = []


Plot = Series | Bars | Timelines | ByStep
