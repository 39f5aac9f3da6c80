"""What the charts show, before they are drawn."""

from support.report import LEAK, change, history, point, run, sha

from bisect_vram.report.content import charts
from bisect_vram.report.content.view import ResultView
from bisect_vram.results.result import Mark, Scan
from bisect_vram.support.sizes import GIB


def test_a_long_scan_keeps_each_commit_in_its_place():
    plot = charts.overview(ResultView(history()))[0].plot
    assert len(plot.labels) == 393
    assert [(step.before, step.after, step.worse) for step in plot.steps[:2]] == [(11, 12, False), (59, 95, True)]
    assert [value.position for value in plot.values if value.bytes is None] == [60, 70, 84, 94]


def test_a_change_inside_a_merge_is_drawn_at_the_merge():
    main, side = [sha(n) for n in range(3)], [sha(n) for n in (10, 11)]
    result = run([point(label) for label in main + side], [change(*side, 0, LEAK)], candidates=main)
    within = main[1], main[2]
    result.scans.append(
        Scan(repro="train", package="lib", metrics=["residual"], candidates=side, outcome="changed", within=within)
    )
    outer, inner = (chart.plot for chart in charts.overview(ResultView(result)))
    assert [(step.before, step.after) for step in outer.steps + inner.steps] == [(1, 2), (0, 1)]


def test_runs_that_gave_no_true_figure_are_not_drawn_as_one():
    idle = point("2", used_device=False, metrics={"peak": 0, "residual": 0})
    plot = charts.overview(ResultView(run([point("1"), idle, point("3", status="oom")])))[0].plot
    assert [(each.bytes, each.bound) for each in plot.values] == [(8 * GIB, False), (None, False), (8 * GIB, True)]


def test_a_slow_run_is_laid_over_a_quick_one():
    def timed(label, pace):
        times = [10 * pace, 11 * pace, 12 * pace, 13 * pace + pace**2]
        timeline = [(0.0, 0, 0), *((seconds, GIB * number, 4 * GIB) for number, seconds in enumerate(times, 1))]
        return point(label, timeline=timeline, marks=[Mark("loaded", times[2], 3 * GIB, 4 * GIB)])

    result = run([timed("1", 9), timed("2", 1)], [change("1", "2", 0, LEAK)])
    worse, better = charts.timelines(ResultView(result))[0].plot.traces
    assert worse.marks == better.marks == [("loaded", 2, 3 * GIB)]
    assert worse.samples == better.samples and worse.samples[-1][0] == 4
