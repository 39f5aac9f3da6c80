"""The parts that every page has: its title, the device, the last sections and the footer."""

from __future__ import annotations

import math

from ...results.result import Point, Result
from ...support.sizes import format_size
from ..render.document import (
    Block,
    Bullets,
    Paragraph,
    Section,
    Tile,
)
from ..render.words import count, series, short
from . import notes, tables, why
from .repeat import repeat_blocks
from .view import ResultView

ON_VIRTUAL_FIGURES = (
    "Virtual figures come from real PyTorch and its CUDA allocator on a simulated card that runs no kernels"
)
OPEN_ROWS = 16  # More rows than this are folded away.
_OPEN_NOTES = 4


def title(view: ResultView) -> str:
    repros = series([short(repro) for repro in view.repros], 3) or view.result.kind
    scan = next((scan for scan in view.scans if scan.package and scan.candidates), None)
    if scan is None:
        return repros
    return f"{repros} · {short(scan.package)} {short(scan.candidates[0])}..{short(scan.candidates[-1])}"


def device_tile(result: Result) -> Tile:
    device = result.device
    facts = [format_size(device.capacity)] if device.capacity else []
    if device.kind == "virtual":
        facts.append("simulated")
        facts += [f"a generic card of compute capability {device.capability}"] * device.name.startswith("sm_")
    elif device.driver:
        facts.append(f"driver {device.driver}")
    return Tile("Device", str(device), ", ".join(facts))


def closing(view: ResultView, points: list[Point]) -> list[Section]:
    """The last sections. The first of them tells of the failures among ``points``."""
    return [
        Section("What went wrong", tables.failures(points)),
        Section("Notes", note_blocks(view.result)),
        Section("Environment", _environments(view)),
        Section("Repeat it", repeat_blocks(view.result)),
    ]


def note_blocks(result: Result) -> list[Block]:
    gathered = [why.prose(note) for note in notes.gather(result)]
    blocks: list[Block] = [Bullets(gathered[:_OPEN_NOTES])] if gathered else []
    if rest := gathered[_OPEN_NOTES:]:
        blocks.append(Section(count(len(rest), "more note"), [Bullets(rest)], folded=True))
    return blocks


def _environments(view: ResultView) -> list[Block]:
    grouped = tables.groups(view)
    blocks: list[Block] = []
    for scan, points in grouped:
        inner = tables.environment(points)
        if inner and len(grouped) > 1:
            inner = [Section(tables.describe(scan, points), inner, folded=bool(scan and scan.within))]
        blocks += inner
    if blocks and view.result.as_of:
        blocks.insert(0, Paragraph(f"Packages were resolved as of {view.result.as_of[:10]}."))
    return blocks


def footer(result: Result) -> str:
    parts = [f"Made by bisect-vram {result.version}".strip() + (f" on {result.created[:10]}" if result.created else "")]
    counts, threshold = result.counts, result.threshold
    runs = [
        (counts.measurements, "measurement"),
        (counts.controls, "mixed-package run"),
        (counts.recordings, "traced run"),
    ]
    if made := [count(number, noun) for number, noun in runs if number]:
        parts[0] += f" from {series(made)}"
    if result.kind not in ("measure", "fit"):
        parts.append(
            f"Differences under {threshold.fraction * 100:g}% or under {format_size(threshold.bytes)} are ignored"
        )
        if threshold.bytes < threshold.ceiling < math.inf:
            parts[-1] += f", but none of {format_size(int(threshold.ceiling))} or more"
    if result.device.kind == "virtual":
        parts.append(ON_VIRTUAL_FIGURES)
    return ". ".join(parts) + "."
