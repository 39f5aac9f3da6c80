"""The survey's tables, the scripts that they make, and what a scenario's failure means."""

import ast
import re
import sys
from collections import Counter
from pathlib import Path

import pytest

from bisect_vram import workloads
from bisect_vram.cli import main
from bisect_vram.results.result import Measurement
from bisect_vram.support.errors import InputError
from bisect_vram.workloads import scenarios
from bisect_vram.workloads.scenarios import outcomes, tables


def test_every_script_imports_only_what_its_project_installs():
    for scenario in (each for each in tables.scenarios().values() if not each.repro):
        nodes = list(ast.walk(ast.parse(scenario.script, scenario.name)))
        modules = {node.module for node in nodes if isinstance(node, ast.ImportFrom)}
        modules |= {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}
        assert modules - sys.stdlib_module_names <= {*scenario.requirements, "tokenizers"}, scenario.name
        assert ("per_step" in scenario.metrics) == bool(re.search(r"optimizer\.step|trainer\.train", scenario.script))


def test_the_docs_count_the_scenarios():
    text = (Path(__file__).parents[2] / "docs/internals/survey.md").read_text()
    stated = {project: int(number) for project, number in re.findall(r"^\| ([\w-]+) \| (\d+) \|", text, re.MULTILINE)}
    assert stated == Counter(scenario.project for scenario in tables.scenarios().values())


def test_a_row_fills_each_template(tmp_path):
    (tmp_path / "loop.py.in").write_text('"""Of $row."""\nif True:\n    $body\n    $extra\n')
    (tmp_path / "table.toml").write_text(
        'requirements = []\nshared_imports = ""\nmetrics = { loop = ["per_step"] }\n'
        'values = { body = "a = $size\\nb = 2", extra = "" }\n'
        '[[groups]]\ntemplates = ["loop"]\ncolumns = ["size", "extra"]\nrows = { one = [1], two = [5, "c = 3"] }\n'
    )
    one, two = tables.read(tmp_path)
    assert (one.name, one.description, one.metrics) == ("loop-one", "Of one", ["peak", "residual", "per_step"])
    assert one.script == '"""Of one."""\nif True:\n    a = 1\n    b = 2\n'
    assert two.script.endswith("    a = 5\n    b = 2\n    c = 3\n")


def test_names_and_patterns_select_scenarios():
    assert scenarios.expand(["a.py", "survey:generate-qwen3_m*", "survey:generate-qwen3_moe"], ["transformers"]) == [
        "a.py",
        "survey:generate-qwen3_moe",
    ]
    assert scenarios.expand(["survey"], ["accelerate"]) == scenarios.expand(["survey"], ["transformers", "torch"])
    assert scenarios.expand(["survey:train-llama"], ["numpy"]) == ["survey:train-llama"]


def test_the_scenarios_of_sd_scripts_run_its_programs_in_one_process_and_in_two():
    loaded = [workloads.load(name) for name in scenarios.expand(["survey"], ["sd-scripts"])]
    assert {(each.script, each.processes) for each in loaded} == {
        (script, processes) for script in ("sdxl_train.py", "sdxl_train_network.py") for processes in (1, 2)
    }
    assert all(each.script in each.paths_in("sd-scripts") and each.name.startswith("survey:") for each in loaded)


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: scenarios.expand(["survey"], ["numpy"]), "no scenario for numpy"),
        (lambda: workloads.load("survey:generate-lama"), "no scenario 'generate-lama'"),
        (lambda: workloads.load("survey"), "many repros"),
        (lambda: scenarios.write([workloads.load("survey:finetune-sdxl")], Path("none")), "runs sd-scripts' own"),
        (lambda: workloads.load("survey:train-llama", ["--fast"]), "takes no arguments"),
    ],
)
def test_mistakes_are_named(attempt, message):
    with pytest.raises(InputError, match=message):
        attempt()


def test_the_script_written_out_is_the_one_that_runs_and_replaces_nothing(tmp_path, capsys):
    words, copy = ["repros", "survey:generate-mixtral", "--write", str(tmp_path)], tmp_path / "generate-mixtral.py"
    assert main(words) == main(words) == 0
    assert copy.read_text() == Path(workloads.load("survey:generate-mixtral").script).read_text()
    copy.write_text("mine")
    assert main(words) == 2 and copy.read_text() == "mine"
    assert "would be replaced" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("reason", "status", "start"),
    [
        ("ImportError: cannot import name 'XConfig' from 'peft' (/v/peft/__init__.py) (at a.py:4)", "absent", "this"),
        ("TypeError: LoraConfig.__init__() got an unexpected keyword argument 'x' (at a.py:9)", "absent", "this"),
        ("ImportError: cannot import name 'Cache' from 'transformers' (/v/t.py) (at peft/model.py:4)", "failed", "Imp"),
        ("ModuleNotFoundError: No module named 'datasets' (at a.py:4)", "failed", "Module"),
        (
            "AttributeError: module 'torch' has no attribute 'accelerator' (at peft/a.py:1)",
            "failed",
            "It needs another version of torch",
        ),
        ("ValueError: Using `or_mask_function` requires torch>=2.6 (at transformers/m.py:1)", "failed", "It needs"),
        ("RuntimeError: expected torch.float32 of size 2.5 (at transformers/m.py:1)", "failed", "Runtime"),
    ],
)
def test_a_failure_is_told_from_an_absence(reason, status, start):
    failure = Measurement(status="failed", reason=reason, raised_at=reason.rpartition("(at ")[2].rstrip(")"))
    outcome = outcomes.interpreted(failure, "peft")
    assert outcome.status == status and outcome.reason.startswith(start)
