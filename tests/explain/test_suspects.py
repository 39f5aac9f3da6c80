"""The first suspect, where the cause lies far from the allocation. All the checks share four runs."""

import pytest
from support.explain import new_experiment, trial_of

from bisect_vram.investigate.recordings import explain_change
from bisect_vram.report.content import terminal
from bisect_vram.report.render.document import spans
from bisect_vram.results.result import Change

pytestmark = pytest.mark.slow

METRICS = sorted(f"peak@{mark}" for mark in ("chosen", "cast", "skipped", "direct", "stored", "freed", "switched"))


class Causes:
    def __init__(self, env):
        self.experiment = new_experiment()
        self.trials = [trial_of(self.experiment, "causes_afar.py", env, version, METRICS) for version in ("old", "new")]
        self.runs = []  # in all, after each of these
        for mark, trace in (("direct", True), ("freed", False), ("freed", True), ("cast", True)):
            self.at(mark, trace)
            self.runs.append(self.experiment.result("run").counts.recordings)

    def at(self, mark, trace=True):
        metric, record = f"peak@{mark}", self.experiment.record
        old, new = (record(each, {"metrics": METRICS}).measurement.metrics[metric] for each in self.trials)
        sides = {"before": "old", "after": "new", "before_bytes": old, "after_bytes": new}
        change = Change(repro="afar", package="afar", metric=metric, direction="fix", **sides)
        return explain_change(self.experiment, change, *self.trials, trace)


@pytest.fixture(scope="module")
def causes(torch_env):
    return Causes(torch_env)


def key_lines(hunk):
    return [hunk.lines[place][0] + hunk.lines[place][1:].strip() for place in hunk.key_lines]


@pytest.mark.parametrize(
    ("mark", "function", "line"),
    [
        ("chosen", "Attention.unload", "-self.reset()"),
        ("cast", "Table.__init__", "-self.precision = torch.float32"),
        ("skipped", "lookup", "+if known:"),
        ("stored", "Saver.forward", "-self.kept = (inputs, 1)"),
        ("freed", "Gradients.zero", "+drop = True"),
    ],
)
def test_a_cause_far_from_the_allocation_comes_first(causes, mark, function, line):
    first = causes.at(mark).hunks[0]
    assert first.function == function and line in key_lines(first)


def test_a_class_attribute_that_picks_the_function_comes_before_names_that_only_look_alike(causes):
    first, *others = causes.at("switched").hunks
    assert first.function == "Model" and "-has_narrow = False" in key_lines(first)
    assert not {"Model", "<module>"} & {hunk.function for hunk in others}


def test_annotations_are_no_suspects_and_the_terminal_shows_no_comment(causes):
    cause = causes.at("chosen")
    assert not any("scores" in line and "block" in line for hunk in cause.hunks for line in key_lines(hunk))
    shown = "\n".join(
        "".join(getattr(span, "text", span) for span in spans(line)) for line in terminal.cause_lines(cause, "")
    )
    assert "self.reset()" in shown and "#" not in shown and any("#" in line for line in cause.hunks[0].lines)


def test_only_doubt_is_paid_for_with_a_trace_and_only_once(causes):
    assert causes.at("direct").hunks[0].function == "scores"
    assert causes.runs == [2, 2, 4, 4]
