"""Memory over time, in bounded space."""

from __future__ import annotations

_MOST_SAMPLES = 800


class Timeline:
    def __init__(self) -> None:
        self.samples: list[tuple[float, int, int]] = []

    def add(self, seconds: float, allocated: int, reserved: int) -> None:
        sample = (round(seconds, 3), allocated, reserved)
        samples = self.samples
        if len(samples) > 1 and samples[-1][1:] == samples[-2][1:] == sample[1:]:
            samples[-1] = sample  # A level stretch needs only its ends.
            return
        samples.append(sample)
        if len(samples) > _MOST_SAMPLES:
            self._thin()

    def _thin(self) -> None:
        """Keep the lowest and highest sample of equal slices of time, so that spikes survive."""
        first, last = self.samples[0], self.samples[-1]
        width = max(last[0] - first[0], 1e-3) / (_MOST_SAMPLES // 4)
        slices: dict[int, list[int]] = {}
        for index, sample in enumerate(self.samples):
            slices.setdefault(int((sample[0] - first[0]) / width), []).append(index)
        keep = {0, len(self.samples) - 1}
        for indices in slices.values():
            indices.sort(key=lambda index: self.samples[index][1])
            keep.update((indices[0], indices[-1]))
        self.samples = [self.samples[index] for index in sorted(keep)]
