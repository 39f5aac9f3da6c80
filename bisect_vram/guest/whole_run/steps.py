"""Learns what training steps allocate from those that are really run, and says which others need not be."""

from __future__ import annotations

import gc
from collections import defaultdict, deque
from typing import Any, NamedTuple, Sequence

from ..probe.meter import Meter
from .replay import NO_BLOCKS
from .shapes import Shape
from .sizes import Samples
from .tape import Misjudged, Stretch, Tape, Unrepeatable

_AGREEING = 3  # steps in a row that must leak alike, which may be not at all
_TAIL = Shape(("clipping and the optimizer",))


class Prediction(NamedTuple):
    stretches: list[Stretch]  # one for each batch, and one for the rest of the step
    kept: tuple[int, ...]  # see ``Replayer.step``


class Steps:
    def __init__(self, tape: Tape, meter: Meter) -> None:
        self._tape, self._meter = tape, meter
        self._samples: dict[tuple[Any, ...], Samples] = defaultdict(Samples)
        self._last: tuple[int, list[int]] = -1, []  # the last real step, and the addresses of the blocks that it left
        self._leaks: deque[tuple[int, tuple[int, ...]]] = deque(maxlen=_AGREEING)  # blocks left, and which were kept
        self._leak_is_real = False

    @property
    def negligible(self) -> int:
        """Bytes that move no figure, and that stay out of the pool of large blocks."""
        return min(max(32 << 10, self._meter.peak.allocated // 5000), 1 << 20)

    def predict(self, shapes: Sequence[Shape]) -> Prediction | None:
        if len(self._leaks) < _AGREEING or len(set(self._leaks)) > 1:
            return None
        stretches: list[Stretch] = []
        sizes, (count, kept) = NO_BLOCKS, self._leaks[0]
        for place, shape in enumerate([*shapes, _TAIL]):
            stretch = self._of(shape, place, len(sizes)).predict(shape, self.negligible)
            if stretch is None:
                return None
            stretches.append(stretch)
            sizes = stretch.sizes_left(sizes)
        if len(sizes) != count or sizes.sum() - sizes[list(kept)].sum() > self.negligible:
            return None  # It would hand the next step something that only that step can free.
        if kept and not self._leak_is_real:
            self._check_leak()
        return Prediction(stretches, kept)

    def learn(self, step: int, shapes: Sequence[Shape], stretches: Sequence[Stretch]) -> None:
        """The tape has just been cut at the end of this real step."""
        tape = self._tape
        if self._last[0] == step - 1:
            still = tape.in_use() - tape.freed_earlier.keys() - tape.live.keys()
            left = self._last[1]
            self._leaks.append((len(left), tuple(place for place, address in enumerate(left) if address in still)))
        self._last = step, list(tape.live)
        if sum(tape.freed_earlier.values()) > self.negligible:
            return
        for place, (shape, stretch) in enumerate(zip([*shapes, _TAIL], stretches)):
            samples = self._of(shape, place, stretch.inherited)
            if samples.contradicts(shape, stretch):
                raise Unrepeatable("batches of one shape do not always take the same memory")
            known = samples.predict(shape, self.negligible)
            if known is None or known.structure != stretch.structure or (known.sizes != stretch.sizes).any():
                samples.add(shape, stretch)

    def _of(self, shape: Shape, place: int, inherited: int) -> Samples:
        """A step's first batch makes the gradients, and its second is the first to add to them."""
        return self._samples[shape.kind, 0 if shape is _TAIL else min(place, 2), inherited]

    def _check_leak(self) -> None:
        """What steps leave behind may only be waiting, for the collector or for a queue to fill."""
        torch, before = self._meter.torch, self._meter.read().allocated
        queues = (each for each in gc.get_objects() if type(each) is deque and each.maxlen)
        if any(
            isinstance(item, (torch.Tensor, tuple, list, dict))
            for queue in queues
            if queue is not self._leaks
            for item in queue
        ):
            raise Unrepeatable("what its steps keep may be in a queue of limited length")
        gc.collect()
        if before - self._meter.read().allocated > self.negligible:
            raise Misjudged("what its steps leave behind waits for Python's collector")
        self._leak_is_real = True
