import functools
from collections import Counter

import pytest
from support.values import checks_in, driver, run_checks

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
