"""What the value layer and the probe's pytest plug-in share."""

from __future__ import annotations

from typing import Callable

made_up_reads = 0  # how often a made-up value has reached Python
resets: list[Callable[[], None]] = []  # Each gives a test a budget that a new process has.
