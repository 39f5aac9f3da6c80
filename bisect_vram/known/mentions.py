"""The shipped findings that a result has met again."""

from __future__ import annotations

import re
from collections.abc import Mapping

import msgspec

from ..report.history import telling
from ..results.cause import Cause
from ..results.check import KNOWN
from ..results.history import Finding, History, as_version
from ..results.result import Change, Note, Result
from ..support import shipped
from .applying import Installed
from .matching import Matcher

_MOST = 2


def mentions(result: Result) -> list[Note]:
    """Those that match its changes or, for a bug report with none, the rises in the reporter's versions."""
    history = msgspec.json.decode(shipped.FINDINGS.read_bytes(), type=History)
    pairs = [(change, found) for change in result.changes for found in history.findings if _overlap(change, found)]
    reported = result.triage.bad if result.triage and not result.changes else {}
    if not (pairs or reported):
        return []
    matcher, needed = Matcher(history), {change.repro for change, _ in pairs}
    shared = {
        repro.name: matcher.shared_with(repro.name, f"{repro.command}\n{repro.source or ''}")
        for repro in result.repros
        if reported or repro.name in needed
    }
    met = {found.id: found for change, found in pairs if _is_alike(change, found, shared.get(change.repro, {}))}
    notes = [_note("This matches a known finding", found) for found in sorted(met.values(), key=_size)]
    for own in shared.values() if reported else ():
        rises, _ = Installed(history, reported, own).rises()
        notes += [_note("A known rise may affect this script", found) for found in rises if found.matches]
    return notes[:_MOST]


def _size(found: Finding) -> int:
    return -abs(found.bytes)


def _overlap(change: Change, found: Finding) -> bool:
    """Whether both go the same way, and may have come in the same release."""
    if (change.package, change.direction) != (found.package, found.change.direction):
        return False
    start, end = map(as_version, change.within or (change.before, change.after))
    before, introduced = as_version(found.before), as_version(found.introduced)
    return bool(start and end and before and introduced and start < introduced and before < end)


def _is_alike(change: Change, found: Finding, shared: Mapping[str, list[str]]) -> bool:
    """One release may change several things, so it takes the same model or method, or the same code as the cause."""
    own = _blamed_code(change.cause)
    same_cause = own is not None and own == _blamed_code(found.change.cause)
    return same_cause or any(scenario in shared for scenario in (found.scenario, *found.also_in))


def _blamed_code(cause: Cause | None) -> str | None:
    return named[1] if cause and cause.found and (named := re.search(r"`([^`]+)`", cause.summary)) else None


def _note(opening: str, found: Finding) -> Note:
    what = f"{telling.title(found)}, on {found.device} ({telling.sureness(found)})"
    return Note(KNOWN, f"{opening}: {what}. `bisect-vram check` has more.")
