import pickle

import pytest
from msgspec.structs import replace
from support.explain import MIB, SCRIPTS, new_experiment, trial_of

from bisect_vram.explain import causes
from bisect_vram.investigate.recordings import explain_change
from bisect_vram.results.result import Change

pytestmark = pytest.mark.slow

METRICS = ["allocated@evaluating", "allocated@passing", "cached@evaluating", "cached@prepared", "residual"]


class Boundary:
    def __init__(self, env, out):
        self.experiment, self.out = new_experiment(out=out), out
        self.trials = [trial_of(self.experiment, "job.py", env, version, METRICS) for version in ("old", "new")]

    def figures(self, side):
        return self.experiment.record(self.trials[side], {"metrics": METRICS}).measurement.metrics

    def explain(self, metric, reverse=False, **fields):
        order = (1, 0) if reverse else (0, 1)
        before, after = (self.trials[side] for side in order)
        change = Change(
            repro="job",
            package="fit",
            metric=metric,
            direction="fix" if reverse else "regression",
            before=before.label,
            after=after.label,
            before_bytes=self.figures(order[0])[metric],
            after_bytes=self.figures(order[1])[metric],
        )
        return explain_change(self.experiment, replace(change, **fields), before, after, trace=True)


@pytest.fixture(scope="module")
def boundary(torch_env, tmp_path_factory):
    return Boundary(torch_env, tmp_path_factory.mktemp("out"))


def changed(hunk):
    return [line[0] + line[1:].strip() for line in hunk.lines if line[0] != " "]


def test_recording_does_not_move_the_figures(boundary):
    (point,) = boundary.experiment.measure(boundary.trials[1:])
    assert {metric: boundary.figures(1)[metric] for metric in point.metrics} == point.metrics


def test_peak_names_the_function_that_grew_and_not_those_that_moved(boundary):
    cause = boundary.explain("peak")
    assert [(site.function, site.before_bytes // MIB, site.after_bytes // MIB) for site in cause.sites[:3]] == [
        ("the backward pass near score", 0, 256),
        ("score", 0, 128),
        ("the backward pass near Net.widen", 64, 0),
    ]
    # ``Net.widen`` is now ``Net.expand``, in another file.
    assert not any("Net.expand" in site.function and not site.before_bytes for site in cause.sites)
    assert cause.hunks[0].function == "score"
    assert "+precise = output.double()" in changed(cause.hunks[0])
    assert not {"describe", "train", "prepare"} & {hunk.function for hunk in cause.hunks}


def test_peak_is_split_by_kind(boundary):
    kinds = boundary.explain("peak").kinds
    assert kinds["parameters"] == (4 * MIB, 4 * MIB)
    assert kinds["optimizer state"] == (8 * MIB, 8 * MIB)
    assert kinds["buffers"] == (MIB, MIB)
    assert kinds["workspace"] == (2 * 8_519_680, 2 * 8_519_680)
    assert kinds["activations"][1] > kinds["activations"][0]
    assert sum(after for _, after in kinds.values()) == pytest.approx(boundary.figures(1)["peak"], rel=0.01)


def test_residual_names_the_holder_and_the_line_that_fills_it(boundary):
    cause = boundary.explain("residual")
    assert [(each.name, each.bytes, each.other_bytes) for each in cause.holders] == [("fit.steps.HISTORY", 8 * MIB, 0)]
    assert "+self.batches.append(batch)" in [line for hunk in cause.hunks[:3] for line in changed(hunk)]
    assert "+HISTORY.add(batch)" in [line for hunk in cause.hunks[:3] for line in changed(hunk)]
    assert [(each.text, each.saved_bytes) for each in cause.advice] == [("Pin `fit==old`.", 8 * MIB)]


def test_a_fix_is_the_same_story_backwards(boundary):
    cause = boundary.explain("allocated@evaluating", reverse=True)
    assert cause.summary == "In new, `encoder in evaluate` (fit/steps.py:40) holds 48.0 MiB at the moment “evaluating”."
    assert changed(cause.hunks[0]) == ["+del encoder"]
    assert cause.advice[0].text == "Upgrade to `fit==old`."


def test_cached_memory_names_the_segment_and_what_pins_it(boundary):
    cause = boundary.explain("cached@prepared")
    segment = cause.segments[0]
    assert (segment.size, segment.cached, segment.created_by.name) == (64 * MIB, 62 * MIB, "prepare")
    assert [(pin.function, pin.after_bytes) for pin in segment.pinned_by] == [("prepare", 2 * MIB)]
    assert changed(cause.hunks[0]) == ["-torch.cuda.empty_cache()"]
    assert len(cause.advice) == 1  # The pin. Emptying the cache at the mark would return nothing.


def test_emptying_the_cache_at_a_mark_is_tried_before_it_is_advised(boundary):
    cause = boundary.explain("cached@evaluating", reverse=True, direction="regression")
    assert not cause.segments[0].pinned_by
    assert cause.advice[1].text == "Call `torch.cuda.empty_cache()` at the moment “evaluating”."
    assert cause.advice[1].saved_bytes == boundary.figures(0)["cached@evaluating"]


def test_reserved_memory_is_traced_to_the_function_that_grew(boundary):
    cause = boundary.explain("reserved")
    assert cause.moment == "in the backward pass"
    assert "score" in cause.sites[0].function and cause.hunks[0].function == "score"


def test_metrics_share_their_recordings_and_a_cause_is_computed_once(boundary, monkeypatch):
    first = boundary.explain("residual")
    recordings = boundary.experiment.result("run").counts.recordings
    boundary.explain("peak")
    monkeypatch.setattr(causes, "of_change", None)
    assert boundary.explain("residual") == first
    assert boundary.experiment.result("run").counts.recordings == recordings


def test_a_difference_that_the_recordings_lack_gets_no_cause(boundary):
    cause = boundary.explain("residual", after_bytes=900 * MIB)
    assert not cause.found and not cause.holders and not cause.hunks
    assert "differ by 8.0 MiB, and not by the 900.0 MiB" in cause.summary


def test_snapshots_have_the_viewers_shape_and_no_local_path(boundary):
    names = boundary.explain("peak").snapshots
    assert len(set(names)) == 2
    data = boundary.experiment.logs[names[1]].read_bytes()
    snapshot = pickle.loads(data)
    allocations = [event for event in snapshot["device_traces"][0] if event["action"] == "alloc"]
    assert allocations[0]["size"] == 64 * MIB
    assert allocations[0]["frames"][0] == {"filename": "fit/steps.py", "line": 33, "name": "prepare"}
    assert all(sum(block["size"] for block in each["blocks"]) == each["total_size"] for each in snapshot["segments"])
    assert str(SCRIPTS).encode() not in data and b"bisect_vram" not in data and b"site-packages" not in data


def test_redaction_leaves_out_snapshots_and_keeps_the_suspects(boundary, tmp_path, monkeypatch):
    monkeypatch.setattr(
        boundary.experiment, "options", replace(boundary.experiment.options, out=tmp_path, redact_source=True)
    )
    cause = boundary.explain("peak")
    assert cause.sites and cause.hunks and not cause.snapshots
    assert list(tmp_path.iterdir()) == []
