"""The one place where runs are made side by side.

A search says what can be done at the same time, with ``each``, and simply waits for the answers. Its parts resolve and
build at once. A run starts when the machine has room for it, whichever search asked, so all searches share the cores.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from ..results.result import Measurement
from ..runs import records
from ..runs.executor import Executor
from ..runs.job import Job
from ..support.errors import Unresolvable
from ..support.processes import check_cancelled, in_parallel
from ..support.progress import Progress

T = TypeVar("T")
R = TypeVar("R")

_CANCEL_SECONDS = 0.1


class Scheduler:
    """``jobs`` is ``--jobs``. The experiments of one command share a scheduler, and each names its own executor."""

    def __init__(self, jobs: int | None) -> None:
        self._jobs = jobs
        self._asked = self._running = 0  # processes: of all the runs that have not ended, and of those that have begun
        self._waiting: list[Job] = []  # in the order of asking
        self._changed = threading.Condition()

    def at_once(self, executor: Executor, processes: int, runs: int = 0) -> int:
        """How many runs of so many processes start together, out of ``runs`` if that is known."""
        if not self._jobs and executor.takes_at_once(runs * processes):
            return runs
        return max(1, (self._jobs or executor.slots) // processes)

    def each(self, executor: Executor, work: Callable[[T], R], items: Iterable[T], most: int = 0) -> list[R]:
        """Twice as many are begun as can run, so that the next environments are built while these runs go on."""
        workers = 1 if self._jobs == 1 else 2 * self.at_once(executor, 1)
        return in_parallel(work, items, min(workers, most or workers))

    def run(self, executor: Executor, job: Job, folder: Path, progress: Progress) -> Measurement:
        with self._counted(job):
            try:
                self.each(executor, lambda step: step(), executor.preparations(job, progress))
            except Unresolvable as error:
                return records.transient("unresolved", str(error))
            with self._turn(executor, job):
                return executor.execute(job, folder, progress)

    @contextmanager
    def _counted(self, job: Job) -> Iterator[None]:
        with self._changed:
            self._asked += job.workload.processes
        try:
            yield
        finally:
            with self._changed:
                self._asked -= job.workload.processes

    @contextmanager
    def _turn(self, executor: Executor, job: Job) -> Iterator[None]:
        with self._changed:
            self._waiting.append(job)
            try:
                while self._next(executor) is not job:
                    self._changed.wait(_CANCEL_SECONDS)
                    check_cancelled()
            finally:
                self._waiting = [other for other in self._waiting if other is not job]
                self._changed.notify_all()
            self._running += job.workload.processes
        try:
            yield
        finally:
            with self._changed:
                self._running -= job.workload.processes
                self._changed.notify_all()

    def _next(self, executor: Executor) -> Job | None:
        """The first that has room and can use it, so that no core idles. One too large for the machine goes alone."""
        if not self._running:
            return self._waiting[0]
        room = self.at_once(executor, 1, self._asked) - self._running
        fitting = (job for job in self._waiting if job.workload.processes <= room)
        return next((job for job in fitting if not executor.would_wait(job)), None)
