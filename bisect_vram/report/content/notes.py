"""Caveats, gathered so that each is said once."""

from __future__ import annotations

import re

from ...guest.protocol import MADE_UP_VALUE
from ...results.result import BEARING, Note, Point, Result
from ..render.words import series
from .tables import names

_MOST_PLACES = 4
_OF_EVERY_RUN = ("seeded", "discarded")
_ROUTINE = ("seeded", "inferred", "hollow-weights", "estimate", "nccl", "other-stream", "compiled", "mended")


def on_made_up_values(result: Result) -> list[str]:
    """The one line that goes with the verdict, for a result of the virtual GPU."""
    return [note.message for note in result.notes if note.kind == BEARING]


def gather(result: Result, routine: bool = True) -> list[str]:
    """The result's notes, then the points', each with the points that it concerns unless that is all of them.

    Without ``routine``, those are left out that are of a common kind and tell no run from another.
    """
    holders: dict[Note, list[Point]] = {}
    made_up: list[str] = []
    shown = result.points[:1] if result.fitting else result.points  # A remedy's run has the same to say.
    for point in shown:
        made_up += [note.message for note in point.notes if note.kind == MADE_UP_VALUE]
        said_already = () if point.status == "ok" else ("survived",)  # The point's reason gives that error.
        own = [note for note in point.notes if note.kind not in (MADE_UP_VALUE, *said_already)]
        if point.status == "ok" and result.kind != "fit":
            own += [Note("absent", f"No {name}: {why}") for name, why in point.absent.items() if _wanted(result, name)]
        for note in dict.fromkeys(own):
            holders.setdefault(note, []).append(point)
    ran = sum(point.ran for point in shown)
    several = len({point.repro for point in result.points}) > 1
    general = [note for note in result.notes if note.kind != BEARING]
    told = [note.message for note in general if routine or note.kind not in _ROUTINE]
    for note, points in sorted(holders.items(), key=lambda item: (item[0].kind in _OF_EVERY_RUN, -len(item[1]))):
        if len(points) < ran and note not in general:
            told.append(f"{names(points, several)}: {note.message}")
        elif routine or note.kind not in _ROUTINE:
            told.append(note.message)
    return list(dict.fromkeys(told)) + (_made_up(made_up) if routine else [])


def _made_up(messages: list[str]) -> list[str]:
    """Notes on made-up values, grouped by file: most virtual runs have some, at lines that shift between versions."""
    places: dict[str, dict[str, dict[str, None]]] = {}
    other = []
    for message in dict.fromkeys(messages):
        if match := re.fullmatch(r"(.+?):(\d+): a made-up value (.+?)(?: \(\w+\))?", message):
            places.setdefault(match[3], {}).setdefault(match[1], {})[match[2]] = None
        else:
            other.append(message)
    told = []
    for effect, files in places.items():
        where = [f"{file}:{'/'.join(list(lines)[:3])}{'/…' * (len(lines) > 3)}" for file, lines in files.items()]
        told.append(
            f"The virtual GPU runs no kernels, and a placeholder value {effect} at {series(where, _MOST_PLACES)}."
        )
    return told + [message.replace("made-up", "placeholder") for message in other]


def _wanted(result: Result, metric: str) -> bool:
    """Whether a verdict or a limit asked for the metric."""
    asked = [*(scan.metrics for scan in result.scans), *(info.metrics for info in result.repros)]
    return any(metric in metrics for metrics in asked) or any(gate.metric == metric for gate in result.gates)
