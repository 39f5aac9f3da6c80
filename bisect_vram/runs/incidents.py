"""From the incidents that a run's processes wrote down to the errors that the run survived."""

from __future__ import annotations

import signal
from contextlib import suppress
from pathlib import Path
from typing import Literal

import msgspec

from ..guest.protocol import INCIDENTS_FILE
from ..results.result import OutOfMemory
from ..results.work import Survived

_MOST_ERRORS = 12
#: ``replaced``: it became another program. ``left``: it outlasted the script. ``torch``: it imported torch.
Event = Literal["started", "ended", "replaced", "signalled", "died", "left", "torch", "error", "fatal"]


class Entry(msgspec.Struct):
    event: Event
    pid: int
    error: Survived | None = None
    shortage: OutOfMemory | None = None  # of an error that PyTorch's allocator raised
    transient: bool = False  # of an error: it is not known to come from the code
    program: str = ""  # of a process that was left running
    code: int = 0  # of a process that died; a signal is negative
    place: str | None = None  # where its parent was waiting
    texts: list[str] = []  # the error that ended the script, and those that led to it


def read(folder: Path) -> list[Entry]:
    entries = []
    with suppress(FileNotFoundError):
        for line in (folder / INCIDENTS_FILE).read_bytes().splitlines():
            with suppress(msgspec.DecodeError):  # A process was killed as it wrote.
                entries.append(msgspec.json.decode(line, type=Entry))
    return entries


def may_go_otherwise(entries: list[Entry]) -> bool:
    """Whether it went on after an error that may not come again. A library's own threads do none of its work."""
    return any(entry.transient and entry.error and not entry.error.background for entry in entries)


def how_it_ended(code: int) -> str:
    with suppress(ValueError):
        return f"was killed by {signal.Signals(-code).name}"
    return f"ended with status {code}"


def survived(entries: list[Entry]) -> list[Survived]:
    """Out of memory comes first, and what the script caught comes last."""
    pids = {event: {entry.pid for entry in entries if entry.event == event} for event in ("started", "signalled")}
    fatal = {text for entry in entries for text in entry.texts}
    explained = {entry.pid for entry in entries if entry.texts or (entry.error and entry.error.within == "process")}
    waited_at = {entry.pid: entry.place for entry in entries if entry.event == "died"}
    errors: dict[str, Survived] = {}
    for entry in entries:
        error = entry.error
        if entry.event == "died" and entry.pid in pids["started"] - pids["signalled"] - explained:
            error = Survived(within="process", error=f"a child process {how_it_ended(entry.code)}")
        if error is None or error.error in fatal:
            continue
        # An error is told again at each place that it passes, and where it got to last is what caught it.
        known = errors.get(error.error, error)
        within = known.within if error.within == "script" and known.within != "library" else error.within
        place = known.place or error.place or waited_at.get(entry.pid)
        errors[error.error] = msgspec.structs.replace(error, within=within, place=place)
    return sorted(errors.values(), key=lambda error: (not error.out_of_memory, error.within == "script"))[:_MOST_ERRORS]
