import pytest
from support.explain import MIB, SCRIPTS, new_experiment, trial_of

from bisect_vram.explain import holders
from bisect_vram.investigate.run_cause import explain_point
from bisect_vram.results.result import Point

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def cause(torch_env):
    experiment = new_experiment()
    point = Point(repro="leaks", label="", status="ok", metrics={"residual": 340 * MIB, "uncollected": 50 * MIB})
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(holders, "_MOST_HOLDERS", 20)
        return explain_point(experiment, trial_of(experiment, "leaks.py", torch_env), point)


def holder(cause, mib):
    (found,) = [each for each in cause.holders if each.bytes // MIB == mib]
    return found


@pytest.mark.parametrize(
    ("mib", "name", "link"),
    [
        (40, "lru_cache on Model.loss", "Model.layers.*.weight"),
        (36, "keeper.REGISTRY", "keeper.REGISTRY['weights']"),
        (34, "Singleton._shared['batch']", "Singleton._shared['batch']"),
        (32, "Slotted.latest", "Slotted.payload"),
        (30, "keeper.HOOKED", "the closure of add_hook.<lambda>, variable captured"),
        (28, "keeper.LOCAL", "_local[*]['value']"),
        (26, "keeper.ERRORS", "scratch in the finished call of fail"),
        (24, "keeper.GENERATORS", "buffer in the suspended batches"),
        (22, "keeper.BY_OWNER", "WeakKeyDictionary.data[*]"),
        (16, "keeper.LOSSES", "Tensor.grad_fn (its autograd graph)"),
        (14, "finalize._registry", "_Info.args[*]"),
    ],
)
def test_names_the_root_and_the_way_from_it(cause, mib, name, link):
    found = holder(cause, mib)
    assert found.name == name
    assert link in [each.name for each in found.chain]
    assert not found.cycle and not found.outside_python


def test_links_point_at_the_lines_that_keep_the_reference(cause):
    lines = (SCRIPTS / "keeper.py").read_text().splitlines()
    firsts = [holder(cause, mib).chain[0] for mib in (34, 36, 50)]
    assert {link.file for link in firsts} == {"keeper.py"}
    assert [lines[link.line - 1].strip() for link in firsts] == [
        "self.batch = batch",
        "REGISTRY = {}",
        "self.hooks = []",
    ]


def test_a_weak_reference_is_no_holder(cause):
    assert holder(cause, 22).also == []


def test_says_when_the_holder_is_outside_python(cause):
    assert [each.bytes // MIB for each in cause.holders if each.outside_python] == [20, 18]
    assert holder(cause, 18).chain[-1].name == "memory, allocated in leak"


def test_a_cycle_is_named_and_its_remedy_was_run(cause):
    found = holder(cause, 50)
    assert found.cycle
    assert found.name == "the cycle Engine.hooks[*] → the closure of train.on_save, variable engine → Engine"
    (advice,) = cause.advice
    assert "gc.collect()" in advice.text and advice.saved_bytes == 50 * MIB


def test_every_byte_has_one_holder_and_the_largest_is_first(cause):
    sizes = [each.bytes for each in cause.holders]
    assert sizes == sorted(sizes, reverse=True)
    assert sum(sizes) // MIB == 390
