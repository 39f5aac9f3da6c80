"""Calls the recorder often enough to read the allocator's history before it is overwritten.

A timer on the process's own CPU clock interrupts the main thread. The script then stands still while the recorder
looks, and a busy machine cannot let it run ahead. The main thread takes no interrupt while it waits for the backward
pass or for another thread, so a thread of ours stands in then, where that is safe.

Before torch 2.1 it is not: the allocator takes the GIL while it holds its own lock, to free an event's stack. A thread
that asks for that lock with the GIL in hand, as every reading does, would deadlock with the one that is allocating.
"""

from __future__ import annotations

import atexit
import os
import signal
import sys
import threading
import time
from contextlib import contextmanager
from typing import Any, Callable, Iterator

from ..protocol import FOLDER
from . import history

#: An allocation with its stack takes microseconds, so this is a few thousand of them at most.
_SECONDS = 0.01
_PROBE = os.path.join(FOLDER, "probe", "")


class Pacer:
    """Made in the main thread, where alone a signal's handler can be set."""

    def __init__(self) -> None:
        self._check: Callable[[], None] | None = None
        self._torch: Any = None
        signal.signal(signal.SIGVTALRM, self._interrupted)
        signal.siginterrupt(signal.SIGVTALRM, False)

    def start(self, torch: Any, check: Callable[[], None]) -> None:
        self._torch, self._check = torch, check
        signal.setitimer(signal.ITIMER_VIRTUAL, _SECONDS, _SECONDS)
        atexit.register(self.stop)  # Python removes its handlers as it ends, and the signal would then kill it.
        if not history.takes_the_gil(torch):
            threading.Thread(target=self._stand_in, name="bisect-vram recorder", daemon=True).start()

    def stop(self) -> None:
        self._check = None
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Keeps the handler out of the recorder's own work. The timer goes on from where it was."""
        left, interval = signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        try:
            yield
        finally:
            if interval and self._check:
                signal.setitimer(signal.ITIMER_VIRTUAL, left or interval, interval)

    def may_read(self) -> bool:
        """Whether this thread can read the allocator now, with no risk of a deadlock."""
        return not (history.takes_the_gil(self._torch) and _another_thread_may_allocate())

    def _stand_in(self) -> None:
        while check := self._check:
            check()
            time.sleep(2 * _SECONDS)

    def _interrupted(self, number: int, frame: object) -> None:
        if self._check is None or not self.may_read():
            return
        # Inside a compiled function, ``torch.compile`` would go on to compile the recorder.
        set_tracer = self._torch._C._dynamo.eval_frame.set_eval_frame
        tracer = set_tracer(None)
        try:
            self._check()
        finally:
            set_tracer(tracer)


def _another_thread_may_allocate() -> bool:
    """Threads that only wait, as those of progress bars and data loaders do, are in ``wait`` or are the probe's."""
    others = [frame.f_code for thread, frame in sys._current_frames().items() if thread != threading.get_ident()]
    return any(code.co_name not in ("wait", "select") and not code.co_filename.startswith(_PROBE) for code in others)
