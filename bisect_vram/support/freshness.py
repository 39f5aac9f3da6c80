"""What one command has asked of the outside world, so that it asks once, and whether it may trust earlier commands."""

from __future__ import annotations

import time
from collections.abc import Callable, Hashable
from typing import Any, TypeVar, cast

T = TypeVar("T")

_answers: dict[Hashable, Any] = {}
_trusted_from = 0.0


def begin(fresh: bool) -> None:
    """Start a command. With ``fresh``, nothing that an earlier one learnt from an index or a remote is trusted."""
    global _trusted_from
    _answers.clear()
    _trusted_from = time.time() if fresh else 0.0


def trusts(learnt: float = 0.0) -> bool:
    """Whether something learnt at that time, by default long ago, will do."""
    return learnt >= _trusted_from


def once(question: Hashable, ask: Callable[[], T]) -> T:
    if question not in _answers:
        _answers[question] = ask()
    return cast(T, _answers[question])
