"""From what the pytest plug-in wrote to a measurement's tests and their metrics."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path

import msgspec

from ..guest.protocol import TESTS_FILE
from ..results.tests import KINDS, Test


class _Figures(msgspec.Struct):
    peak: int | None = None
    residual: int | None = None


def read(folder: Path) -> tuple[list[Test], dict[str, int]]:
    """What several of pytest-xdist's workers or of a command's sessions ran counts once, at its worst."""
    tests: dict[str, Test] = {}
    metrics: dict[str, int] = {}
    with suppress(FileNotFoundError):
        for line in (folder / TESTS_FILE).read_bytes().splitlines():
            with suppress(msgspec.DecodeError):  # A process was killed as it wrote.
                test, figures = (msgspec.json.decode(line, type=kind) for kind in (Test, _Figures))
                assert isinstance(test, Test)
                if test.id not in tests or test.is_broken:
                    tests[test.id] = test
                for kind in KINDS if test.has_figures else ():
                    if (size := getattr(figures, kind)) is not None:
                        metrics[f"{kind}@{test.id}"] = max(size, metrics.get(f"{kind}@{test.id}", 0))
    return sorted(tests.values(), key=lambda test: test.id), metrics
