"""Keeps the recorder's own objects from setting off garbage collections.

Python collects once enough objects have been made. Were ours to count, the script's cycles would be freed sooner than
without us, and its figures would be lower.
"""

from __future__ import annotations

import gc
from contextlib import contextmanager
from typing import Any, Iterator

_raised = (0, 0)  # until the next collection: the threshold that we set, and the script's own


@contextmanager
def not_counting() -> Iterator[None]:
    global _raised
    threshold, count = gc.get_threshold()[0], gc.get_count()[0]
    gc.set_threshold(0)
    try:
        yield
    finally:
        ours = gc.get_count()[0] - count
        if threshold and ours > 0:
            _raised = (threshold + ours, _raised[1] if threshold == _raised[0] else threshold)
            threshold += ours
            if _restore not in gc.callbacks:
                gc.callbacks.append(_restore)
        gc.set_threshold(threshold)


def _restore(phase: str, details: Any) -> None:
    if gc.get_threshold()[0] == _raised[0]:
        gc.set_threshold(_raised[1])
