"""When to look at who holds the memory, in a run that is to be explained by itself.

A look follows references from the script's variables, which is quick. The whole heap is walked only if those leave
much unexplained, or if memory stays where the script tried to free it.
"""

from __future__ import annotations

import functools
import gc
import re
import sys
import threading
import traceback
from collections import Counter, defaultdict
from types import FrameType
from typing import Any, Callable, NamedTuple, Sequence

from ..probe import lines, places
from ..probe.patching import caller, replace
from . import heap, history, roots, statements
from .census import Census, due
from .describe import Describer
from .history import RawBlock, Stacks
from .replay import State
from .tensors import storage_of

_LEAST = 1 << 20
_LEAST_GAIN = 1 << 18  # of a loop, between two of its rounds that are read
#: The fullest moment is taken again when memory has risen by a tenth, and after this many times by a half.
_EAGER_LOOKS = 12
_MOST_FREEINGS, _MOST_LOOPS, _MOST_DELETIONS = 8, 8, 64
_UNEXPLAINED = 0.2
_CUBLAS_WORKSPACE = 8_519_680  # its size before Hopper; no walk would find a holder for it
#: A library's function that a script calls to free memory, such as accelerate's ``release_memory``.
_FREES = re.compile(r"free|release|clear|clean|flush|empty")
_PLAIN = (str, int, float, bool, bytes, range, enumerate, zip)


class _Look(NamedTuple):
    facts: dict[str, Any]  # the fields of an ``explain.record.Look``, but for its moment
    state: State
    held: heap.Held


class _Deletion(NamedTuple):
    name: str
    stack: int
    model: bool  # it was a ``torch.nn.Module``
    storages: dict[int, Any]  # weak references, by address, to what the variable led to


class _Loop:
    def __init__(self) -> None:
        self.readings = [0]  # it may have begun before the device was first used
        self.round = 0
        self.over = False  # it has begun again, and only its first time counts
        self.looks: list[_Look] = []  # the last two, of rounds at which it had grown


