"""Readings of PyTorch's allocator, summed over the cards of one process."""

from __future__ import annotations

import gc
import re
import threading
import time
from contextlib import contextmanager, suppress
from typing import Any, Callable, Dict, Iterator, NamedTuple

from .. import collector
from . import phase, places
from .patching import replace
from .peak_counters import PeakCounters
from .timeline import Timeline

_SAMPLE_SECONDS = 0.02
_MOST_MARK_NAMES = 200
_MOST_MARKS_SHOWN = 500
_REQUEST = re.compile(r"Tried to allocate ([\d.]+) ([KMG]?)")


class Counters(NamedTuple):
    allocated: int
    reserved: int


class _Peaks(Dict[int, Counters]):
    """The most that each card has had since some moment."""

    def add(self, card: int, allocated: int, reserved: int = 0) -> None:
        old_allocated, old_reserved = self.get(card, (0, 0))
        if allocated > old_allocated or reserved > old_reserved:
            self[card] = Counters(max(old_allocated, allocated), max(old_reserved, reserved))

    def total(self) -> Counters:
        peaks = list(self.values())
        return Counters(sum(peak.allocated for peak in peaks), sum(peak.reserved for peak in peaks))

    def take(self) -> Counters:
        """The total, and a new start."""
        total = self.total()
        self.clear()
        return total


