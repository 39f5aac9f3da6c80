"""What a reader sees first: leaks by the step, marks, the culprit's chart, and no routine notes."""

import re

import pytest
from msgspec.structs import replace
from support.report import DEVICE, LEAK, change, history, point, run, sha

from bisect_vram import cli, report
from bisect_vram.commands.made_up_values import made_up_warning
from bisect_vram.investigate.confirm import Runs
from bisect_vram.report.content import charts, pages, terminal
from bisect_vram.report.content.verdict import sentence
from bisect_vram.report.content.view import ResultView
from bisect_vram.report.render.document import Paragraph, Table, spans
from bisect_vram.results.cause import Cause
from bisect_vram.results.result import Commit, Note, Result
from bisect_vram.results.work import Survived, Work
from bisect_vram.search import step_between
from bisect_vram.support.sizes import GIB, MIB


def leaking(label, rate):
    metrics = {"peak": 8 * GIB + 10 * rate, "reserved": 8 * GIB, "per_step": rate}
    return point(label, metrics=metrics, work=Work(steps=10))


def measured(one):
    return Result(kind="measure", device=DEVICE, points=[one])


def test_growth_by_the_step_is_told_only_of_the_steps_that_ran():
    points, leak = [leaking("1.0", 0), leaking("1.1", 32 * MIB)], change("1.0", "1.1", 0, 32 * MIB, metric="per_step")
    seen = "(in a run of 10 steps)"
    assert f"grows by 32.0 MiB with each step {seen}" in sentence(measured(points[1]))
    assert sentence(run(points, [leak])).endswith(f"added with each step on lib 1.1 but not on 1.0 {seen}.")
    both = sentence(run(points, [change("1.0", "1.1", 8 * GIB, 9 * GIB, metric="peak"), leak]))
    assert both.endswith(f"on lib 1.1 than on 1.0; on 1.1, memory grows by 32.0 MiB with each step {seen}.")


def test_a_headline_counts_the_request_that_failed():
    assert "needing at least 24.00 GiB" in sentence(measured(point("x", status="oom", needed=24 * GIB)))


def test_a_headline_says_that_a_thread_failed():
    work = Work(errors=[Survived(within="thread", error="TypeError: no")])
    assert sentence(measured(point("x", work=work))).endswith("though a thread of it failed (TypeError: no).")


def test_the_split_of_the_peak_is_on_the_first_screen():
    result = measured(point("x"))
    result.cause = Cause(summary="Held.", split={"weights": GIB, "gradients": 0, "activations": MIB})
    opening = [block for block in pages.page(result).blocks if isinstance(block, Paragraph)]
    for shown in (opening, terminal.summary(result, 100)):
        assert "weights 1.00 GiB and activations 1.0 MiB" in str(shown)


def test_the_terminal_leads_with_the_answer_and_the_page_folds_the_other_figures(tmp_path, capsys):
    minor = {"uncollected": 0, "residual": 0, "peak@step": GIB, "cached@step": 7 * MIB}
    report.write(measured(point("x", metrics={"peak": GIB, "reserved": GIB, "per_step": MIB} | minor)), tmp_path)
    assert cli.main(["report", str(tmp_path)]) == 0
    printed = capsys.readouterr().out
    assert printed.strip().startswith("On a virtual a100, train peaks at 1.00 GiB")
    assert re.findall(r"(?m)^([a-z_@]+)  +\d", printed) == ["peak", "reserved", "per_step"]
    shown, _, folded = (tmp_path / "report.md").read_text().partition("<summary>Every metric, to the byte")
    assert "7,340,032" in folded and "7.0 MiB" not in shown


def test_the_tiles_leave_out_a_version_that_did_less_work():
    result = run([point("1"), replace(point("2", peak=GIB), status="failed")], outcome="no-answer")
    assert "peak on 1" in str(pages.page(result).blocks[0]) and made_up_warning(result) is None


def test_a_peak_at_a_mark():
    moved = change("1", "2", GIB, 3 * GIB, metric="peak@trained")
    assert "the peak before the moment “trained” is 2.00 GiB higher" in sentence(run([], [moved]))


