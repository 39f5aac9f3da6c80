"""A difference between two readings, and the one way from it to a ``Change``."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from ..results.result import Change, Direction
from .reading import Reading


class Step(Struct, kw_only=True, frozen=True):
    """``before``, ``after`` and ``untested`` are indices of candidates."""

    metric: str
    direction: Direction
    before_bytes: int
    after_bytes: int
    lower_bound: Literal["before", "after"] | None
    confirmed: bool
    before: int = 0
    after: int = 1
    untested: list[int] = []
    kind: Literal["step", "drift", "variant"] = "step"

    def change(self, repro: str, package: str, labels: Sequence[str]) -> Change:
        return Change(
            repro=repro,
            package=package,
            metric=self.metric,
            direction=self.direction,
            before=labels[self.before],
            after=labels[self.after],
            before_bytes=self.before_bytes,
            after_bytes=self.after_bytes,
            untested=[labels[index] for index in self.untested],
            kind=self.kind,
            lower_bound=self.lower_bound,
            confirmed=self.confirmed,
        )


def step_between(before: Reading, after: Reading, metric: str, direction: Direction) -> Step:
    return Step(
        metric=metric,
        direction=direction,
        before_bytes=before.value(metric),
        after_bytes=after.value(metric),
        lower_bound="before" if before.status == "oom" else "after" if after.status == "oom" else None,
        confirmed=before.repeated(metric) and after.repeated(metric),
    )
