"""``..B``: how far back a search has to go."""

from __future__ import annotations

from collections.abc import Sequence

from ..search import compare
from .range_runs import RangeRuns

_MOST_FAILURES_IN_A_ROW = 2


def reach_back(range_: RangeRuns, metrics: Sequence[str]) -> int:
    """Step back from the newest candidate in doubling strides. Returns the index at which the range should start."""
    last = len(range_.candidates) - 1
    range_.run([last])
    reference, failures, stride = last, 0, 1
    while True:
        index = max(0, last - stride)
        if index not in range_.runs:
            range_.run([index])
        readings = range_.readings()
        if not readings[reference].ran:
            reference = index
        failures = 0 if readings[index].ran else failures + 1
        threshold = range_.experiment.threshold
        verdicts = {
            compare(readings[index], readings[reference], metric, threshold)
            for metric in {*metrics, "peak"}
            if metric in metrics or "oom" in (readings[index].status, readings[reference].status)
        }
        # B is the bad version, so a fix on the way is not what the user is after.
        if "regression" in verdicts or index == 0 or failures >= _MOST_FAILURES_IN_A_ROW:
            return index
        stride *= 2
