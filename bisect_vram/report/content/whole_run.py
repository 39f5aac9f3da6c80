"""What is said of a whole run: whether it fits, what was left out, and its remedies."""

from __future__ import annotations

from ...results.fit import Fitting, Remedy, in_words
from ...results.result import Point, Result
from ...support.sizes import MIB, format_size
from ..render.document import Block, Bullets, CodeBlock, Paragraph, Section, Span, Table, Text, Tile, code, spans
from ..render.words import count, figure, one_line, series, shell, short
from . import room, tables

_EFFECTS = {
    "none": "The result stays the same",
    "time": "The result stays the same, up to rounding, and may take longer",
    "numbers": "It changes the numbers",
}


def clauses(result: Result, fitting: Fitting) -> list[str]:
    point, device = result.points[0], result.device
    name, size = short(point.repro), f"the card's {format_size(device.capacity)}"
    if fitting.fits is None:
        return [f"there is no answer for {name} ({one_line(fitting.reason or '', 240).rstrip('.')})"]
    if fitting.fits:
        return [f"{name} fits {size} with {_room(result, point, fitting.spare or 0)}{_peak(point)}", *_cut_short(point)]
    told = [f"{name} {room.runs_out(point.out_of_memory, device) if point.out_of_memory else f'runs out of {size}'}"]
    told += ["the script caught the error and went on"] * (point.status == "ok")
    if fitting.remedies:
        best = fitting.remedies[0]
        return [
            *told,
            f"with {_settings(best)} it fits, with {_room(result, point_of(result, best), best.spare)}",
            *_cut_short(point_of(result, best)),
        ]
    told.append("no setting was found that makes it fit" + f" and keeps {series(fitting.kept)}" * bool(fitting.kept))
    if card := fitting.smallest_card:
        spare = f"{format_size(card.spare)} to spare"
        told.append(
            f"the smallest of our cards that it fits is the {card.name} ({format_size(card.capacity)}), with {spare}"
        )
    return told + ["it fits none of our larger cards"] * fitting.no_card_fits


def point_of(result: Result, remedy: Remedy) -> Point:
    return next((point for point in result.points if point.label == remedy.label), result.points[0])


def _room(result: Result, point: Point, spare: int) -> str:
    """PyTorch keeps what it has freed, so a run can fill the card and still be far from its limit."""
    context = result.device.context or point.metrics.get("process", 0) - point.metrics.get("reserved", 0)
    cached = result.device.capacity - max(context, 0) - spare - point.metrics.get("peak", 0)
    more = f" and {format_size(cached)} more in PyTorch's cache" if cached > max(spare, 256 * MIB) else ""
    return f"{format_size(spare)} to spare{more}"


def _peak(point: Point) -> str:
    highest = (row for row in point.by_step if row[2] >= 0.999 * point.metrics.get("peak", 0))
    step, phase, *_ = next(highest, (0, None))
    return f", and peaks at {format_size(point.metrics.get('peak', 0))}{room.where(phase, step)}"


def _cut_short(point: Point) -> list[str]:
    """Early stopping, for one, goes by a loss that the virtual GPU makes up."""
    work = point.work
    if not work or work.stopped or work.steps >= work.planned:
        return []
    return [
        f"the script itself stopped after step {work.steps:,} of {work.planned:,}, so later steps were not measured"
    ]


def _settings(remedy: Remedy) -> str:
    return series([one_line(in_words(*each), 100) for each in remedy.settings.items()], 8)


def left_out(result: Result, fitting: Fitting) -> list[Text]:
    """Of the run that is said to fit, or else of the run as it was given."""
    work = (point_of(result, fitting.remedies[0]) if fitting.remedies else result.points[0]).work
    if not work or not work.steps_left_out:
        why = work and work.every_step_because
        return [Span(f"Every step was run, since {one_line(why, 200)}.", "quiet")] if why else []
    others = [(work.evaluations_left_out, "evaluation"), (work.saves_left_out, "save")]
    parts = [f"{work.steps_left_out:,} of {count(work.steps, 'step')}", *(count(*each) for each in others if each[0])]
    said = f"{series(parts)} repeated what had been seen, and were replayed on the allocator in place of being run."
    return [Span(f"{said} --every-step runs them all.", "quiet")]


