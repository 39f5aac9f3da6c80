"""A saved result as it is shown. Its sentences may be an earlier release's, and a baseline carries them for months."""

from __future__ import annotations

import re

from msgspec.structs import replace

from ...results.cause import Cause
from ...results.result import BEARING, TRY_A_GPU, Change, Note, Result, Scan

_WARNINGS = (TRY_A_GPU, "Made-up values may")
_REWORDED = {
    r"Made-up values may bear on this: (.*?)\.(?: A card would settle it\.| The virtual GPU does not .*)?$": (
        rf"{TRY_A_GPU}, and \1."
    ),
    r"\b(at|before) the mark (\w+)": r"\1 the moment “\2”",
    r"(\S+ \S+) shows the change among the packages of \S+ too": (
        r"The change remains when \1 runs with the older versions of the others"
    ),
    r"(\S+ \S+) does not show the change among the packages of \S+\.": (
        r"There is no change when \1 runs with the newer versions of the others."
    ),
    r"the matrix has (proofs = \d+), and .*": r"proofs are slow, and the matrix file allows only the largest (\1)",
    r"Cells of (\S+ \S+) that had no baseline": r"Scripts that have no baseline on \1",
    r"tried for each cell": "tried for each script",
    r"(unused in \d+ segments) of": r"\1 that total",
    r": the card gets .* back, against .* alone": "",
}


def as_shown(result: Result) -> Result:
    redacted = any(note.kind == "redacted" for note in result.notes)
    tried = {(point.repro, point.label) for point in result.points}
    # Only a warning about made-up values is worth saying: that they had no part cannot be checked.
    notes = [note for note in result.notes if note.kind != BEARING or note.message.startswith(_WARNINGS)]
    return replace(
        result,
        notes=[Note(note.kind, _reworded(note.message)) for note in notes],
        scans=[_scan(scan, tried) for scan in result.scans],
        changes=[_change(change, redacted) for change in result.changes],
        cause=result.cause and _cause(result.cause, redacted),
    )


def _reworded(text: str) -> str:
    for old, new in _REWORDED.items():
        text = re.sub(old, new, text) if len(text) < 1000 else text
    return text


def _scan(scan: Scan, tried: set[tuple[str, str]]) -> Scan:
    skipped, reason = [label for label in scan.not_looked_at if (scan.repro, label) not in tried], scan.reason
    if reason and scan.outcome == "changed":  # The change that was found is larger than the noise.
        reason = reason.replace("could hide or mimic a change", "could hide a smaller change")
    return replace(scan, not_looked_at=skipped, reason=reason)


def _change(change: Change, redacted: bool) -> Change:
    control = change.control and _reworded(change.control)
    return replace(change, control=control, cause=change.cause and _cause(change.cause, redacted))


def _cause(cause: Cause, redacted: bool) -> Cause:
    proof = cause.proof
    if proof and redacted and not (proof.patch or proof.withheld):
        proof = replace(proof, withheld="this report was made with --redact-source, which leaves out source lines")
    return replace(
        cause,
        summary=_reworded(cause.summary),
        advice=[replace(each, text=_reworded(each.text)) for each in cause.advice],
        not_proved=cause.not_proved and _reworded(cause.not_proved),
        proof=proof,
    )
