"""Errors that may not end the run. They are written down at once, since the process may be killed."""

from __future__ import annotations

import sys
import threading
from typing import Any, Callable

from ..imports import after_import
from . import failure, incidents, places
from .patching import caller, hide_our_frames, replace

_MOST_ERRORS = 10  # of each kind, in one process
_STARTED_AT = "_bisect_vram_started_at"
_told: dict[tuple[str, bool], set[str]] = {}


def survived(within: str, error: BaseException, place: str | None = None, shortage: object = None) -> None:
    text, out_of_memory = failure.summary(error), failure.ran_out(error)
    told = _told.setdefault((within, out_of_memory), set())
    if text not in told and len(told) < _MOST_ERRORS:
        told.add(text)
        place = places.of_error(error) or place
        transient = not failure.will_repeat(error)
        background = failure.is_network(error) and within in ("thread", "future") and not place
        details = {"place": place, "out_of_memory": out_of_memory, "background": background}
        details.update(within=within, error=text)
        incidents.add("error", error=details, shortage=shortage, transient=transient)


def watch(follow: Callable[[Any], Any]) -> None:
    """Threads, futures and pools. ``follow`` lets the lines of a thread's function be watched too."""

    def start(original: Any, thread: Any) -> None:
        if places.own_name(caller().f_code.co_filename):
            setattr(thread, _STARTED_AT, places.here())
            if not thread.daemon:  # The end of the run cuts a daemon short at any line.
                thread._target = follow(getattr(thread, "_target", None))
        report = thread._invoke_excepthook  # Unlike ``threading.excepthook``, no library replaces it.

        def report_and_note(thread: Any) -> None:
            error = sys.exc_info()[1]
            if isinstance(error, Exception):
                hide_our_frames(error)
                survived("thread", error, getattr(thread, _STARTED_AT, None))
            report(thread)

        thread._invoke_excepthook = report_and_note
        original(thread)

    def set_exception(original: Any, future: Any, exception: Any) -> None:
        # A pool that closes hands out errors that no work raised. One from another process has a cause instead.
        if isinstance(exception, Exception) and (exception.__traceback__ or exception.__cause__):
            survived("future", exception)
        original(future, exception)

    def send_to_parent(original: Any, self: Any, error: Any, trace: Any) -> None:
        survived("future", error)
        original(self, error, trace)

    replace(threading.Thread, "start", start)
    after_import("concurrent.futures", lambda module: replace(module.Future, "set_exception", set_exception))
    after_import("multiprocessing.pool", lambda pool: replace(pool.ExceptionWithTraceback, "__init__", send_to_parent))


def watch_device(torch: Any, shortage_of: Callable[[str], object]) -> None:
    """Python builds the exception only when it gets that far, which cuDNN's own retries never do."""

    def created(original: Any, error: BaseException, *args: Any) -> None:
        original(error, *args)
        shortage = shortage_of(str(error))
        if shortage or failure.ran_out_uncounted(error):
            survived("library", error, places.here(), shortage)

    for kind in filter(None, [getattr(torch.cuda, "OutOfMemoryError", None), getattr(torch, "AcceleratorError", None)]):
        replace(kind, "__init__", created)
