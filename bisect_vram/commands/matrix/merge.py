"""The shards of one night, joined into the result that a single run would have given."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec.json import encode
from msgspec.structs import replace

from ...results.matrix import Cell, MatrixInfo
from ...results.result import Counts, Note, Point, Result
from ...support.errors import InputError
from .baseline import place
from .regressions import Tracked, as_findings, entries, review
from .summary import conclude

#: Where shards disagree on a regression, the later state here wins: only one shard may hold the cell that tells.
_STATES = ["open", "new", "accepted", "fixed"]


def merge(results: Sequence[Result]) -> Result:
    """Shards may come in any order. Cells of one that is missing stay ``pending``, so the night does not pass."""
    shards = _checked(results)
    first, info = shards[0]
    cells: list[Cell] = []
    points: list[Point] = []
    for index, cell in enumerate(info.cells):
        for result, shard in shards:
            if (own := shard.cells[index]).point is not None:
                cell = replace(own, point=len(points))
                points.append(result.points[own.point])
        cells.append(cell)

    tracked: dict[str, Tracked] = {}
    for entry in (entry for result, _ in shards for entry in entries(result)):
        known = tracked.setdefault(entry.regression.key, entry)
        if _STATES.index(entry.regression.state) > _STATES.index(known.regression.state):
            tracked[entry.regression.key] = entry

    held = sorted(number for _, shard in shards for number in shard.shards)
    missing = ", ".join(str(number) for number in sorted(set(range(1, info.shard_count + 1)) - set(held)))
    notes = list(dict.fromkeys(note for result, _ in shards for note in result.notes if note.kind != "missing-shards"))
    if missing:
        notes.append(Note("missing-shards", f"Missing from the {info.shard_count} shards: {missing}."))
    # A shard carries a reference for every cell that it did not see run, so only those that all carry are needed.
    carried = [{encode(old) for old in shard.references} for _, shard in shards]
    needed = [old for old in info.references if all(encode(old) in known for known in carried)]
    whole = replace(
        first,
        points=points,
        repros=list({repro.name: repro for result, _ in shards for repro in result.repros}.values()),
        notes=notes,
        stand_ins=list(dict.fromkeys(each for result, _ in shards for each in result.stand_ins)),
        counts=total([result.counts for result, _ in shards]),
        command=_without_shard(first.command),
        created=max(result.created for result, _ in shards),
    )
    info = replace(info, cells=cells, references=needed, shards=held if missing else [], merged=True)
    reviewed = [review(entry, info, points, ()) for entry in as_findings(tracked.values())]
    return conclude(whole, info, reviewed, info.history[:-1])


def total(counts: Sequence[Counts]) -> Counts:
    return Counts(**{name: sum(getattr(one, name) for one in counts) for name in Counts.__struct_fields__})


def _checked(results: Sequence[Result]) -> list[tuple[Result, MatrixInfo]]:
    shards = [(result, result.matrix) for result in results if result.matrix and result.matrix.shards]
    if not shards or len(shards) < len(results):
        raise InputError("Only the shards of a matrix can be merged.", "Make them with `matrix --shard I/N`.")
    shards.sort(key=lambda shard: shard[1].shards)
    first = shards[0][1]
    seen: set[int] = set()
    for _, info in shards:
        if (info.name, info.shard_count) != (first.name, first.shard_count):
            one, other = (f"{shard.name} in {shard.shard_count} shards" for shard in (first, info))
            raise InputError(f"These are shards of different runs: {one}, and {other}.")
        if twice := seen & set(info.shards):
            raise InputError(f"Shard {min(twice)}/{info.shard_count} is given twice.")
        seen |= set(info.shards)
        which = f"Shards {first.shards[0]} and {info.shards[0]}"
        if info.baseline != first.baseline:
            raise InputError(f"{which} were compared with different baselines.")
        if _layout(info) != _layout(first):
            hint = "A release or commit may have come out between their starts. Run them again with the same --as-of."
            raise InputError(f"{which} do not have the same combinations, on the same device.", hint)
    return shards


def _layout(info: MatrixInfo) -> list[object]:
    return [(info.grids[cell.grid].repro, info.grids[cell.grid].card, place(cell.picks)) for cell in info.cells]


def _without_shard(command: Sequence[str]) -> list[str]:
    previous = ["", *command]
    return [
        word
        for word, before in zip(command, previous, strict=False)
        if "--shard" not in (before, word.partition("=")[0])
    ]
