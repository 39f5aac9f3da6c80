"""What a run did, apart from its figures. A side that did less work did not save memory."""

from __future__ import annotations

import re
from typing import Literal, NamedTuple

from msgspec import Struct

Phase = Literal["load", "train", "evaluate", "generate", "save"]
_AMOUNTS: tuple[Literal["", "little", "much"], ...] = ("", "little", "much")
_WORD = re.compile(r"([\d.]+)(?:x(\d+))?(\+{0,2})(?:!(\S+))?")


class Survived(Struct, kw_only=True, frozen=True):
    """An error that did not end the run."""

    within: Literal["script", "library", "thread", "future", "process"]  # what caught it, or what it ended
    error: str  # its type and message
    place: str | None = None  # the line of the user's script that it came through, as ``train.py:12``
    out_of_memory: bool = False
    background: bool = False  # a library's own thread failed on the network

    @property
    def kind(self) -> str:
        return self.error.partition(":")[0]


class Swallowed(Struct, kw_only=True, frozen=True):
    """An error after which an ``except`` block let the run go on, without using the device in place of what failed."""

    error: str  # its type and message
    file: str  # of that block
    line: int
    function: str
    own_catch_all: bool = False  # the block is in the user's files, and catches any error

    @property
    def kind(self) -> str:
        return self.error.partition(":")[0]


class Statement(NamedTuple):
    runs: int  # the most in one call of its function; 0 if that is not known
    device: Literal["", "little", "much"]  # what it allocated there; much is a MiB or more
    error: str  # the type of what it raised

    def written(self, label: str) -> str:
        runs, error = f"x{self.runs}" * (self.runs != 1), f"!{self.error}" * bool(self.error)
        return label + runs + "+" * _AMOUNTS.index(self.device) + error


class Function(Struct, kw_only=True, frozen=True):
    """What ran of one of the user's functions, or of a script's top level."""

    file: str
    text: str  # a checksum of the file: lines are comparable only where it is the same
    line: int  # 0 for the top level
    #: A word for each statement: ``12`` ran, ``12.1`` is the second on its line, ``x20`` ran 20 times, ``+`` and ``++``
    #: allocated little and much, and ``!TypeError`` raised.
    statements: str

    @property
    def identity(self) -> tuple[str, str, int]:
        return self.file, self.text, self.line

    @property
    def ran(self) -> dict[str, Statement]:
        return {
            label: Statement(int(runs or 1), _AMOUNTS[len(amount)], error)
            for label, runs, amount, error in _WORD.findall(self.statements)
        }


class Work(Struct, kw_only=True, frozen=True):
    steps: int = 0  # of the optimizer that took most
    errors: list[Survived] = []
    functions: list[Function] = []
    gradients: int = 0  # bytes, on any device: the most that one optimizer had at a step
    optimizer_state: int = 0
    unseeded: list[str] = []  # places that drew on randomness that no seed fixes, such as ``os.urandom``
    tests: list[str] = []  # the ids of the pytest and unittest tests that passed
    seeds: str = ""  # a digest of the seeds that the script set: runs that differ in it were not alike
    timing: list[str] = []  # places where timing may decide the figures: the clock is read, or a thread allocates
    steady: list[str] = []  # the metrics that timing cannot move all the same
    swallowed: list[Swallowed] = []
    allocated: int = 0  # all the bytes that were ever allocated on the device, freed since or not
    stopped: bool = False  # it was ended after ``steps``, as was asked, so the rest of the script did not run
    planned: int = 0  # the steps that the script meant to take, where ``fit`` or ``--every-step`` could tell
    steps_left_out: int = 0  # those of ``steps`` of which only the requests to the allocator were made
    evaluations_left_out: int = 0
    saves_left_out: int = 0
    every_step_because: str | None = None  # why a trainer's steps were not left out, or no longer

    @property
    def crashes(self) -> list[Survived]:
        """The errors that ended a thread, a pool's task or a child process, whose work is therefore undone."""
        return [error for error in self.errors if error.within not in ("script", "library") and not error.background]
