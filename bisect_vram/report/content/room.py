"""Where a verdict hangs on what the virtual GPU only estimates, as the CUDA context, or leaves out."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

from ...results.result import DeviceInfo, OutOfMemory, Point
from ...support.sizes import MIB, format_size
from ..render.words import series, short
from .view import ResultView

_LEFT_OUT = re.compile(r"(The workspace of .+) is left out\.|(NCCL's own buffers) are not charged.*")
_DOING = {"load": " while loading", "generate": " while generating", "save": " while saving"}


def left_out(view: ResultView) -> list[str]:
    """Clauses for the verdict, on what a card would hold or do besides."""
    result = view.result
    judged = [gate.metric for gate in result.gates]
    judged += [metric for repro in {point.repro for point in result.points} for metric in view.judged(repro)]
    says_it_fits = result.vary or result.fitting or (result.gates and all(gate.passed for gate in result.gates))
    return left_out_of([(result.points, judged, bool(says_it_fits))])


def left_out_of(compared: Iterable[tuple[Sequence[Point], Sequence[str], bool]]) -> list[str]:
    """Each item has runs that are compared with each other, their metrics, and whether they are said to fit."""
    told: list[str] = []
    parts: dict[str, None] = {}
    for points, judged, says_it_fits in compared:
        runs = [point for point in points if point.ran]
        notes = [note for point in runs for note in point.notes]
        told += [note.message.rstrip(".") for note in notes if note.kind == "no-driver"]
        reserved = any(metric.startswith(("reserved", "cached", "process")) for metric in judged)
        if reserved and any(note.kind == "other-stream" for note in notes):
            told.append("a card may reserve more, since it keeps freed blocks until another stream has used them")
        for note in notes:
            found = _LEFT_OUT.fullmatch(note.message)
            if found and (says_it_fits or any(note not in run.notes for run in runs)):
                parts[(found[1] or found[2]).replace("The", "the")] = None
    if parts:
        told.append(f"the figures leave out {series(list(parts), 2)}, so a card may need more")
    return list(dict.fromkeys(told))


def where(phase: str | None, step: int) -> str:
    """Such as " in step 9", with its space."""
    after = f" after step {step:,}" if step else ""
    if phase == "train":
        return f" in step {step:,}"
    if phase == "evaluate":
        return f" in the evaluation{after}" if after else " in inference"
    return _DOING.get(phase or "", "") + after


def runs_out(moment: OutOfMemory, device: DeviceInfo) -> str:
    """The card's size, where it happened, and why."""
    taken = [f"{format_size(moment.in_use)} in use"]
    if moment.in_pieces >= 64 * MIB:
        taken.append(f"{format_size(moment.in_pieces)} free only in pieces")
    if moment.asked + moment.in_use + moment.in_pieces * (len(taken) > 1) <= device.capacity:
        others = "the rest taken by the CUDA context or other programs"
        taken.append(f"about {format_size(device.context)} taken by the CUDA context" if device.context else others)
    place = f" ({short(moment.place)})" if moment.place else ""
    why = f"{format_size(moment.asked)} was asked for, with {series(taken)}"
    return f"runs out of the card's {format_size(device.capacity)}{where(moment.phase, moment.step)}{place}: {why}"


def full_card(view: ResultView) -> list[str]:
    """A clause for the verdict on a run that ran out of memory, whose figure alone might seem to fit the card."""
    result, device = view.result, view.result.device
    quoted = result.changes or not (result.scans or result.blame)  # Only then does the verdict say what it needed.
    quoted = quoted and (not result.vary or any(fit.outcome == "none" for fit in result.fits))
    for point in _deciding(view) if quoted else []:
        if point.status == "oom" and point.out_of_memory:
            already_told = not (result.changes or result.vary)
            return [] if already_told else [f"that run {runs_out(point.out_of_memory, device)}"]
        if point.status == "oom" and 0 < point.figures.get("peak", 0) < device.capacity:
            context = f" (about {format_size(device.context)})" if device.context else ""
            others = ["other programs"] * (device.kind == "physical")
            others += ["gaps in PyTorch's reserved memory", *["the request that failed"] * (not point.needed)]
            rest = series([f"the CUDA context{context}", *others])
            return [f"the card's {format_size(device.capacity)} must also have room for {rest}"]
    return []


def close_calls(view: ResultView) -> list[str]:
    """A clause for the verdict, if one of the runs that it rests on could go the other way on a card."""
    device = view.result.device
    doubt = device.context // 3
    close = [(point, by) for point in _deciding(view) if (by := _margin(point, device)) is not None and by < doubt]
    told = [f"{_run(view, point)} {_outcome(point, by)}" for point, by in close]
    gaps = [abs(gate.limit - gate.bytes) for gate in view.result.gates if gate.metric == "process" and gate.bytes]
    told += [f"process is {format_size(by)} from its limit" for by in gaps if by < doubt]
    if not told:
        return []
    within = f"within the uncertainty of the CUDA context ({format_size(doubt)})"
    return [f"{series(list(dict.fromkeys(told)), 3)}, {within}, so a real card may go the other way"]


def _run(view: ResultView, point: Point) -> str:
    return "the remedy" if view.result.fitting and point is not view.result.points[0] else short(point.label)


def _deciding(view: ResultView) -> list[Point]:
    """The runs of which the verdict says that they fit, or that they do not."""
    result = view.result
    if result.vary:
        values = {fit.label: result.vary.low - 1 if fit.largest is None else fit.largest for fit in result.fits}
        name, package = result.vary.name, result.vary.package
        return [
            point
            for label, largest in values.items()
            for point in result.points
            if point.cell.get(name) in (str(largest), str(largest + 1))
            and (not package or point.cell.get(package) == label)
        ]
    if fitting := result.fitting:  # A run that fills the card bit by bit always misses by little.
        first, best = result.points[0], [remedy.label for remedy in fitting.remedies[:1]]
        by_bits = first.out_of_memory and first.out_of_memory.asked < result.device.context
        return [first] * (not by_bits) + [point for point in result.points if point.label in best]
    if result.changes:
        return [point for change in result.changes if change.lower_bound for point in view.sides(change) if point]
    return [point for point in result.points if point.status == "oom" or not (result.scans or result.blame)]


def _margin(point: Point, device: DeviceInfo) -> int | None:
    """How far the run was from the room that the context leaves, on either side."""
    taken = point.needed if point.status == "oom" else point.metrics.get("reserved")
    return abs(device.capacity - device.context - taken) if point.ran and taken else None


def _outcome(point: Point, by: int) -> str:
    return f"{'misses' if point.status == 'oom' else 'fits'} by about {format_size(by)}"
