"""Leaks by the step, peaks between marks, layers and the split of a peak, from one pair of recordings."""

import pytest
from support.explain import MIB, new_experiment, trial_of

from bisect_vram.explain import record
from bisect_vram.investigate.recordings import explain_change
from bisect_vram.investigate.run_cause import explain_point
from bisect_vram.results.result import Change, Point

pytestmark = pytest.mark.slow

METRICS = ["allocated@step", "peak@step"]


def explain(experiment, trials, metric, package="fit", settings=None):
    before, after = (experiment.record(trial, settings or {"metrics": METRICS}).measurement.metrics for trial in trials)
    sides = {"before": "old", "after": "new", "before_bytes": before[metric], "after_bytes": after[metric]}
    change = Change(repro="script", package=package, metric=metric, direction="regression", **sides)
    return explain_change(experiment, change, *trials)


@pytest.fixture(scope="module")
def pair(torch_env):
    experiment = new_experiment()
    return experiment, [trial_of(experiment, "training.py", torch_env, version, METRICS) for version in ("old", "new")]


def test_a_leak_is_named_by_the_link_that_grows(pair):
    cause = explain(*pair, "per_step")
    (holder,) = cause.growing  # Neither the trainer, which also holds the model, nor the longer batches.
    assert (holder.name, holder.per_step) == ("Trainer.metrics['entropy']", 2 * MIB + 512)
    assert holder.chain[holder.telling].name == "Trainer.metrics['entropy'][*]"
    assert cause.summary.startswith("In new, memory grows by 2.0 MiB each step, held by `Trainer.metrics['entropy']`")
    assert "autograd graph" in cause.summary


def test_a_holder_is_only_what_differs(pair):
    cause = explain(*pair, "allocated@step")
    assert [(each.name, each.other_bytes // MIB) for each in cause.holders] == [
        ("Experts.weight", 0),
        ("Trainer.metrics['entropy']", 0),
    ]


def test_weights_belong_to_their_layer_and_not_to_its_loader(pair):
    cause = explain(*pair, "peak")
    site = cause.sites[0]
    assert (site.function, site.kind, site.after_bytes, site.stack[0].name) == (
        "Experts",
        "parameters",
        32 * MIB,
        "load",
    )
    assert "the layer `Experts`" in cause.summary and "(weights)" in cause.summary


def test_weights_that_only_changed_layers_are_not_the_cause(torch_env):
    experiment = new_experiment()
    trials = [trial_of(experiment, "stacking.py", torch_env, version, ["peak"]) for version in ("old", "new")]
    cause = explain(experiment, trials, "peak", settings={"metrics": ["peak"]})
    moved = [(site.function, (site.after_bytes - site.before_bytes) // MIB) for site in cause.sites]
    assert moved == [("gather", 8), ("Stacked", 28), ("Expert", -28)]
    assert "`gather`" in cause.summary


def test_the_peak_between_marks_is_explained_though_loading_is_higher(pair):
    cause = explain(*pair, "peak@step")
    assert (cause.sites[0].function, cause.sites[0].after_bytes) == ("widen", 128 * MIB)
    assert "grows by 2.0 MiB each step" in cause.summary


def measured(experiment, trial, **metrics):
    point = Point(repro="training", label="", status="ok", metrics=metrics)
    return explain_point(experiment, trial, point)


def test_a_healthy_run_has_its_peak_split(pair):
    experiment, trials = pair
    cause = measured(experiment, trials[0], peak=402 * MIB)
    assert cause.healthy and not cause.growing
    assert cause.split == {
        "weights": 2 * MIB,
        "gradients": 0,
        "optimizer state": 0,
        "activations": 0,
        "other": 400 * MIB,
    }


def test_measure_names_a_leak_beside_the_split(pair):
    experiment, trials = pair
    cause = measured(experiment, trials[1], per_step=2 * MIB)
    assert cause.summary.startswith("Memory grows by 2.0 MiB each step") and not cause.healthy
    assert cause.split["weights"] == 32 * MIB


def test_a_copied_module_has_weights_too(pair):
    experiment, trials = pair
    (recorded,) = record.read_all(experiment.record(trials[1], {"metrics": METRICS}).folder).values()
    groups = recorded.moments["peak@step"].groups
    assert [(each.kind, each.bytes) for each in groups if each.layer] == [("parameters", 32 * MIB)]


def test_a_change_in_torch_gives_the_operator_dtype_and_sizes(torch_env):
    experiment = new_experiment()
    trials = [trial_of(experiment, "attention.py", torch_env, version, ["peak"]) for version in ("old", "new")]
    cause = explain(experiment, trials, "peak", "torch", {"metrics": []})
    before, after = cause.sites[0].before_blocks[0], cause.sites[0].after_blocks[0]
    assert (before.tensors, after.tensors) == (["float16 [1, 4096, 4096]"], ["float32 [1, 4096, 4096]"])
    assert (after.function, after.size) == ("scaled_dot_product_attention", 64 * MIB)
    assert "bmm" in after.operators and "float32 [1, 4096, 4096]" in cause.summary
