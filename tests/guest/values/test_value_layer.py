import functools
from collections import Counter

import pytest
from support.devices import Recorded
from support.values import checks_in, driver, run_checks

import bisect_vram

pytestmark = pytest.mark.slow

SCRIPTS = {
    "value_checks.py": 1,
    "budget_checks.py": 1,
    "compile_checks.py": 1,
    "hollow_checks.py": 1,
    "rank_checks.py": 2,
}
outcomes = functools.cache(run_checks)


@pytest.mark.parametrize(("script", "check"), [(script, name) for script in SCRIPTS for name in checks_in(script)])
def test_inside_the_process(hf_env, script, check):
    failure = outcomes(hf_env, script, SCRIPTS[script])[check]
    assert failure is None, failure


def test_a_script_that_compiles_its_own_module_gets_one_graph_and_is_measured(torch_env, tmp_path):
    script = tmp_path / "compiled.py"
    script.write_text(
        "import torch\n"
        "class Net(torch.nn.Linear):\n"
        "    def forward(self, x):\n"
        "        return (x @ self.weight).sum()\n"
        "model = torch.compile(Net(8, 8).cuda(), backend='eager')\n"
        "model(torch.ones(8, device='cuda')).backward()\n"
        "print(torch._dynamo.utils.counters['stats']['unique_graphs'], 'graph')\n"
    )
    progress, options = Recorded(), bisect_vram.Options(device="virtual", explain=False, fresh=True)
    [point] = bisect_vram.measure(script, env=torch_env, options=options, progress=progress).points
    assert point.status == "ok" and "1 graph" in progress.printed, point.log_tail


def test_a_slice_of_the_operator_samples_matches_the_cpu_and_allocates_the_same(torch_env):
    settings = {"samples": 1, "count": 80}
    results = driver.sweep(torch_env, "operator_cases.py", settings)
    verdicts = {(name, key): x for name, result in results.items() for key, x in result["verdicts"].items()}
    assert {case: x for case, x in verdicts.items() if x not in ("true", "shape only", "made up")} == {}
    assert Counter(verdicts.values())["true"] > 0.9 * len(verdicts) > 150

    compared, different = driver.compare_allocations(torch_env, "operator_cases.py", settings, results)
    assert compared > 150 and different == {}


def test_small_architectures_match_the_cpu_and_allocate_the_same(hf_env):
    names = ["text/llama", "text/mixtral", "text/t5", "vision/vit", "audio/wav2vec2", "diffusion/AutoencoderKL"]
    settings = {"seed": 0, "counts": {name.partition("/")[0]: 99 for name in names}, "only": names}
    results = driver.sweep(hf_env, "architecture_cases.py", settings)
    assert {name: result.keys() for name, result in results.items()} == {x: {"allocations", "loss"} for x in names}
    assert results["text/llama"]["loss"] == results["text/mixtral"]["loss"] == "true"

    compared, different = driver.compare_allocations(hf_env, "architecture_cases.py", settings, results)
    assert compared >= 2 and different == {}
