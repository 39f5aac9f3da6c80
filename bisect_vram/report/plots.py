"""What a chart shows, as plain values. Equal values give an equal picture, so pictures are cached by them."""

from __future__ import annotations

from typing import Literal

from msgspec import Struct


class Reading(Struct, frozen=True):
    position: int  # among the labels
    bytes: int | None  # None when it could not be measured
    bound: bool = False


class Step(Struct, frozen=True):
    before: int
    after: int
    text: str
    worse: bool


class ByVersion(Struct, tag=True):
    """One metric along a line of candidates, of which some were tried."""

    title: str
    device: str
    labels: list[str]
    readings: list[Reading]
    steps: list[Step] = []
    axis: str = ""


class Bars(Struct, tag=True):
    title: str
    device: str
    labels: list[str]
    readings: list[Reading]


class Trace(Struct):
    label: str
    role: Literal["worse", "better", "only"]
    samples: list[tuple[float, int, int]]  # seconds, allocated, reserved
    marks: list[tuple[str, float, int]]  # name, seconds, allocated


class Timelines(Struct, tag=True):
    title: str
    device: str
    traces: list[Trace]
    capacity: int | None = None


Plot = ByVersion | Bars | Timelines
