"""Caveats, gathered so that each is said once."""

from __future__ import annotations

import re

from ...guest.protocol import MADE_UP_VALUE
from ...results.result import Point, Result
from ..render.words import series
from .tables import names

_MOST_PLACES = 4


def gather(result: Result) -> list[str]:
    """The result's notes, then the points', each with the points that it concerns unless that is all of them."""
    holders: dict[str, list[Point]] = {}
    made_up: list[str] = []
    for point in result.points:
        made_up += [note.message for note in point.notes if note.kind == MADE_UP_VALUE]
        messages = [note.message for note in point.notes if note.kind != MADE_UP_VALUE]
        if point.status == "ok":
            messages += [f"No {metric}: {why}" for metric, why in point.absent.items() if _wanted(result, metric)]
        for message in dict.fromkeys(messages):
            holders.setdefault(message, []).append(point)
    ran = sum(point.ran for point in result.points)
    several = len({point.repro for point in result.points}) > 1
    general = list(dict.fromkeys(note.message for note in result.notes))
    particular = [
        message if len(points) >= ran else f"{names(points, several)}: {message}"
        for message, points in sorted(holders.items(), key=lambda item: -len(item[1]))
        if message not in general
    ]
    return general + particular + _made_up(made_up)


def _made_up(messages: list[str]) -> list[str]:
    """Notes on made-up values, grouped by file: most virtual runs have some, at lines that shift between versions."""
    places: dict[str, dict[str, dict[str, None]]] = {}
    other = []
    for message in dict.fromkeys(messages):
        if match := re.fullmatch(r"(.+?):(\d+): (a made-up value .+?)(?: \(\w+\))?", message):
            places.setdefault(match[3], {}).setdefault(match[1], {})[match[2]] = None
        else:
            other.append(message)
    told = []
    for effect, files in places.items():
        where = [f"{file}:{'/'.join(list(lines)[:3])}{'/…' * (len(lines) > 3)}" for file, lines in files.items()]
        told.append(f"The virtual GPU runs no kernels, and {effect} at {series(where, _MOST_PLACES)}.")
    return told + other


def _wanted(result: Result, metric: str) -> bool:
    """Whether a verdict or a limit asked for the metric."""
    asked = [*(scan.metrics for scan in result.scans), *(info.metrics for info in result.repros)]
    return any(metric in metrics for metrics in asked) or any(gate.metric == metric for gate in result.gates)
