"""The limits that tests set for themselves, with ``@pytest.mark.vram_limit``."""

from __future__ import annotations

from ..results.result import Gate, Point
from ..results.tests import KINDS
from ..support.errors import InputError, placed
from ..support.sizes import parse_size


def gates_of_tests(point: Point) -> list[Gate]:
    """A test that was skipped has no gate. One that did not reach its end passes none."""
    gates = []
    for test in (test for test in point.tests if test.outcome != "skipped"):
        for kind, text in test.limits.items():
            with placed(f"vram_limit of {test.id}"):
                if kind not in KINDS:
                    raise InputError(f"it takes peak and residual, not {kind}")
                limit, size = parse_size(text), point.metrics.get(f"{kind}@{test.id}")
            if size is not None and size <= limit and test.outcome != "passed":
                size = None
            gates.append(
                Gate(metric=f"{kind}@{test.id}", limit=limit, bytes=size, passed=size is not None and size <= limit)
            )
    return gates
