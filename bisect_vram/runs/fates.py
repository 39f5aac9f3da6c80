"""Whether every process of a run is accounted for. If one is not, the figures may lack what it would have taken."""

from __future__ import annotations

import re
import signal
from collections.abc import Collection, Sequence
from typing import NamedTuple

from ..guest.protocol import Entry as Letter
from .incidents import Entry, Event, how_it_ended

#: A program dies of these by its own fault. Any other signal is sent to it.
_CRASHES = {signal.SIGSEGV, signal.SIGABRT, signal.SIGILL, signal.SIGFPE, signal.SIGTRAP}
#: Only Python is measured, and a shell may be about to start one. Other programs, such as `nvidia-smi -l`, may stay.
_MAY_RUN_PYTHON = re.compile(r"python.*|(ba|da|z|k)?sh|busybox")
_EVENTS: dict[str, Event] = {Letter.SIGNALLED: "signalled", Letter.KILLED: "died", Letter.LOADED_TORCH: "torch"}


class Loss(NamedTuple):
    reason: str
    disturbed: bool  # it was no crash of the code under test


def seen_natively(journal: Sequence[tuple[str, str]]) -> list[Entry]:
    """What the preloaded library's journal says of processes."""
    entries = []
    for letter, text in journal:
        if letter in _EVENTS:
            pid, number = map(int, text.split())
            entries.append(Entry(_EVENTS[letter], pid, code=-number))
    return entries


def of_signal(code: int, who: str, place: str | None = None) -> Loss:
    return Loss(f"{who} {how_it_ended(code)}" + (f" (at {place})" if place else ""), -code not in _CRASHES)


def killed(entries: Sequence[Entry], measured: Collection[int]) -> Loss | None:
    """The first process that died of a signal which the run did not send. The ``measured`` ones had finished."""
    spared = {*measured, *(entry.pid for entry in entries if entry.event in ("ended", "signalled"))}
    for entry in entries:
        if entry.event == "died" and entry.code < 0 and entry.code != -signal.SIGPIPE and entry.pid not in spared:
            return of_signal(entry.code, "a process of the run", entry.place)
    return None


def unfinished(entries: Sequence[Entry], measured: Collection[int], stopped: bool) -> Loss | None:
    """Of a run that seemed to end well. One that ``--steps`` has ``stopped`` had no chance to end its workers."""
    for entry in () if stopped else entries:
        if entry.event == "left" and _MAY_RUN_PYTHON.fullmatch(entry.program):
            advice = "have the script wait for it, or end it"
            return Loss(f"it left a process running ({entry.program}), which could not be measured; {advice}", True)
    probed = {entry.pid for entry in entries if entry.event == "started"}
    if any(entry.event == "torch" and entry.pid not in probed for entry in entries):
        how = "with -I, -E or -S, or without the run's variables"
        return Loss(f"a Python that was started {how} imported torch, and could not be measured", False)
    told = {*measured, *(entry.pid for entry in entries if entry.event in ("signalled", "left"))}
    last = {entry.pid: entry.event for entry in entries if entry.event not in ("torch", "error", "fatal")}
    if {pid for pid, event in last.items() if event == "started"} - told:
        return Loss("a Python process of the run was ended before it was measured", True)
    return None