def _facts(result: Result, remedy: Remedy) -> list[Text]:
    sizes = f"Peak {format_size(remedy.peak)}, with {_room(result, point_of(result, remedy), remedy.spare)}."
    costs = f" Costs: {'; '.join(remedy.costs)}." if remedy.costs else ""
    return [
        f"{sizes} It needs at least {format_size(remedy.host_ram)} of host RAM.",
        f"{_EFFECTS[remedy.effect]}.{costs}",
    ]


def _steps(remedy: Remedy) -> list[Text]:
    """What the user is to do."""
    steps: list[Text] = [["Install ", code(shell(remedy.packages))]] if remedy.packages else []
    steps += [["Set ", code(shell([f"{name}={value}"]))] for name, value in remedy.variables.items()]
    steps += [["Run it with ", code(shell(remedy.flags))]] if remedy.flags else []
    return steps + ([["Apply ", code(remedy.patch), " with git apply or patch -p1"]] if remedy.patch else [])


def _title(number: int, remedy: Remedy) -> str:
    return f"{'Best remedy' if number == 0 else 'Or'}: {_settings(remedy)}"


def terminal_lines(result: Result, fitting: Fitting) -> list[list[Text]]:
    parts: list[list[Text]] = []
    for number, remedy in enumerate(fitting.remedies):
        diff = [
            Span(
                f"  {one_line(line[:1], 1)}{line[1:160]}",
                "good" if line[0] == "+" else "bad" if line[0] == "-" else "quiet",
            )
            for line in remedy.diff.splitlines()
        ]
        lines = [*_facts(result, remedy), *_steps(remedy), *diff]
        indented: list[Text] = [["  ", *spans(line)] for line in lines]
        parts.append([Span(_title(number, remedy), "strong"), *indented])
    return parts


def remedy_section(result: Result, number: int, remedy: Remedy, charts: list[Block]) -> Section:
    blocks: list[Block] = [*map(Paragraph, _facts(result, remedy)), Bullets(_steps(remedy))]
    blocks += [CodeBlock(remedy.diff, "diff")] if remedy.diff else []
    return Section(_title(number, remedy), [*blocks, *charts])


def tiles(result: Result, fitting: Fitting) -> list[Tile]:
    point = result.points[0]
    if fitting.fits is None:
        return []
    if fitting.fits:
        return [
            Tile("To spare", format_size(fitting.spare or 0), "over the whole run", "good"),
            Tile("Peak", figure(point, "peak"), ""),
        ]
    where = room.where(fitting.fails_at.phase, fitting.fails_at.step).strip() if fitting.fails_at else ""
    shown = [Tile("As it is", "out of memory", where, "bad")]
    if fitting.remedies:
        best = fitting.remedies[0]
        shown.append(
            Tile(
                "With the best remedy", f"{format_size(best.spare)} to spare", f"peak {format_size(best.peak)}", "good"
            )
        )
    elif card := fitting.smallest_card:
        shown.append(Tile("Smallest card that fits", card.name, format_size(card.capacity)))
    return shown


def runs_table(result: Result) -> Table:
    def outcome(point: Point) -> Text:
        failure = point.out_of_memory
        return [
            tables.status(point),
            room.where(failure.phase, failure.step) if failure and point.status == "oom" else "",
        ]

    rows: list[list[Text]] = [
        [
            one_line(point.label, 200) if number else "as it is",
            outcome(point),
            figure(point, "peak"),
            figure(point, "reserved"),
        ]
        for number, point in enumerate(result.points)
    ]
    return Table(
        f"{short(result.points[0].repro)}, on {result.device}", ["Run", "Outcome", "peak", "reserved"], rows, (2, 3)
    )
