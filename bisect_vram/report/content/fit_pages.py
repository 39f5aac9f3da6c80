"""What goes on the pages of ``fit``, and in what order."""

from __future__ import annotations

from ...results.fit import Fitting, Vary
from ...results.result import Point
from ..render.document import (
    Block,
    Chart,
    Page,
    Paragraph,
    Section,
    Span,
    Tiles,
)
from ..render.words import count
from . import charts, fit, frame, notes, verdict, whole_run, why
from .view import ResultView


def of_whole_run(view: ResultView, fitting: Fitting) -> Page:
    result, cause = view.result, view.result.cause

    def chart(point: Point, title: str) -> list[Block]:
        plot = charts.by_step(view, point, title) or charts.over_time(view, point)
        return [Chart(plot)] if plot else []

    sections = [
        whole_run.remedy_section(
            result,
            number,
            remedy,
            [] if number else chart(whole_run.point_of(result, remedy), "Peak memory by step, with it"),
        )
        for number, remedy in enumerate(fitting.remedies)
    ]
    sections += [
        Section(
            "What holds the memory",
            [Paragraph(why.summary(cause)), *why.blocks(cause, view.device, None)] if cause else [],
        ),
        Section(count(len(result.points), "run"), [whole_run.runs_table(result)]),
        *frame.closing(view, [point for point in result.points if not point.ran]),
    ]
    blocks: list[Block] = [Tiles([*whole_run.tiles(result, fitting), frame.device_tile(result)])]
    blocks += chart(result.points[0], "Peak memory by step")
    blocks += [Paragraph(line) for line in (*fit.on_room(result), *whole_run.left_out(result, fitting))]
    blocks += [Paragraph(Span(line, "quiet")) for line in notes.on_made_up_values(result)]
    blocks += [section for section in sections if section.blocks]
    return Page(f"{frame.title(view)} · does it fit?", verdict.sentence(result), blocks, frame.footer(result))


def of_search(view: ResultView, vary: Vary) -> Page:
    result = view.result
    runs = Section(
        count(len(result.points), "run"), [fit.runs_table(result)], folded=len(result.points) > frame.OPEN_ROWS
    )
    sections = [
        Section("By version", [fit.answers_table(result, vary)] if vary.package else []),
        runs,
        *frame.closing(view, [point for point in result.points if not point.ran]),
    ]
    blocks: list[Block] = [Tiles([*fit.tiles(result, vary), frame.device_tile(result)]), *fit.chart(result, vary)]
    blocks += [Paragraph(line) for line in fit.on_room(result)]
    blocks += [Paragraph(Span(line, "quiet")) for line in notes.on_made_up_values(result)]
    blocks += [section for section in sections if section.blocks]
    return Page(
        f"{frame.title(view)} · {vary.name} {vary.low}..{vary.high}",
        verdict.sentence(result),
        blocks,
        frame.footer(result),
    )
