"""What a run did, apart from its figures. A side that did less work did not save memory."""

from __future__ import annotations

from typing import Literal

from msgspec import Struct


class Survived(Struct, kw_only=True, frozen=True):
    """An error that did not end the run."""

    within: Literal["script", "library", "thread", "future", "process"]  # what caught it, or what it ended
    error: str  # its type and message
    place: str | None = None  # the line of the user's script that it came through, as ``train.py:12``
    out_of_memory: bool = False


class Work(Struct, kw_only=True, frozen=True):
    steps: int = 0  # of the optimizer that took most
    errors: list[Survived] = []
    unseeded: list[str] = []  # places that drew on randomness that no seed fixes, such as ``os.urandom``
    seeds: str = ""  # a digest of the seeds that the script set: runs that differ in it were not alike
