"""Whether the values that the virtual GPU made up bear on a verdict."""

from __future__ import annotations

import re

from ..guest.protocol import MADE_UP_VALUE, STEERED_THE_SCRIPT, VALUES_OFF
from ..results.result import BEARING, TRY_A_GPU, Change, Note, Point, Result
from ..support.text import some

_PLACE = re.compile(r"(.+?):\d+")


def made_up_warning(result: Result) -> Note | None:
    """A warning, where they set a shape, steered the user's own code or the cause's file, or steered one side alone.

    Otherwise nothing is said: not every use of such a value can be seen.
    """
    points = [point for point in result.points if point.ran and point.used_device]
    answered = not result.scans or any(scan.outcome in ("changed", "unchanged") for scan in result.scans)
    if result.device.kind != "virtual" or not (points and answered):
        return None
    if any(note.kind == VALUES_OFF for point in points for note in point.notes):
        return Note(BEARING, f"{TRY_A_GPU}, and where they steered the run was not followed.")
    compared = [[point for point in points if _is_side(point, change)] for change in result.changes] or [points]
    causes = [cause for cause in (result.cause, *(change.cause for change in result.changes)) if cause]
    blamed = {cause.sites[0].file for cause in causes if cause.sites and not cause.holders and result.changes}
    telling: list[str] = []
    for sides in compared:
        steered = [_steered(point) for point in sides]
        for file, message in (item for side in steered for item in side.items()):
            one_sided = bool(result.changes) and not all(file in side for side in steered)
            if one_sided or _weighs(message) or file in blamed:
                telling.append(message.partition(": ")[0])
    if not telling:
        return None
    return Note(BEARING, f"{TRY_A_GPU}, and they steered the run at {some(telling, 2)}.")


def _is_side(point: Point, change: Change) -> bool:
    return point.label in (change.before, change.after) and (change.kind == "variant" or point.repro == change.repro)


def _steered(point: Point) -> dict[str, str]:
    """One message for each file, since line numbers shift between versions. One that weighs wins."""
    messages = sorted((note.message for note in point.notes if note.kind == MADE_UP_VALUE), key=_weighs)
    return {(match[1] if (match := _PLACE.match(message)) else "/"): message for message in messages}


def _weighs(message: str) -> bool:
    return "shape" in message or message.endswith(STEERED_THE_SCRIPT) or "/" not in message.partition(": ")[0]
