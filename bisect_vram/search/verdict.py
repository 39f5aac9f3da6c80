"""What the readings show, and what they leave open."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from ..results.result import Threshold
from ..support.sizes import format_size
from .reading import Reading
from .step import Step, step_between
from .track import Pair, Track, tracks


class Verdict(Struct, frozen=True):
    """``reason`` says why there is no verdict or, beside a verdict, what it does not cover."""

    steps: list[Step]
    outcome: Literal["changed", "unchanged", "inconclusive", "no-answer"]
    not_looked_at: list[int]
    reason: str | None
    short: dict[int, str] = {}  # candidates that were left out for doing less work, each with a sentence on it


def judge(
    count: int,
    readings: Mapping[int, Reading],
    metrics: Sequence[str],
    threshold: Threshold,
    *,
    labels: Sequence[str] = (),
) -> Verdict:
    """``labels`` name the candidates in ``reason``."""
    labels = labels or [f"candidate {index + 1}" for index in range(count)]
    skipped = [index for index in range(count) if index not in readings]
    all_tracks = tracks(readings, metrics, threshold)
    steps: list[Step] = []
    doubts: list[str] = []
    for track in all_tracks:
        jumps = [_step(track, pair, "step") for pair in track.jumps]
        moves = jumps + [_step(track, pair, "drift") for pair in track.drifts()]
        steps += [step for step in moves if step]
        if doubt := _doubt(track, None in moves, labels):
            doubts.append(doubt)
    steps.sort(key=lambda step: step.after)

    sides = {index for step in steps for index in (step.before, step.after)}
    short = {
        index: f"did less work than {labels[other]}: {undone}"
        for track in all_tracks
        for index, (other, undone) in sorted(track.short.items())
        if index not in sides
    }
    unlike = [f"{labels[index]} {sentence}" for index, sentence in short.items()][:1]
    compared = [track for track in all_tracks if len(track.figures.keys() - short.keys()) > 1]
    if not steps and not compared and not doubts:
        why = unlike[0] if unlike else _nothing_to_compare(readings, metrics, labels)
        return Verdict([], "no-answer", skipped, why, short)
    reason = "; ".join(doubts + unlike + _uncovered(all_tracks, labels)) or None
    if steps or doubts:
        return Verdict(steps, "changed" if steps else "inconclusive", skipped, reason, short)
    # "No change" is a claim about the range, so the candidates compared must span most of it.
    spans = [track.figures.keys() - short.keys() for track in compared]
    covered = max(max(span) - min(span) + 1 for span in spans)
    return Verdict([], "unchanged" if 2 * covered > count else "no-answer", skipped, reason, short)


def _step(track: Track, pair: Pair, kind: Literal["step", "drift"]) -> Step | None:
    direction = track.compare(*pair)
    if direction != "regression" and direction != "fix":
        return None
    return replace(
        step_between(track.readings[pair[0]], track.readings[pair[1]], track.metric, direction),
        before=pair[0],
        after=pair[1],
        untested=[index for index in range(pair[0] + 1, pair[1]) if index not in track.figures],
        kind=kind,
    )


def _doubt(track: Track, unsettled: bool, labels: Sequence[str]) -> str | None:
    wavering = [index for index in track.usable if track.readings[index].fits_sometimes]
    if wavering and track.metric == "peak":
        return f"{labels[wavering[0]]} runs out of memory in some runs and not in others"
    if unsettled or track.unsteady:
        spread = format_size(max(track.spreads, default=0))
        return f"{track.metric} varies by {spread} between runs of one version, which could hide or mimic a change"
    return None


def _uncovered(all_tracks: Sequence[Track], labels: Sequence[str]) -> list[str]:
    """The ends of the range that have no answer."""
    judged = [track for track in all_tracks if track.judged]
    metrics_by_gap: dict[str, list[str]] = {}
    for track in judged:
        gaps = []
        if not track.usable:
            gaps.append("anywhere in the range")
        if track.usable and track.usable[0] > 0:
            gaps.append(f"before {labels[track.usable[0]]}")
        if track.usable and track.usable[-1] < len(labels) - 1:
            gaps.append(f"after {labels[track.usable[-1]]}")
        if gaps:
            metrics_by_gap.setdefault(" or ".join(gaps), []).append(track.metric)
    return [
        f"{'nothing' if len(metrics) == len(judged) else 'no ' + ' or '.join(metrics)} could be measured {gap}"
        for gap, metrics in metrics_by_gap.items()
    ]


def _nothing_to_compare(readings: Mapping[int, Reading], metrics: Sequence[str], labels: Sequence[str]) -> str:
    ran = sorted(index for index, reading in readings.items() if reading.ran)
    if not ran:
        return "no version that was tried could be measured"
    if all(readings[index].status == "oom" for index in ran):
        return "every version that ran was out of memory, so their figures cannot be compared"
    if len(ran) == 1:
        return f"only {labels[ran[0]]} could be measured"
    return f"no two versions gave a figure for {' or '.join(metrics)}"
