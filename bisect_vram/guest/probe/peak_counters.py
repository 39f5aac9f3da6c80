"""Shares the allocator's peak counters with the script.

The probe restarts them at each mark. The script still reads the peaks since its own last reset.
"""

from __future__ import annotations

from typing import Any, Callable, Dict, Iterator

from .patching import replace

Stats = Dict[str, Any]

_READERS = ("_cuda_memoryStats", "_accelerator_getDeviceStats")
_RESETS = ("_cuda_resetPeakMemoryStats", "_accelerator_resetPeakStats")


def _counters(stats: Stats, path: str = "") -> Iterator[tuple[str, Stats]]:
    for name, value in stats.items():
        if isinstance(value, dict):
            yield from [(path + name, value)] if "peak" in value else _counters(value, f"{path}{name}.")


class PeakCounters:
    def __init__(self, torch: Any, lock: Callable[[], Any], before_reset: Callable[[], object]) -> None:
        self.stats: Callable[[int], Stats] = torch._C._cuda_memoryStats
        self._reset = torch._C._cuda_resetPeakMemoryStats
        self._hidden: dict[int, dict[str, int]] = {}  # for each card, the peaks that our restarts wiped

        def read(original: Any, card: int) -> Stats:
            with lock():
                stats: Stats = original(card)
                hidden = self._hidden.get(card)
                if hidden:
                    for name, counter in _counters(stats):
                        counter["peak"] = max(counter["peak"], hidden.get(name, 0))
            return stats

        def reset(original: Any, card: int) -> None:
            with lock():
                before_reset()
                original(card)
                self._hidden.pop(card, None)

        for names, stand_in in ((_READERS, read), (_RESETS, reset)):
            for name in names:
                if hasattr(torch._C, name):
                    replace(torch._C, name, stand_in)

    def restart(self, card: int) -> Stats:
        """Returns the figures up to now."""
        stats = self.stats(card)
        if stats["allocated_bytes"]["all"]["peak"] > stats["allocated_bytes"]["all"]["current"]:
            self._reset(card)
            hidden = self._hidden.setdefault(card, {})
            for name, counter in _counters(stats):
                hidden[name] = max(counter["peak"], hidden.get(name, 0))
        return stats
