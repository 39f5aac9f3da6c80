"""A run that was forked and failed is made again cold only while that can tell something, and never in silence."""

import pytest
from support.devices import Recorded
from support.forks import with_torch

import bisect_vram


@pytest.mark.parametrize(
    ("fault", "restarts"), [("raise ValueError(tiny.__version__)", 1), ("from tiny import new", 0)]
)
def test_a_failure_that_repeats_is_believed(bench, fault, restarts):
    bench.write(fault)
    progress, options = Recorded(), with_torch(bench)
    result = bisect_vram.run("tiny", "1.0..1.2", bench.script, exhaustive=True, options=options, progress=progress)
    assert [point.status for point in result.points] == ["failed"] * 3
    assert sum(point.forked for point in result.points) == 3 - restarts
    assert len(bench.tally) == 3 + restarts
    assert ["ValueError" in line for line in progress.said if "starting again" in line] == [True] * restarts
