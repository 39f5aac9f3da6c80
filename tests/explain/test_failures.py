import pytest
from support.explain import MIB, new_experiment, trial_of

from bisect_vram.explain import record
from bisect_vram.investigate.recordings import explain_change
from bisect_vram.investigate.run_cause import explain_point
from bisect_vram.results.result import Change, Point
from bisect_vram.support.sizes import GIB

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def exhausted(torch_env):
    experiment = new_experiment(capacity=8 * GIB)
    trial = trial_of(experiment, "exhaust.py", torch_env)
    cause = explain_point(experiment, trial, Point(repro="exhaust", label="", status="oom"))
    return cause, experiment.record(trial, {"metrics": ["residual"]})


def test_out_of_memory_gives_the_request_the_totals_and_the_call_site(exhausted):
    cause, _ = exhausted
    oom = cause.oom
    assert (oom.requested, oom.allocated, oom.reserved) == (3 * GIB, 6 * GIB, 6 * GIB)
    assert 7 * GIB < oom.capacity <= 8 * GIB
    assert [(link.name, link.file, link.line) for link in oom.stack[:1]] == [("cache_outputs", "exhaust.py", 14)]
    assert (cause.holders[0].name, cause.holders[0].bytes) == ("outputs in cache_outputs", 6 * GIB)
    assert (cause.split["other"], cause.split["the failed request"]) == (6 * GIB, 3 * GIB)


def test_an_error_that_a_worker_caught_has_a_cause(torch_env):
    experiment = new_experiment(capacity=8 * GIB)
    cause = explain_point(
        experiment, trial_of(experiment, "worker.py", torch_env), Point(repro="w", label="", status="oom")
    )
    assert (cause.oom.requested, cause.oom.stack[0].name) == (3 * GIB, "fill")
    assert (cause.holders[0].name, cause.holders[0].bytes) == ("kept in fill", 6 * GIB)


def test_a_terminated_worker_has_a_cause(torch_env):
    experiment = new_experiment()
    cause = explain_point(
        experiment, trial_of(experiment, "worker.py", torch_env), Point(repro="w", label="", status="ok")
    )
    assert (cause.sites[0].function, cause.sites[0].after_bytes) == ("fill", 9 * GIB)


def test_a_peak_is_kept_though_the_history_has_moved_on(exhausted):
    (recorded,) = record.read_all(exhausted[1].folder).values()
    (group,) = recorded.moments["peak"].groups
    assert (group.bytes, recorded.stack(group.stack)[0][2]) == (7 * GIB, "spike")


@pytest.mark.parametrize(
    ("source", "reason"),
    [("raise KeyError('gone')", "did not finish: KeyError: 'gone'"), ("print('no device')", "left no trace")],
)
def test_a_failed_recording_says_so_and_keeps_the_tested_pin(torch_env, tmp_path, source, reason):
    (tmp_path / "script.py").write_text(source)
    experiment = new_experiment()
    trial = trial_of(experiment, tmp_path / "script.py", torch_env, "old")
    change = Change(
        repro="script",
        package="fit",
        metric="peak",
        direction="regression",
        before="1.0",
        after="2.0",
        before_bytes=MIB,
        after_bytes=9 * MIB,
    )
    cause = explain_change(experiment, change, trial, trial)
    assert not cause.found and reason in cause.summary
    assert [(each.text, each.saved_bytes) for each in cause.advice] == [("Pin `fit==1.0`.", 8 * MIB)]
