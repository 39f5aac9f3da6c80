"""Failures that reach the user as one message, a next step and an exit code."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum


class Exit(IntEnum):
    ANSWERED = 0
    GATE_FAILED = 1
    BAD_INPUT = 2
    NO_ANSWER = 125
    INTERRUPTED = 130


class Error(Exception):
    """The command cannot go on. ``hint`` says what to do about it."""

    exit_code = Exit.NO_ANSWER

    def __init__(self, message: str, hint: str = "") -> None:
        super().__init__(message)
        self.hint = hint


class InputError(Error):
    """An argument or a file is wrong."""

    exit_code = Exit.BAD_INPUT


@contextmanager
def placed(place: str) -> Iterator[None]:
    """Put ``place`` before any complaint about the input."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}", error.hint) from None


class TransientError(Error):
    """The network or the disk failed. It says nothing about a version, so it is never cached."""


class Unresolvable(Error):
    """One environment cannot be resolved or installed. Its point is ``unresolved`` and the search goes around it."""


class Unsuited(Error):
    """The physical card or its driver cannot run an environment that the virtual GPU could."""


class NoBuild(Unsuited, Unresolvable):
    """No build of torch that fits the requirements runs on the card."""


class BuildOutOfReach(Unsuited, TransientError):
    """The build that the card needs is on PyTorch's own index, which did not answer."""
