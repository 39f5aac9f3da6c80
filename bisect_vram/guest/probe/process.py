"""The probe's state in one process: installs its hooks, and writes its figures however the process ends."""

from __future__ import annotations

import atexit
import faulthandler
import fnmatch
import functools
import os
import sys
import threading
import time
import types
from contextlib import suppress
from typing import Any, NoReturn

from .. import output
from ..imports import after_import
from ..protocol import PROBE_FILE, STACKS_FILE, STACKS_SIGNAL, STOPPED_FILE, WORKER_FILE, ProbeSettings
from . import (
    errors,
    events,
    incidents,
    leftovers,
    lines,
    optimizer_steps,
    paging,
    phase,
    places,
    seeds,
    swallowed,
    tests,
    timing,
    workers,
)
from .by_step import ByStep
from .meter import Counters, Meter

_RANK_WAIT_SECONDS = 120

meter = Meter()
settings: ProbeSettings  # set by ``start``
#: What will be written. ``status`` is set by the process that runs the script; its workers leave it out.
record: dict[str, Any] = {"metrics": {}}
_real_exit = os._exit
_script_pid = 0
_saved: object = None  # what a worker's figures were when it last saved them
_finished = False
_saving = threading.RLock()
_most_steps = optimizer_steps.Steps()  # of the optimizer that took most
by_step = ByStep(meter, lambda: len(_most_steps))