class Meter:
    def __init__(self) -> None:
        self.torch: Any = None
        self.cards = 0  # stays 0 until the script initialises CUDA
        self.began = time.monotonic()
        self.timeline = Timeline()
        self.at_marks: dict[str, int] = {}
        self.marks: list[tuple[str, float, int, int]] = []
        self.after_sample: Callable[[], None] = lambda: None
        self._failures = self._failures_told = 0  # allocations that failed
        self._shortage: dict[str, Any] = {}  # at the last of them
        self._may_sample = True
        self._peaks = _Peaks()
        self.blocks = 0  # live allocations at the last reading
        self._since_mark = _Peaks()
        self._since_own_mark = _Peaks()  # the same, but a ``step`` does not restart it
        self._stretch = _Peaks()  # since ``end_stretch``
        self._requests = self._requests_before = 0  # how many allocations there have been, now and at that time
        self._since_taken = _Peaks()  # since ``take_peak``
        self._charted_peak = 0
        self.lock = threading.RLock()

    def attach(self, torch: Any) -> None:
        self.torch = torch
        self._counters = PeakCounters(torch, lambda: self.lock, self.read)
        # Before 2.1, the allocator holds its lock while it takes the GIL for an observer or for its history. A reading
        # holds the GIL while it takes that lock, so there we have no observer, and stop sampling when history starts.
        self._may_observe = not hasattr(torch._C, "_cuda_recordMemoryHistory")
        if not self._may_observe:
            replace(torch._C, "_cuda_recordMemoryHistory", self._stop_sampling)
        torch.cuda._lazy_call(self._device_ready)

    def _stop_sampling(self, record_history: Any, *args: Any) -> Any:
        with self.lock:
            self._may_sample = False
        return record_history(*args)

    def _device_ready(self) -> None:
        cards = self.torch._C._cuda_getDeviceCount()
        self.timeline.add(time.monotonic() - self.began, 0, 0)
        self.cards = cards
        if self._may_observe and hasattr(self.torch._C, "_cuda_attach_out_of_memory_observer"):
            with suppress(RuntimeError):  # Only PyTorch's own allocator has observers.
                self.torch._C._cuda_attach_out_of_memory_observer(self._ran_out)
        self.after_sample()
        threading.Thread(target=self._sample_forever, name="bisect-vram probe", daemon=True).start()

    def forget(self) -> None:
        """In a forked child: the parent's figures are not ours, and its lock may be held."""
        self.cards, self._peaks, self.lock = 0, _Peaks(), threading.RLock()

    def _ran_out(self, card: int, request: int, *_: int) -> None:
        allocated, reserved = self.read()
        self._shortage = {"asked": request, "in_use": allocated, "in_pieces": reserved - allocated}
        with suppress(Exception):  # It would take the place of the script's own error.
            self._shortage.update(place=places.here(), phase=phase.now(self.torch))

    def shortage(self, message: str) -> dict[str, Any] | None:
        """For an out-of-memory error, the fields of an ``OutOfMemory``. None unless the allocator has just failed."""
        self.read()
        request = _REQUEST.search(message)
        if not request or self._failures == self._failures_told:
            return None
        if not self._shortage:  # There is no observer.
            self._ran_out(0, int(float(request[1]) * 1024 ** " KMG".index(request[2] or " ")))
        shortage, self._shortage, self._failures_told = self._shortage, {}, self._failures
        return shortage

    @contextmanager
    def undisturbed(self) -> Iterator[None]:
        """A reading builds dozens of dicts. Were that to set off a collection, we would decide when the script's
        cycles are freed, and so its figures."""
        with self.lock, collector.paused():
            yield

    def _sample_forever(self) -> None:
        while True:
            time.sleep(_SAMPLE_SECONDS)
            self.sample()
            self.after_sample()

    def sample(self) -> None:
        with self.undisturbed():
            if self._may_sample:
                self.read()

    def allocated_so_far(self) -> int:
        """All the bytes that were ever allocated, freed since or not."""
        if not (self.cards and self._may_sample):
            return 0
        with self.undisturbed():
            return sum(self._counters.stats(card)["allocated_bytes"]["all"]["allocated"] for card in range(self.cards))

    def pause_collector(self) -> bool:
        """Turn automatic collection off without racing the sampler. Returns whether it was on."""
        with self.lock:
            enabled = gc.isenabled()
            gc.disable()
        return enabled

    def read(self, restart_peaks: bool = False) -> Counters:
        """The present figures. Every reading also feeds the peaks and the timeline."""
        allocated = reserved = failed = blocks = requests = 0
        with self.lock:
            for card in range(self.cards):
                stats = self._counters.restart(card) if restart_peaks else self._counters.stats(card)
                used, held = stats["allocated_bytes"]["all"], stats["reserved_bytes"]["all"]
                allocated += used["current"]
                reserved += held["current"]
                failed += stats["num_ooms"]
                blocks += stats["allocation"]["all"]["current"]
                requests += stats["allocation"]["all"]["allocated"]
                for peaks in (self._peaks, self._since_mark, self._since_taken, self._stretch):
                    peaks.add(card, used["peak"], held["peak"])
            if self.cards:
                self.blocks, self._requests = blocks, requests
                self._failures = failed
                now, peak = time.monotonic() - self.began, self.peak.allocated
                if peak > self._charted_peak:  # It fell between two samples.
                    self._charted_peak = peak
                    self.timeline.add(now, peak, max(peak, reserved))
                self.timeline.add(now, allocated, reserved)
        return Counters(allocated, reserved)

    @property
    def peak(self) -> Counters:
        return self._peaks.total()

    def restart(self) -> dict[str, Any]:
        """All of the first card's figures, with its peaks since the last restart."""
        with self.undisturbed():
            stats = self._counters.stats(0)
            self.read(restart_peaks=True)
        return stats

    def take_peak(self) -> int:
        """The most that was allocated since the last call."""
        with self.undisturbed():
            self.read(restart_peaks=True)
            return self._since_taken.take().allocated

    def end_stretch(self) -> Counters | None:
        """The peaks from the last call to the last reading. None if nothing was allocated in between."""
        with self.lock:
            most = self._stretch.take()
            before, self._requests_before = self._requests_before, self._requests
        return most if self._requests != before else None

    def count_in_stretch(self, allocated: int) -> None:
        """For work on one card that was left out, and whose peak is known."""
        with self.lock:
            self._stretch.add(0, allocated)
            self._requests_before = -1

    @property
    def since_own_mark(self) -> int:
        """The peak from the script's last mark to the last step."""
        return self._since_own_mark.total().allocated

    def mark(self, name: str) -> Counters | None:
        """Returns nothing, and records nothing, for a new name past the limit on names."""
        first = f"allocated@{name}" not in self.at_marks
        if first and len(self.at_marks) >= 4 * _MOST_MARK_NAMES:
            return None
        with self.undisturbed():
            allocated, reserved = now = self.read(restart_peaks=True)
            for card, most in self._since_mark.items():
                self._since_own_mark.add(card, *most)
            peak = self._since_mark.take().allocated
            if name != "step":
                peak = self._since_own_mark.take().allocated
        figures = {"peak": peak, "allocated": allocated, "reserved": reserved, "cached": reserved - allocated}
        for kind, value in figures.items():
            self.at_marks[f"{kind}@{name}"] = max(value, self.at_marks.get(f"{kind}@{name}", 0))
        if first or len(self.marks) < _MOST_MARKS_SHOWN:
            self.marks.append((name, round(time.monotonic() - self.began, 3), allocated, reserved))
        return now

    def release_workspaces(self) -> int:
        """Free the workspace that cuBLAS keeps for each thread and stream, which is no leak. Returns its size."""
        if not self.cards or not hasattr(self.torch._C, "_cuda_clearCublasWorkspaces"):
            return 0
        before = self.read().allocated
        self.torch._C._cuda_clearCublasWorkspaces()
        return before - self.read().allocated
