"""Makes sure that guarding the user's files does not keep a run from its physical card."""

from __future__ import annotations

import os
import sys
import threading
import time
import weakref

from msgspec.structs import replace

from ...devices.base import Device, Lease
from ...devices.physical.discovery import ASK_CUDA
from ...guest.protocol import Mechanism
from ...support.errors import Error
from ...support.processes import supervise
from ...support.progress import Progress
from ..scratch import scratch_folder
from ..variables import overlay
from . import Isolation, kept_writes, mechanisms
from .mechanisms import Protection

_PATIENCE_SECONDS = 120
#: For each device that has been tried: the mechanism that reaches it, and why that is not the first.
_tried: weakref.WeakKeyDictionary[Device, tuple[Mechanism, str]] = weakref.WeakKeyDictionary()
_trying = threading.Lock()


def protection_for(device: Device, lease: Lease, progress: Progress) -> Protection:
    """The best way of discarding writes under which CUDA starts on the leased card."""
    protection = mechanisms.available(progress)
    if device.info.kind == "virtual" or not protection.guards_all:
        return protection
    with _trying:
        if device not in _tried:
            with progress.task(f"Trying the {device.info}"):
                found = _first_that_reaches(protection, lease)
            _tried[device] = found.mechanism, found.detour
            if found.detour:
                progress.warn(found.detour)
    mechanism, detour = _tried[device]
    return replace(protection, mechanism=mechanism, detour=detour)


def _first_that_reaches(best: Protection, lease: Lease) -> Protection:
    failure = why_cuda_fails(best, lease)
    if failure is None or why_cuda_fails(None, lease):  # If it fails without us too, the run will say why.
        return best
    hidden = f"CUDA starts on this machine, but not under the isolation `{best.mechanism}` ({failure})"
    for mechanism in mechanisms.others(best.mechanism):
        protection = replace(best, mechanism=mechanism, detour=f"{hidden}, so `{mechanism}` guards your files instead.")
        if protection.guards_all and why_cuda_fails(protection, lease) is None:
            return protection
    if mechanisms.wanted() != "auto":
        raise Error(f"{hidden}.", f"Unset {mechanisms.VARIABLE}, so that another can be used.")
    raise Error(f"{hidden}, nor under any other.", "The card is not at fault. Please report this to bisect-vram.")


def why_cuda_fails(protection: Protection | None, lease: Lease) -> str | None:
    """Makes a CUDA context, isolated as a run is, or with ``None`` not isolated at all."""
    said, deadline = bytearray(), time.monotonic() + _PATIENCE_SECONDS
    with scratch_folder() as (folder, _):
        variables, plan = overlay(os.environ, lease.variables), None
        if protection:
            isolation = Isolation(
                protection,
                folder / "files",
                folder,
                writable=kept_writes.shared(),
                downloads=[],
                places=[],
                not_inputs=[],
            )
            variables, plan = overlay(variables, isolation.variables()), isolation.plan
        status = supervise(
            [sys.executable, "-I", "-S", ASK_CUDA, "--make-context"],
            env=variables,
            isolation=plan,
            on_output=lambda data, _: said.extend(data),
            on_tick=lambda _: time.monotonic() < deadline,
        )
    return (said.decode(errors="replace").strip().rpartition("\n")[2] or "it crashed or hung") if status else None