def start(given: ProbeSettings) -> None:
    global settings
    settings = given
    folders = [*given["import_paths"], *filter(None, [os.path.dirname(given["script"])])]
    places.folders = [os.path.join(folder, "") for folder in folders]
    meter.after_sample = _save_if_worker
    seeds.start()
    paging.watch()
    lines.start(meter.allocated_so_far, lambda: leftovers.main_returns(meter))
    timing.watch(meter)
    errors.watch(lines.follow)
    swallowed.watch(meter.allocated_so_far)
    tests.watch(meter, given["tests"], is_command=bool(given["command_prefix"]))
    tests.watch_unittest()
    workers.watch(_save_now)
    after_import("torch", _attach)
    os._exit = _exit_early
    os.register_at_fork(after_in_child=_forked)
    atexit.register(_finish_if_worker)
    stacks = os.open(os.path.join(output.folder, STACKS_FILE), os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    faulthandler.register(STACKS_SIGNAL, stacks, all_threads=True)
    incidents.add("started")


def _forked() -> None:
    global _finished, _saving
    meter.forget()
    timing.forget()
    _saving = threading.RLock()
    _finished = workers.ended_in_order = False
    record.clear()
    record["metrics"] = {}
    incidents.add("started")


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
    meter.attach(torch)
    phase.watch(torch)
    by_step.watch(torch)
    errors.watch_device(torch, _shortage)
    optimizer_steps.watch(torch, _on_step)
    nvtx_mark = torch.cuda.nvtx.mark

    @functools.wraps(nvtx_mark)
    def mark_and_pass_on(msg: Any) -> Any:
        _mark(str(msg)[:100])
        return nvtx_mark(msg)

    torch.cuda.nvtx.mark = mark_and_pass_on


def _shortage(message: str) -> dict[str, Any] | None:
    shortage = meter.shortage(message)
    if shortage:
        shortage["step"] = len(_most_steps) + (shortage.get("phase") == "train")
    return shortage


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
        by_step.stepped()
        events.emit("step", count)
    if limit and count >= limit:
        # No exception: the script could catch it, or save a checkpoint on the way out.
        record.update(status="ok", stopped=True, early=f"the run was stopped after step {count}")
        events.emit("stopped")
        finish()
        output.write(STOPPED_FILE.format(os.getpid()), b"")
        if runs_script():
            _wait_for_other_ranks()
        leave(0)


def count_step() -> None:
    """For a step that was left out."""
    _on_step(_most_steps)


def _wait_for_other_ranks() -> None:
    """A rank that leaves first breaks its peers' last exchange."""
    deadline = time.monotonic() + _RANK_WAIT_SECONDS
    ranks, sign = settings["processes"], PROBE_FILE
    if settings["command_prefix"]:  # Its earlier programs have written their figures too.
        ranks, sign = int(os.environ.get("WORLD_SIZE") or 1), STOPPED_FILE
    while time.monotonic() < deadline and count_files(sign) < ranks:
        time.sleep(0.05)


def count_files(name: str) -> int:
    """How many processes have written a file of this kind."""
    return len(fnmatch.filter(os.listdir(output.folder), name.format("*")))


def finish() -> None:
    global _finished
    events.emit("finished")
    if runs_script():
        workers.ask_to_save()  # Those that are still running are about to be killed.
    with _saving:
        _finished = True
        meter.read()
        _write(whole=True)


def _write(whole: bool) -> None:
    with meter.undisturbed():  # Writing lets the script run, which must find its collector as it left it.
        content = output.encode(_figures(whole))
    output.write((PROBE_FILE if runs_script() else WORKER_FILE).format(os.getpid()), content)


def _figures(whole: bool) -> dict[str, Any]:
    """A worker that may yet be killed leaves out its lines, since chance decides how far it gets."""
    peak, per_step = meter.peak, _most_steps.per_step()
    metrics = {**record["metrics"], **meter.at_marks, "peak": peak.allocated, "reserved": peak.reserved}
    if per_step is not None:
        metrics["per_step"] = per_step
    figures = {
        "metrics": metrics,
        "script": runs_script(),
        "rank": int(os.environ["RANK"]) if os.environ.get("RANK", "").isdigit() else 0,
        "timeline": list(meter.timeline.samples),
        "by_step": by_step.rows(failed=record.get("status") != "ok") if whole else [],
        "not_imported": [package for name, package in settings["modules"].items() if name not in sys.modules],
        "marks": meter.marks,
        "steps": len(_most_steps),
        "tests": tests.passed,
        "ended": time.time(),
        "functions": lines.report() if whole else {},
        **(timing.report(metrics) if whole else {}),
        "swallowed": list(swallowed.found.values()),
        "allocated": meter.allocated_so_far(),
        "unseeded": sorted(seeds.unseeded),
        "seeds": sorted(seeds.given),
        **optimizer_steps.held,
        **paging.held,
    }
    early = {} if whole else {"early": "a process that used the device was ended from outside"}
    return {**record, **figures, **early}


def _save_if_worker() -> None:
    """Follows each sample, as a worker may be killed at any moment."""
    global _saved
    if runs_script():
        return
    with _saving, suppress(OSError):  # A worker may outlive its run's folder.
        asked = workers.is_asked_to_save()
        if asked:
            meter.sample()
        if not _finished and (asked or _saved != meter.peak):
            _saved = meter.peak
            _write(whole=False)
        if asked:
            if not _finished:
                events.emit("saving")
            workers.confirm_saved()


def _save_now() -> None:
    if meter.cards:
        meter.sample()
        _save_if_worker()


def _finish_if_worker() -> None:
    if runs_script() or not meter.cards or _finished:
        return
    if workers.ended_in_order:
        left = leftovers.measure(meter, _names_of_worker())
        record["workspace"] = left.pop("workspace")
        record["metrics"].update(left)
    else:
        record["early"] = "a process that used the device did not reach its end"
    finish()


def _names_of_worker() -> dict[str, Any]:
    """A spawned worker's ``__main__`` is a copy of the names that the script's functions use."""
    names = vars(sys.modules["__main__"])
    for value in list(names.values()):
        if type(value) is types.FunctionType and value.__globals__.get("__name__") == "__mp_main__":
            if value.__globals__ is not names:
                leftovers.drop(names)
            return value.__globals__
    return names


def _exit_early(status: int) -> NoReturn:
    """Stands in for ``os._exit``, which would take the figures with it."""
    try:
        if runs_script() and not _finished:
            reason = f"the script called os._exit({status})"
            record.update({"status": "failed", "reason": reason} if status else {"status": "ok", "early": reason})
            events.emit("stopped")
            finish()
        else:
            _finish_if_worker()
    finally:
        leave(status)


def leave(status: int) -> NoReturn:
    incidents.add("ended")
    for stream in (sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__):
        with suppress(Exception):
            stream.flush()  # type: ignore[union-attr]
    _real_exit(status)