class Looks:
    def __init__(self, torch: Any, stacks: Stacks, census: Census, guard: Callable[[Callable[[], object]], None]):
        self._torch, self._stacks, self._census, self._guard = torch, stacks, census, guard
        self.active = False  # from the first use of the device to the end of the script
        self._times: Counter[object] = Counter()
        self._fullest: _Look | None = None
        self._last_line: _Look | None = None
        self._freeings: dict[int, _Look] = {}  # by stack
        self._left: Counter[int] = Counter()  # what was allocated at each of those
        self._latest_freeing: tuple[object, int] = (None, 0)  # the allocator's counters then, and its stack
        self._loops: dict[tuple[str, int], _Loop] = defaultdict(_Loop)
        self._deletions: dict[tuple[str, int], _Deletion] = {}
        self._unexplained = 0  # what even a walk of the whole heap found no holder for
        self._made_at_failure = -1
        self._trained: set[int] = set()  # stacks that allocated something which a backward pass went on to use

    def install(self) -> None:
        lines.before_statement = lambda runs: self._do(lambda: self._statement(runs))
        lines.after_call = self._returned
        replace(gc, "collect", self._then_look("gc.collect()"))
        replace(self._torch._C, "_cuda_emptyCache", self._then_look("torch.cuda.empty_cache()"))
        replace(self._torch.utils.data.dataloader._BaseDataLoaderIter, "__next__", self._next_batch)

    def _do(self, work: Callable[[], object]) -> None:
        """Only in the main thread, where no backward pass can be changing a graph while it is read."""
        if self.active and threading.current_thread() is threading.main_thread():
            self._guard(work)

    def _due(self, what: object) -> bool:
        self._times[what] += 1
        return due(self._times[what])

    def _counter(self, field: str) -> int:
        cards = range(self._torch._C._cuda_getDeviceCount())
        return sum(self._torch._C._cuda_memoryStats(card)["allocated_bytes"]["all"][field] for card in cards)

    def _statement(self, runs: int) -> None:
        frame = caller()
        found = statements.of_file(frame.f_code.co_filename)
        for name in found.deletions.get(frame.f_lineno, ()):
            self._deleting(name, frame)
        if runs > 1 and (body := found.loops.get(frame.f_lineno, frame.f_lineno)) != frame.f_lineno:
            self._loops[frame.f_code.co_filename, body].over = True
        if frame.f_lineno in found.loops.values():
            self._round(frame, runs)

    def _returned(self, result: Any) -> None:
        if self.active and type(result) not in _PLAIN:
            frame = sys._getframe(2)
            if self._due((id(frame.f_code), frame.f_lasti)):
                self._do(lambda: self._if_fullest([result]))

    def _next_batch(self, original: Any, loader: Any) -> Any:
        """The loops of libraries are seen here."""
        if due(count := loader._num_yielded + 1):
            self._do(lambda: self._batch(count))
        return original(loader)

    def _batch(self, count: int) -> None:
        frame = caller()
        if not places.own_name(frame.f_code.co_filename):
            if count < 4 or not count & (count - 1):
                self._round(frame, count)
            self._if_fullest([])

    def before_backward(self) -> None:
        self._do(lambda: self._if_fullest([]))

    def failed(self) -> None:
        self._made_at_failure = self._counter("allocated")

    def at_last_line(self) -> None:
        if self.active:
            self._last_line = self._look("last line")

    def _if_fullest(self, results: list[Any]) -> None:
        most = self._fullest.state.allocated if self._fullest else 0
        margin = 1.1 if self._times["fullest"] < _EAGER_LOOKS else 1.5
        # Straight after a failure, the exception holds what the failed call had, and that is no mistake yet.
        if self._counter("current") > most * margin + _LEAST and self._counter("allocated") != self._made_at_failure:
            self._times["fullest"] += 1
            self._fullest = self._look("fullest", results)

    def _round(self, frame: FrameType, number: int) -> None:
        loop = self._loops[frame.f_code.co_filename, frame.f_lineno]
        loop.over |= number < loop.round
        if loop.over or number == loop.round:  # A line may have two statements.
            return
        loop.round = number
        loop.readings = readings = [*loop.readings[-2:], self._counter("current")]
        grows = number > 2 and len(readings) == 3 and readings[0] < readings[1] <= readings[2] - _LEAST_GAIN
        if abs(readings[-1] - readings[-2]) < _LEAST_GAIN:  # What grew is full.
            loop.looks = []
        elif grows and (loop.looks or sum(bool(each.looks) for each in self._loops.values()) < _MOST_LOOPS):
            loop.looks = [*loop.looks[-1:], self._look("round", round=number)]

    def _deleting(self, name: str, frame: FrameType) -> None:
        from torch.multiprocessing.reductions import StorageWeakRef

        key = name, self._stack()
        if key in self._deletions or len(self._deletions) < _MOST_DELETIONS:
            starts = [value for each, value in roots.values(frame) if each == name] or [frame.f_globals.get(name)]
            with self._torch._C.DisableTorchFunction():
                reached = heap.reachable(starts, roots.namespaces((), [frame]))
                storages = [storage_of(self._torch, each) for each in reached.values()]
            weak = {each.data_ptr(): StorageWeakRef(each) for each in storages if each is not None}
            self._deletions[key] = _Deletion(*key, issubclass(type(starts[0]), self._torch.nn.Module), weak)

    def _then_look(self, call: str) -> Callable[..., Any]:
        def stand_in(original: Any, *args: Any, **kwargs: Any) -> Any:
            result = original(*args, **kwargs)
            if self.active and (path := _called_by_script()) and self._due(path):
                self._do(lambda: self._freed(call))
            return result

        return stand_in

    def _freed(self, call: str) -> None:
        """Calls that follow one another, with nothing allocated between them, are one try, and the last one counts."""
        stack, made, allocated = self._stack(), self._counter("allocated"), self._counter("current")
        (made_before, stack_before), self._latest_freeing = self._latest_freeing, (made, stack)
        before = self._freeings.pop(stack_before, None) if made == made_before else None
        has_room = stack in self._freeings or len(self._freeings) < _MOST_FREEINGS
        if before and before.state.allocated == allocated:
            self._freeings[stack] = before._replace(facts={**before.facts, "stack": stack, "call": call})
        elif has_room and allocated > max(self._left[stack] * 1.5, _LEAST):
            self._freeings[stack] = self._look("freeing", call=call)
        else:
            return
        self._left[stack] = allocated

    def _stack(self) -> int:
        return self._stacks.add_frames(traceback.walk_stack(caller()))

    def _look(self, why: str, results: Sequence[Any] = (), **facts: Any) -> _Look:
        blocks = history.blocks_now(self._torch, self._stacks)
        state = State(blocks, [], self._stack())
        self._census.take()
        frames, handled = roots.running_frames(), sys.exc_info()[1]
        walk = functools.partial(heap.held, self._torch, blocks, frames, handled, results, self._watch_graph)
        with self._torch._C.DisableTorchFunction():
            held = walk(whole_heap=False)
            unexplained = _bytes(held.unreached)
            stayed = why == "freeing" and any("deleted" in chain for chain in self.with_deletions(held).chains)
            if stayed or unexplained > max(_LEAST, 2 * self._unexplained, _UNEXPLAINED * state.allocated):
                held = walk()
                self._unexplained = _bytes(held.unreached)
        counts = {"made": self._counter("allocated"), "backwards": self._census.occasions["backward"]}
        return _Look({"why": why, "stack": state.stack, **counts, **facts}, state, self.with_deletions(held))

    def with_deletions(self, held: heap.Held) -> heap.Held:
        """Tell each chain which deleted variable led to most of its blocks. Of several alike, it is the first."""
        for chain in held.chains:
            sizes = {block.address: block.bytes for block in chain["blocks"]}
            for name, stack, model, storages in self._deletions.values():
                size = sum(sizes[place] for place in sizes.keys() & storages.keys() if not storages[place].expired())
                if size > chain.get("deleted", {}).get("bytes", 0):
                    chain["deleted"] = {"name": name, "stack": stack, "model": model, "bytes": size}
        return held

    def _watch_graph(self, node: Any, stack: int) -> None:
        """``node`` keeps a block that ``stack`` allocated. Learn whether a backward pass ever comes to use it."""
        if stack not in self._trained:
            node.register_prehook(lambda gradients: self._trained.add(stack))

    def describe(self, describer: Describer) -> dict[str, Any]:
        """The fields that this adds to the record. The two looks at a loop follow one another."""
        rounds = [look for loop in self._loops.values() if len(loop.looks) == 2 for look in loop.looks]
        looks = filter(None, [self._fullest, *self._freeings.values(), self._last_line, *rounds])
        return {
            "looks": [{**look.facts, "moment": describer.moment(look.state, look.held)} for look in looks],
            "trained": list(self._trained),
        }


def _bytes(blocks: list[RawBlock]) -> int:
    return sum(block.bytes for block in blocks if block.size != _CUBLAS_WORKSPACE)


def _called_by_script() -> int:
    """A number for the script's lines that led here; 0 if a library is freeing memory of its own accord."""
    frame: FrameType | None = caller()
    called, path = "free", 0
    while frame:
        if places.own_name(frame.f_code.co_filename):
            path = hash((path, id(frame.f_code), frame.f_lineno))
        elif not path and not places.is_plumbing(frame.f_code.co_filename):
            called = frame.f_code.co_name
        frame = frame.f_back
    return path if _FREES.search(called) else 0
