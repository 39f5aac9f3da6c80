"""The probe's state in one process: installs its hooks, and writes its figures however the process ends."""

from __future__ import annotations

import atexit
import fnmatch
import functools
import os
import sys
import time
from contextlib import suppress
from typing import Any, NoReturn

from .. import output
from ..imports import after_import
from ..protocol import PROBE_FILE, ProbeSettings
from . import events, optimizer_steps
from .meter import Counters, Meter

_RANK_WAIT_SECONDS = 120

meter = Meter()
settings: ProbeSettings  # set by ``start``
#: What will be written. ``status`` is set by the process that runs the script; its workers leave it out.
record: dict[str, Any] = {"metrics": {}}
_real_exit = os._exit
_script_pid = 0
_most_steps = optimizer_steps.Steps()  # of the optimizer that took most


def start(given: ProbeSettings) -> None:
    global settings
    settings = given
    after_import("torch", _attach)
    os._exit = _exit_early
    os.register_at_fork(after_in_child=meter.forget)
    atexit.register(_write_if_worker)


def peaks() -> tuple[int, int]:
    """The most allocated and the most reserved so far, whatever counters the script has reset."""
    meter.read()
    return meter.peak


def claim_script() -> None:
    """This process runs the script itself."""
    global _script_pid
    _script_pid = os.getpid()


def runs_script() -> bool:
    return _script_pid == os.getpid()


def _attach(torch: Any) -> None:
    meter.attach(torch, settings["memory_limit"])
    optimizer_steps.watch(torch, _on_step)
    nvtx_mark = torch.cuda.nvtx.mark

    @functools.wraps(nvtx_mark)
    def mark_and_pass_on(msg: Any) -> Any:
        _mark(str(msg)[:100])
        return nvtx_mark(msg)

    torch.cuda.nvtx.mark = mark_and_pass_on


def _mark(name: str) -> Counters:
    now = meter.mark(name)
    if now:
        events.emit("mark", name)
    else:
        output.note("too-many-marks", "The script sets too many different marks; the later ones are left out.")
    return now or meter.read()


def _on_step(steps: optimizer_steps.Steps) -> None:
    global _most_steps
    steps.allocated.append(_mark("step").allocated)
    steps.blocks.append(meter.blocks)
    _most_steps = max(_most_steps, steps, key=len)
    count, limit = len(steps), settings["stop_after_steps"]
    if steps is _most_steps:
        events.emit("step", count)
    if limit and count >= limit:
        # No exception: the script could catch it, or save a checkpoint on the way out.
        record.update(status="ok", early=f"the run was stopped after step {count}")
        events.emit("stopped")
        finish()
        _wait_for_other_ranks()
        leave(0)


def _wait_for_other_ranks() -> None:
    """A rank that leaves first breaks its peers' last exchange."""
    deadline = time.monotonic() + _RANK_WAIT_SECONDS
    while time.monotonic() < deadline:
        done = fnmatch.filter(os.listdir(output.folder), PROBE_FILE.format("*"))
        if len(done) >= settings["processes"]:
            return
        time.sleep(0.05)


def finish() -> None:
    events.emit("finished")
    meter.read()
    peak = meter.peak
    record["metrics"].update(meter.at_marks, peak=peak.allocated, reserved=peak.reserved)
    per_step = _most_steps.per_step()
    if per_step is not None:
        record["metrics"]["per_step"] = per_step
    record.update(
        script=runs_script(),
        rank=int(os.environ["RANK"]) if os.environ.get("RANK", "").isdigit() else 0,
        timeline=list(meter.timeline.samples),
        not_imported=[package for name, package in settings["modules"].items() if name not in sys.modules],
        marks=meter.marks,
        failed_allocations=meter.failed_allocations,
    )
    output.write(PROBE_FILE.format(os.getpid()), record)


def _write_if_worker() -> None:
    if not runs_script() and meter.cards:
        record.pop("status", None)
        record["early"] = "the device was used by a process that the script started"
        finish()


def _exit_early(status: int) -> NoReturn:
    """Stands in for ``os._exit``, which would take the figures with it."""
    try:
        if runs_script() and "timeline" not in record:
            reason = f"the script called os._exit({status})"
            record.update({"status": "failed", "reason": reason} if status else {"status": "ok", "early": reason})
            events.emit("stopped")
            finish()
        else:
            _write_if_worker()
    finally:
        leave(status)


def leave(status: int) -> NoReturn:
    for stream in (sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__):
        with suppress(Exception):
            stream.flush()  # type: ignore[union-attr]
    _real_exit(status)
