"""The recorder in one process: when to take a snapshot, and what to keep of it.

The allocator keeps only its latest events, so a snapshot is taken before those of a new peak are overwritten.
A run that has settled makes no new peaks and costs nothing more, however long it goes on.
"""

from __future__ import annotations

import gc
import os
import sys
import threading
import traceback
from collections import Counter
from typing import Any, Callable

from .. import output, probe
from ..probe.process import meter
from ..protocol import RECORD_FILE, SNAPSHOT_FILE, STEP_MOMENT, RecorderSettings
from . import collector, compiled, heap, history, roots, saved
from .census import Census, due
from .describe import Describer, may_be_cudnn
from .history import RawBlock, Stacks
from .looks import Looks
from .pacing import Pacer
from .phases import Phases
from .replay import Replay, State, combined

#: After this many snapshots, a peak must rise by a hundredth to earn another.
_EAGER_SNAPSHOTS = 12
_MOST_PROBLEMS = 5
_LONGEST_CAUSE = 10
#: Holders are compared over this many steps, each half as late again as the one before.
_STEPS_KEPT, _STEP_SPACING = 3, 1.5


class Recorder:
    def __init__(self, torch: Any, settings: RecorderSettings, pacer: Pacer) -> None:
        self._torch, self._pacer = torch, pacer
        self._metrics: list[str] = settings.get("metrics", [])
        self._marks_have_peaks = any(metric.startswith("peak@") for metric in self._metrics)
        self._remedy_mark: str | None = settings.get("remedy_at")
        self._pid = os.getpid()
        self._cards = 0  # stays 0 until the script initialises CUDA
        self._window = 0
        self._stacks = Stacks()
        self._phases = Phases(self._stacks)
        self._census = Census(torch, self._guarded)
        self._looks = Looks(torch, self._stacks, self._census, self._guarded) if settings.get("holders") else None
        self._before_backward = 0  # the most that was allocated as a backward pass began
        self._snapshots = 0
        self._peaks_seen = (0, 0)
        self._peaks: dict[str, dict[int, State]] = {"peak": {}, "reserved": {}}
        self._states: dict[str, State] = {}
        self._held: dict[str, heap.Held] = {}
        self._marks: Counter[str] = Counter()
        self._at_marks: dict[str, int] = {}
        self._checked = 0  # the count of allocations up to which no peak is still to be read
        self._marked: list[int] = []  # each card's count of allocations at the last mark
        self._since_mark: dict[int, State] = {}  # each card's peak since then, as far as it has been read
        self._since_own_mark: dict[int, State] = {}  # the same, but a ``step`` does not restart it
        self._seen_since_own_mark = 0  # the meter's figure for that, when it was last read at a step
        self._steps: list[int] = []  # those at which the holders were taken
        self._most_at_a_step = [0, 0]  # bytes and blocks
        self._failure: dict[str, int] = {}  # the figures of the latest request that failed
        self._failures = 0
        self._retried = False  # a request has failed inside an ``except``, and has replaced the first failure
        self._workspaces = (0, 0)  # how many were freed at the script's end, and the count of freed blocks by then
        self._record: dict[str, Any] = {"remedies": {}, "problems": []}

    def install(self) -> None:
        if self._remedy_mark is None:
            self._guarded(lambda: self._census.install(self._backward_begins))
            self._guarded(compiled.install)
        if self._looks:
            self._guarded(self._looks.install)
        self._torch.cuda._lazy_call(lambda: self._guarded(self._device_ready))
        probe.listen(lambda event, detail: self._guarded(lambda: self._on(event, detail)))
        os.register_at_fork(after_in_child=self._forked)

    def _forked(self) -> None:
        self._cards = 0
        if self._looks:
            self._looks.active = False

    def _guarded(self, work: Callable[[], object]) -> None:
        """Our faults must not reach the script, and our objects must not set off a collection of its cycles."""
        # The meter's lock is the only one, so that no two threads can take two in different orders.
        with meter.lock, self._pacer.paused(), collector.not_counting():
            try:
                work()
            except Exception as error:
                traceback.print_exc()
                if len(self._record["problems"]) < _MOST_PROBLEMS:
                    self._record["problems"].append(f"{type(error).__name__}: {error}"[:300])

    def _device_ready(self) -> None:
        self._pid, self._cards = os.getpid(), self._torch._C._cuda_getDeviceCount()
        if self._remedy_mark is None:
            self._window = history.enable(self._torch)
            self._torch._C._cuda_attach_out_of_memory_observer(self._ran_out)
            self._marked = [0] * self._cards
            self._pacer.start(self._torch, self._keep_up)
            if self._looks:
                self._looks.active = True

    def _backward_begins(self, outputs: Any) -> None:
        # In another thread it is part of a larger pass, as under reentrant checkpointing.
        if self._cards and threading.current_thread() is threading.main_thread():
            self._guarded(lambda: self._note_saved(outputs))
            if self._looks:
                self._looks.before_backward()

    def _note_saved(self, outputs: Any) -> None:
        if (allocated := self._totals()[0]) > self._before_backward * 1.1:
            self._before_backward = allocated
            self._census.take()
            with self._torch._C.DisableTorchFunction():
                self._record["saved"] = saved.by_function(self._torch, self._census, outputs)

    def _counter(self, name: str, field: str = "current") -> int:
        return sum(self._torch._C._cuda_memoryStats(card)[name]["all"][field] for card in range(self._cards))

    def _allocations(self) -> list[int]:
        return [self._torch._C._cuda_memoryStats(card)["allocation"]["all"]["allocated"] for card in range(self._cards)]

    def _totals(self) -> tuple[int, int]:
        return self._counter("allocated_bytes"), self._counter("reserved_bytes")

    def _ran_out(self, device: int, requested: int, capacity: int, free: int) -> None:
        """Called by the allocator before it raises, so an error that is caught, or is a worker's, is recorded too."""
        allocated, reserved = self._totals()
        self._failure = {"requested": requested, "capacity": capacity, "allocated": allocated, "reserved": reserved}
        self._guarded(self._record_failure)

    def _record_failure(self) -> None:
        if self._looks:
            self._looks.failed()
        # cuDNN asks for more than there is and then tries another way, so a later failure replaces one that may be its.
        if "oom" in self._record and not may_be_cudnn(self._stacks.frames_of(self._record["oom"]["stack"])):
            if sys.exc_info()[1] is None or self._retried:
                return
            self._retried = True
        self._failures += 1
        stack = self._stacks.add_frames(traceback.walk_stack(sys._getframe().f_back))
        if due(self._failures) or not may_be_cudnn(self._stacks.frames_of(stack)):
            self._examine_failure(stack)
            self._write()  # A worker that fails may be killed before it can finish.

    def _examine_failure(self, stack: int, error: BaseException | None = None) -> None:
        self._record["oom"] = {**self._failure, "stack": stack}
        replays = self._examine("oom", walk=True, exception=error)
        # Unwinding may have freed some blocks since; the history shows them as they were.
        self._states["oom"] = combined([replay.failure() or replay.now() for replay in replays])._replace(stack=stack)

    def _margin(self) -> float:
        return 1.0 if self._snapshots < _EAGER_SNAPSHOTS else 1.01

    def _keep_up(self) -> None:
        if len(self._record["problems"]) < _MOST_PROBLEMS:
            self._guarded(self._look_if_due)

    def _look_if_due(self) -> None:
        count = sum(self._allocations())
        if not 0 <= count - self._checked < self._window // 2:
            self._checked = count
            risen = any(now > seen * self._margin() for now, seen in zip(probe.peaks(), self._peaks_seen))
            if risen or self._marks_have_peaks:
                self._look()

    def _look(self) -> list[Replay]:
        """Take a snapshot, and from it any new peak."""
        self._peaks_seen = probe.peaks()
        self._snapshots += 1
        counts = self._allocations()
        self._checked = sum(counts)
        taken = history.snapshot(self._torch, self._stacks)
        self._census.take()
        replays = [Replay(taken, card) for card in range(len(taken["device_traces"]))]
        higher = False
        for card, replay in enumerate(replays):
            peak, reserved = replay.peak(), replay.reserved_peak()
            if peak.allocated > self._peaks["peak"].get(card, State([], [])).allocated:
                self._peaks["peak"][card], higher = peak, True
            if reserved.reserved > self._peaks["reserved"].get(card, State([], [])).reserved:
                self._peaks["reserved"][card] = reserved
            if self._marks_have_peaks:
                peak = replay.peak(counts[card] - self._marked[card])
                for peaks in (self._since_mark, self._since_own_mark):
                    peaks[card] = max(peaks.get(card, peak), peak, key=lambda state: state.allocated)
        used = [replay for replay, count in zip(replays, counts) if count]
        if len(used) == 1:  # The histories of several cards do not say how they interleave.
            self._phases.read(used[0])
        if higher:
            output.write(SNAPSHOT_FILE.format(self._pid), taken)
        return replays

    def _examine(self, name: str, *, walk: bool, exception: BaseException | None = None) -> list[Replay]:
        replays = self._look()
        state = self._states[name] = combined([replay.now() for replay in replays])
        self._held.pop(name, None)
        if walk and state.blocks:
            frames, handled = roots.running_frames(exception), exception.__context__ if exception else sys.exc_info()[1]
            with self._torch._C.DisableTorchFunction():
                held = heap.held(self._torch, state.blocks, frames, handled)
            self._held[name] = self._looks.with_deletions(held) if self._looks else held
        return replays

    def _on(self, event: str, detail: Any) -> None:
        if not self._cards:
            return
        if event == "mark" and detail == self._remedy_mark:
            self._marks[detail] += 1
            if due(self._marks[detail]):
                self._try_remedy(detail)
        elif self._window:
            if event == "mark":
                self._at_mark(detail)
            elif event == "step":
                self._at_step(detail)
            elif event == "saving" and self._pacer.may_read():
                self._look()
                self._write()
            elif event == "last line":
                self._at_last_line()
            elif event == "returned":
                self._census.take()  # A model that was only loaded is about to go.
                if self._looks:
                    self._looks.active = False
            elif event == "dropped":
                self._dropped(detail)
            elif event == "collected":
                self._collected()
            elif event == "oom":
                self._out_of_memory(detail)
        if event == "finished":
            self._finish()

    def _at_mark(self, mark: str) -> None:
        self._marks[mark] += 1
        self._look_if_due()
        allocated, reserved = self._totals()
        for kind, value in (("allocated", allocated), ("reserved", reserved), ("cached", reserved - allocated)):
            metric = f"{kind}@{mark}"
            margin = 1.03 if due(self._marks[mark]) else 1.1
            if metric in self._metrics and value > self._at_marks.get(metric, -1) * margin:
                self._at_marks[metric] = value
                self._examine(metric, walk=kind != "cached")
        if self._marks_have_peaks:
            self._peak_at(mark)

    def _peak_at(self, mark: str) -> None:
        metric = f"peak@{mark}"
        value = meter.at_marks.get(metric, 0)
        if mark == "step" and meter.since_own_mark > self._seen_since_own_mark * self._margin():
            self._seen_since_own_mark = meter.since_own_mark
            self._look()  # This step has the peak so far of the script's next mark.
        if metric in self._metrics and value > self._at_marks.get(metric, -1) * self._margin():
            self._at_marks[metric] = value
            self._look()
            state = combined(list((self._since_mark if mark == "step" else self._since_own_mark).values()))
            self._states[metric] = max(self._states.get(metric, state), state, key=lambda each: each.allocated)
        self._marked, self._since_mark = self._allocations(), {}
        if mark != "step":
            self._since_own_mark, self._seen_since_own_mark = {}, 0

    def _at_step(self, count: int) -> None:
        """Take the holders at a few steps, for as long as memory grows from step to step."""
        now = self._counter("allocated_bytes"), self._counter("allocation")
        most = [max(pair) for pair in zip(now, self._most_at_a_step)]
        grew, self._most_at_a_step = most != self._most_at_a_step, most
        if grew and count > 1 and count >= int(_STEP_SPACING * max(self._steps, default=0)):
            self._steps.append(count)
            self._examine(STEP_MOMENT.format(count), walk=True)
            for old in self._steps[:-_STEPS_KEPT]:
                self._states.pop(STEP_MOMENT.format(old), None)
                self._held.pop(STEP_MOMENT.format(old), None)

    def _at_last_line(self) -> None:
        """Of the first run, unless the script has a mark of that name."""
        if "allocated@end" in self._metrics and "end" not in self._marks and "residual" not in self._states:
            self._examine("allocated@end", walk=True)
        if self._looks:
            self._looks.at_last_line()

    def _dropped(self, workspaces: int) -> None:
        self._workspaces = workspaces, self._counter("allocation", "freed")
        if not self._totals()[0]:
            return
        if "uncollected" in self._metrics and "uncollected" not in self._states:
            self._examine("uncollected", walk=True)
        self._try_remedy("")

    def _try_remedy(self, mark: str) -> None:
        """What ``empty_cache()`` gives back alone, and what it gives back after ``gc.collect()``."""
        allocated, reserved = self._totals()
        self._torch.cuda.empty_cache()
        emptied = reserved - self._totals()[1]
        gc.collect()
        self._torch.cuda.empty_cache()
        left = self._totals()
        remedy = {"emptied": emptied, "collected": allocated - left[0], "returned": reserved - left[1]}
        remedies = self._record["remedies"]
        remedies[mark] = max(remedy, remedies.get(mark, remedy), key=lambda each: each["returned"])

    def _collected(self) -> None:
        first = "residual" not in self._states
        replays, (count, freed) = self._examine("residual", walk="residual" in self._metrics), self._workspaces
        self._note_workspaces(replays, count, freed_since=self._counter("allocation", "freed") - freed)
        for chain in self._held.get("residual", ([], []))[0]:
            if chain["root"]["form"] == "cycle":  # It has outlived a collection, so C++ holds a part of it.
                chain["root"]["form"] = "outside"
        if "uncollected" in self._held and first:
            self._keep_only_what_was_collected()

    def _note_workspaces(self, replays: list[Replay], count: int, freed_since: int = 0) -> None:
        # Which card a workspace was on is not known, so with several cards in use none is named.
        used = [replay for replay in replays if replay.last_freed(1)]
        for block in used[0].last_freed(count + freed_since)[:count] if len(used) == 1 else ():
            self._census.note_workspace(block)

    def _keep_only_what_was_collected(self) -> None:
        left = {block.address for block in self._states["residual"].blocks}

        def gone(blocks: list[RawBlock]) -> list[RawBlock]:
            return [each for each in blocks if each.address not in left]

        chains, unreached = self._held["uncollected"]
        for chain in chains:
            chain["blocks"] = gone(chain["blocks"])
            chain["bytes"] = sum(block.bytes for block in chain["blocks"])
        self._held["uncollected"] = heap.Held([chain for chain in chains if chain["blocks"]], gone(unreached))
        state = self._states["uncollected"]
        self._states["uncollected"] = state._replace(blocks=gone(state.blocks))

    def _out_of_memory(self, error: BaseException) -> None:
        for _ in range(_LONGEST_CAUSE):  # The script may have raised an error of its own from it.
            if "CUDA out of memory" not in str(error):
                error = error.__cause__ or error.__context__ or error
        self._examine_failure(self._stacks.add_frames(list(traceback.walk_tb(error.__traceback__))[::-1]), error)

    def _finish(self) -> None:
        self._pacer.stop()
        if self._window and "residual" not in self._states:
            self._guarded(self._last_look)
        self._write()

    def _write(self) -> None:
        describer = Describer(self._stacks, self._census)
        states = {**{name: combined(list(cards.values())) for name, cards in self._peaks.items()}, **self._states}
        if history.takes_the_gil(self._torch) and _falls_short(states["peak"], meter.peak.allocated):
            del states["peak"]  # The history had moved on before it could be read.
        files = (space.file for space in roots.namespaces((), []).values())
        output.write(
            RECORD_FILE.format(self._pid),
            {
                **self._record,
                **(self._looks.describe(describer) if self._looks else {}),
                "backwards": self._census.occasions["backward"],
                "builds_graphs": self._census.builds_graphs,
                "moments": {name: describer.moment(state, self._held.get(name)) for name, state in states.items()},
                "phases": [describer.moment(state) for state in self._phases.highest.values()],
                "steps": self._steps[-_STEPS_KEPT:],
                "frames": list(self._stacks.frames),
                "stacks": self._stacks.stacks,
                "imported": [file for file in files if file and not history.is_ours(file)],
                "import_paths": [os.path.abspath(path) for path in sys.path if isinstance(path, str)],
            },
        )

    def _last_look(self) -> None:
        blocks = self._counter("allocation")
        self._torch._C._cuda_clearCublasWorkspaces()
        self._note_workspaces(self._look(), blocks - self._counter("allocation"))


def _falls_short(state: State, peak: int) -> bool:
    """The allocator may give a large block up to 1 MiB more than its history says."""
    return sum(block.bytes + min(block.bytes, 1 << 20) for block in state.blocks) < 0.95 * peak
