"""What one command has asked of the outside world, so that it asks once, and whether it may trust earlier commands."""

from __future__ import annotations

import time
from collections.abc import Callable, Hashable
from contextvars import ContextVar
from typing import Any, NamedTuple, TypeVar, cast

T = TypeVar("T")


class _Memory(NamedTuple):
    answers: dict[Hashable, Any]
    trusted_from: float


#: The threads of a command inherit it. Two commands in one process, even at the same time, each have their own.
_memory: ContextVar[_Memory] = ContextVar("memory")


def begin(fresh: bool) -> None:
    """Start a command. With ``fresh``, nothing that an earlier one learnt from an index or a remote is trusted."""
    _memory.set(_Memory({}, time.time() if fresh else 0.0))


def _own() -> _Memory:
    if _memory.get(None) is None:
        begin(fresh=False)
    return _memory.get()


def trusts(learnt: float = 0.0) -> bool:
    """Whether something learnt at that time, by default long ago, will do."""
    return learnt >= _own().trusted_from


def once(question: Hashable, ask: Callable[[], T]) -> T:
    answers = _own().answers
    if question not in answers:
        answers.setdefault(question, ask())
    return cast(T, answers[question])