def test_several_commits_make_one_short_sentence():
    told = sentence(history())
    assert (
        f"commit {sha(12)[:10]} fixes it; 3 more changes were found, the last a regression at {sha(301)[:10]}" in told
    )
    assert sha(251)[:10] not in told and len(told) < 260
    assert told.endswith("354 of 393 commits were not looked at.")


def test_the_first_chart_shows_the_culprit():
    commits, culprit = [sha(number) for number in range(3)], Commit(hash=sha(2))
    points = [point("1.0"), point("1.1", LEAK), point(commits[1], commit=Commit(hash=sha(1)))]
    points.append(point(commits[2], LEAK, commit=culprit))
    changes = [change("1.0", "1.1", 0, LEAK, commit=culprit)]
    changes.append(change(*commits[1:], 0, LEAK, commit=culprit, within=("1.0", "1.1")))
    result = run(points, changes, candidates=["1.0", "1.1"])
    result.scans.append(replace(result.scans[0], candidates=commits, within=("1.0", "1.1")))
    assert sha(2)[:10] in charts.overview(ResultView(result))[0].plot.labels


def test_the_terminal_shows_marks_and_leaves_routine_notes_to_the_report():
    routine, odd = Note("seeded", "Every generator was seeded."), Note("mended", "numpy was added.")
    result = run([point("1", notes=[routine]), point("2", notes=[routine, odd])])
    *_, marks, paragraphs = terminal.summary(result, 100)
    assert [spans(cell)[0].text for cell in marks.rows[0][:3]] == ["loaded", "5.00 GiB", "5.00 GiB"]
    assert "2: numpy was added." in str(paragraphs) and routine.message not in str(paragraphs)
    assert routine.message in str(pages.page(result))


def made_up(*places, effect="reached control flow"):
    return [Note("made-up-value", f"{place}: a made-up value {effect}") for place in places]


@pytest.mark.parametrize(
    ("before", "after", "words"),
    [
        ([], made_up("lib/masks.py:9"), "and they steered the run at lib/masks.py:9"),
        (made_up("train.py:3"), made_up("train.py:3"), "Check this on a real GPU"),
        (*[made_up("lib/moe.py:3", effect="set the shape of a tensor")] * 2, "Check this on a real GPU"),
    ],
)
def test_one_line_says_whether_made_up_values_bear_on_the_verdict(before, after, words):
    result = run([point("1", notes=before), point("2", LEAK, notes=after)], [change("1", "2", 0, LEAK)])
    result.notes.append(made_up_warning(result))
    assert words in str(next(block for block in pages.page(result).blocks if isinstance(block, Paragraph)))
    assert words in str(terminal.summary(result, 100)[0])
    assert made_up_warning(replace(result, device=replace(DEVICE, kind="physical"))) is None


@pytest.mark.parametrize("notes", [[], made_up("lib/masks.py:3")])
def test_nothing_says_that_made_up_values_do_not_matter(notes):
    assert (
        made_up_warning(run([point("1", notes=notes), point("2", LEAK, notes=notes)], [change("1", "2", 0, LEAK)]))
        is None
    )


@pytest.mark.parametrize(
    ("peaks", "shown"),
    [([5, 4], "4.00 GiB"), ([4, 5, 6], "5.00 GiB"), ([None, 4, 5], "4.00 GiB"), ([-6, -5], "≥ 5.00 GiB")],
)
def test_a_side_whose_repeats_differ_has_one_figure_everywhere(peaks, shown):
    def one(peak):  # None and negative sizes run out of memory.
        fits = peak and peak > 0
        return point("2", peak=peak * GIB) if fits else point("2", peak=GIB, status="oom", needed=-(peak or -9) * GIB)

    sides = [Runs(None, [point("1", peak=GIB)] * 2), Runs(None, [one(peak) for peak in peaks])]
    moved = step_between(sides[0].reading, sides[1].reading, "peak", "regression").change("train", "lib", ["1", "2"])
    result = run([side.point for side in sides], [moved])
    tiles, chart = pages.page(result).blocks[:2]
    table = next(part for part in terminal.summary(result, 100) if isinstance(part, Table))
    assert tiles.tiles[2].value == shown
    assert chart.plot.values[1].bytes == moved.after_bytes
    assert table.rows[1][table.columns.index("peak")].text == f"▲ {shown}"
