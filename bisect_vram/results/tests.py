"""A pytest suite's tests, and how they differ between two runs. Their figures are the metrics ``KIND@TEST_ID``."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Literal

from msgspec import Struct

KINDS = ("peak", "residual")


class Test(Struct, kw_only=True, frozen=True, omit_defaults=True):
    id: str
    #: ``made-up``: an assertion failed after the test had read values that the virtual GPU made up.
    outcome: Literal["passed", "made-up", "failed", "oom", "skipped"]
    reason: str = ""
    place: str = ""  # the text of the lines of test code at which it stopped
    seconds: float = 0.0
    limits: dict[str, str] = {}  # of its ``vram_limit`` marker, by kind
    runs_with: str = ""  # if it is no test, but a shared fixture or the suite's imports: a test that brings it about

    @property
    def has_figures(self) -> bool:
        return self.outcome in ("passed", "made-up")

    @property
    def is_broken(self) -> bool:
        return self.outcome in ("failed", "oom")


def test_of(metric: str) -> str | None:
    """The id in a test's metric."""
    kind, _, name = metric.partition("@")
    return name if kind in KINDS and "::" in name else None


def real(tests: Sequence[Test]) -> list[Test]:
    return [test for test in tests if not test.runs_with]


def pairs(before: Sequence[Test], after: Sequence[Test]) -> Iterator[tuple[Test | None, Test | None]]:
    """Each test on both sides. The tests of a file that could not be imported have that failure."""
    sides = [{test.id: test for test in tests} for tests in (before, after)]
    for name in sides[0] | sides[1]:
        whole_file = f"{name.partition('::')[0]}::<imports>"
        old, new = (side.get(name) or (side.get(whole_file) if name[:2] != "::" else None) for side in sides)
        yield old, new


def is_comparable(old: Test | None, new: Test | None) -> bool:
    """Both passed, or both stopped at the same assertion."""
    return bool(old and new and old.has_figures and (old.outcome, old.place) == (new.outcome, new.place))


def newly_failing(before: Sequence[Test], after: Sequence[Test]) -> list[str]:
    """A test that stopped on made-up values counts only if it now stops for a real reason."""
    return [
        old.id
        for old, new in pairs(before, after)
        if old and new and not old.runs_with and old.has_figures
        if new.is_broken or (old.outcome, new.outcome) == ("passed", "made-up")
    ]


def moves(
    before: Sequence[Test], after: Sequence[Test], old_figures: Mapping[str, int], new_figures: Mapping[str, int]
) -> Iterator[tuple[str, int, int]]:
    """The metrics of comparable tests that differ at all, each with its two figures."""
    for old, new in pairs(before, after):
        for metric in (f"{kind}@{old.id}" for kind in KINDS if old and is_comparable(old, new)):
            if (sizes := (old_figures.get(metric, 0), new_figures.get(metric, 0)))[0] != sizes[1]:
                yield metric, *sizes
