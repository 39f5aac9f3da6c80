"""What ``guest.whole_run`` saw of a run: how far it has come, what it left out, and what a remedy is chosen by."""

from __future__ import annotations

import time
from collections import deque
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace

from ..guest.protocol import PROGRESS_FILE, WHOLE_RUN_FILE
from ..results.fit import Value
from ..results.result import Measurement
from ..results.work import Work
from ..support import cache

_KEPT = "whole-run.json"
_METRICS = ("peak", "reserved", "process")  # The others count on tensors that steps which were left out never made.


class Option(Struct):
    flags: list[str]
    is_switch: bool  # it takes no value


class Seen(Struct):
    """The settings that a run had, of those that were asked about."""

    values: dict[str, Value] = {}
    options: dict[str, Option] = {}  # all that its argument parser takes
    fields: list[str] = []  # all that its trainer's arguments have
    calls: dict[str, tuple[str, int]] = {}  # the file and line that made the ``trainer``, ``model`` or ``pipeline``


class Split(Struct):
    """What was on the card when memory ran out, in bytes."""

    weights: int = 0
    trained: int = 0  # those of the weights that get gradients
    optimizer: int = 0
    full_optimizer: int = 0  # what its state comes to once it has taken a step, where that is known
    in_optimizer: bool = False
    in_decoder: bool = False  # in a VAE


class WholeRun(Struct):
    seen: Seen = field(default_factory=Seen)
    split: Split = field(default_factory=Split)
    unbacked: int = 0  # tensors on the host that took no RAM only because their values are made up
    planned: int = 0
    steps_left_out: int = 0
    evaluations_left_out: int = 0
    saves_left_out: int = 0
    every_step_because: str | None = None


def report(measurement: Measurement, out: Path, folder: Path) -> None:
    """Add to the measurement, and keep the rest in the run's ``folder``. Of several ranks, one that failed counts."""
    told = [
        msgspec.json.decode(path.read_bytes(), type=WholeRun) for path in sorted(out.glob(WHOLE_RUN_FILE.format("*")))
    ]
    whole = max(told, key=lambda each: (each.split.weights, len(each.seen.values)), default=WholeRun())
    cache.store(folder / _KEPT, whole)
    measurement.real_host_ram = measurement.host_ram + whole.unbacked
    if measurement.work or whole.steps_left_out:
        names = ("planned", "steps_left_out", "evaluations_left_out", "saves_left_out", "every_step_because")
        measurement.work = replace(measurement.work or Work(), **{name: getattr(whole, name) for name in names})
    if whole.steps_left_out:
        measurement.absent |= {name: "steps were left out" for name in measurement.metrics if name not in _METRICS}
        measurement.metrics = {name: size for name, size in measurement.metrics.items() if name in _METRICS}
        measurement.marks = []


def kept_in(folder: Path) -> WholeRun:
    return cache.load(folder / _KEPT, WholeRun) or WholeRun()


class Pace:
    """Follows a run's steps. It goes by the latest, since a run gets quicker once steps are left out."""

    def __init__(self, out: Path) -> None:
        self._file, self._planned = out / PROGRESS_FILE, 0
        self._steps: deque[tuple[int, float]] = deque(maxlen=20)
        self.last_step_at = time.monotonic()

    def read(self) -> str:
        """Such as ``step 120 of 300, about 2 minutes to go``. Empty before the first step."""
        with suppress(OSError, msgspec.DecodeError):
            step, self._planned = msgspec.json.decode(self._file.read_bytes(), type=tuple[int, int])
            if not self._steps or step != self._steps[-1][0]:
                self.last_step_at = time.monotonic()
                self._steps.append((step, self.last_step_at))
        if not self._steps:
            return ""
        (first, then), (step, now) = self._steps[0], self._steps[-1]
        said = f"step {step:,}" + f" of {self._planned:,}" * (self._planned >= step)
        if first < step < self._planned:
            minutes = round((now - then) / (step - first) * (self._planned - step) / 60)
            said += f", about {minutes:,} minutes to go" if minutes > 1 else ", a minute or so to go"
        return said
