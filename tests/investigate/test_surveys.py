"""A survey along a range and in a matrix, over a package that states each scenario's figure."""

import pytest
from msgspec.structs import replace
from support.checkouts import project, write

import bisect_vram
from bisect_vram.commands.finish import exit_code
from bisect_vram.commands.matrix.flow import run_matrix
from bisect_vram.envs.build import existing
from bisect_vram.experiment.experiment import Experiment
from bisect_vram.experiment.repros import load_repro
from bisect_vram.experiment.trial import Trial
from bisect_vram.results.cause import Cause, Site
from bisect_vram.results.findings import findings
from bisect_vram.results.result import Change, DeviceInfo, Point, Result, Scan
from bisect_vram.workloads import scenarios
from bisect_vram.workloads.scenarios.tables import Scenario

SCRIPT = """\"\"\"About {name}.\"\"\"
from _bisect_vram.probe import meter, process
from core import {name} as mib
process.meter._peaks[0] = meter.Counters(mib << 20, mib << 20)
"""
#: MiB on 1.0 to 1.3, or None where the release lacks the scenario.
FIGURES = {
    "level": [100, 100, 100, 100],
    "small": [100, 100, 150, 150],
    "large": [100, 100, 300, 300],
    "late": [None, 100, 100, 100],
    "newest": [None, None, None, 100],
}


@pytest.fixture
def options(stated, monkeypatch, tmp_path):
    shared = {"project": "core", "requirements": ["core"], "shared_imports": "", "metrics": ["peak"]}
    table = {name: Scenario(name=name, script=SCRIPT.format(name=name), **shared) for name in FIGURES}
    monkeypatch.setattr(scenarios, "scenarios", lambda: table)
    monkeypatch.setattr(scenarios, "PROJECTS", ("core",))
    for minor in range(4):
        lines = [f"{name} = {sizes[minor]}" for name, sizes in FIGURES.items() if sizes[minor]]
        stated.add("core", f"1.{minor}", {"core.py": "\n".join(lines)})
    return bisect_vram.Options(device="virtual", explain=False, out=tmp_path / "out")


def test_only_scenarios_that_moved_are_searched_and_absence_fails_nothing(options):
    result = bisect_vram.run("core", "1.0..1.3", "survey", options=options)
    assert [scan.outcome for scan in result.scans] == ["unchanged", "changed", "changed", "unchanged", "absent"]
    assert [point.label for point in result.points if point.repro == "survey:level"] == ["1.0", "1.3"]
    assert [point.status for point in result.points if point.repro == "survey:late"] == ["absent", "ok", "ok"]
    changes = [(change.repro, change.before, change.after, change.confirmed) for change in result.changes]
    assert changes == [("survey:small", "1.1", "1.2", False), ("survey:large", "1.1", "1.2", True)]
    assert {(point.repro, point.label) for point in result.points if point.repeats} == {
        ("survey:large", "1.1"),
        ("survey:large", "1.2"),
    }
    page = (options.out / "report.md").read_text()
    assert "finds 1 rise in 4 scenarios" in page and "1 is absent" in page
    assert "import large as" in page and "import level as" not in page

    quiet = bisect_vram.run("core", "1.2..1.3", "survey", options=replace(options, out=None))
    assert exit_code(quiet) == 0 and not quiet.changes

    level = bisect_vram.run("core", "1.1..1.3", ["survey:level", "survey:late"], options=options)
    assert exit_code(level) == 0 and "without trying every version between" in (options.out / "report.md").read_text()


def test_scenarios_that_rise_together_make_one_issue_once(options, tmp_path):
    def night(name, version, baseline=None):
        (tmp_path / "m.toml").write_text(f'repros = ["survey"]\nversions.core = "{version}"\n')
        return run_matrix(tmp_path / "m.toml", baseline=baseline, options=replace(options, out=tmp_path / name)).matrix

    first = night("one", "1.1")
    assert first.exit_code == 0 and [cell.state for cell in first.cells] == ["ok"] * 4 + ["absent"]
    [regression] = night("two", "1.2", tmp_path / "one").regressions
    assert (regression.state, regression.also_in) == ("new", ["survey:small"])
    [issue] = (path.read_text() for path in tmp_path.glob("two/bisections/*/issue.md"))
    assert "import large as" in issue and "survey:small" in issue
    again = night("three", "1.2", tmp_path / "two")
    assert again.exit_code == 0 and [each.state for each in again.regressions] == ["open"]


LAZY = """\
level = small = 100
def __getattr__(name):
    if name == "large":
        import core_models
    if name == "late":
        try:
            import a_package_that_it_needs
        except ImportError as error:
            raise AttributeError(name) from error
    raise AttributeError(name)
"""
WRAPPED = """try: import core_models
        except AttributeError as error: raise ModuleNotFoundError("Could not import module.") from error"""


@pytest.mark.parametrize("lazy", [LAZY, LAZY.replace("import core_models", WRAPPED)], ids=["dropped", "wrapped"])
def test_a_dropped_name_is_absent_but_a_failure_behind_a_lazy_import_is_not(options, stated, tmp_path, lazy):
    stated.add("core", "1.4", {"core.py": lazy, "core_models.py": "import json\njson.script"})
    for name, version, baseline in (("one", "1.3", None), ("two", "1.4", tmp_path / "one")):
        (tmp_path / "m.toml").write_text(f'repros = ["survey"]\nversions.core = "{version}"\n')
        result = run_matrix(tmp_path / "m.toml", baseline=baseline, options=replace(options, out=tmp_path / name))
    assert [point.status for point in result.points] == ["ok", "ok", "failed", "failed", "absent"]
    assert "has no attribute 'script'" in result.points[2].reason
    assert "a_package_that_it_needs" in result.points[3].reason
    assert exit_code(result) == 125
    assert [cell.blocks_the_gate for cell in result.matrix.cells] == [False, False, True, True, False]


def test_a_checkout_is_compared_in_every_scenario(options, tmp_path):
    repo = project(tmp_path / "work", files={"src/core/__init__.py": "level = small = large = late = 100"})
    write(repo, {"src/core/__init__.py": "level = late = newest = 100; small = 150; large = 300"})
    result = bisect_vram.compare(repro="survey", repo=repo.path, options=options)
    assert [scan.outcome for scan in result.scans] == ["unchanged", "changed", "changed", "unchanged", "absent"]
    assert exit_code(result) == 1 and "finds 1 rise in 4 scenarios" in (options.out / "report.md").read_text()


@pytest.mark.parametrize(
    ("outcome", "first", "code"),
    [
        ("no-answer", {"status": "failed"}, 0),
        ("no-answer", {"status": "failed", "disturbed": True}, 125),
        ("inconclusive", {"status": "ok"}, 125),
    ],
)
def test_a_survey_excuses_only_a_scenario_that_was_broken_already(outcome, first, code):
    def scan(name, outcome):
        return Scan(repro=f"survey:{name}", package="core", metrics=["peak"], candidates=["1", "2"], outcome=outcome)

    scans = [scan("odd", outcome), *(scan(number, "unchanged") for number in range(10))]
    points = [Point(repro="survey:odd", label="1", **first), Point(repro="survey:odd", label="2", status="ok")]
    assert exit_code(Result(device=DeviceInfo(kind="virtual", name="a100"), scans=scans, points=points)) == code


def test_a_finding_is_one_boundary_and_one_cause():
    def rise(name, size, function, file, after="2"):
        cause = Cause(summary="", sites=[Site(function=function, file=f"transformers/{file}.py")])
        sides = {"before": "1", "after": after, "before_bytes": 0, "after_bytes": size, "cause": cause}
        return Change(repro=f"survey:{name}", package="p", metric="peak", direction="regression", **sides)

    changes = [
        rise("a", 1, "LlamaMLP.forward", "models/llama/modeling_llama"),
        rise("b", 5, "Qwen3MoeMLP.forward", "models/qwen3_moe/modeling_qwen3_moe"),
        rise("c", 4, "LlamaAttention.forward", "models/llama/modeling_llama"),
        rise("d", 3, "LlamaMLP.forward", "models/llama/modeling_llama", after="3"),
        rise("e", 7, "_grouped_mm_fallback", "integrations/moe"),
        rise("f", 6, "grouped_mm_experts_forward", "integrations/moe"),
    ]
    assert ["".join(change.repro[-1] for change in finding) for finding in findings(changes)] == ["ef", "ba", "c", "d"]


@pytest.mark.slow
def test_a_scenario_gives_the_same_bytes_among_others_as_alone(hf_env, tmp_path):
    options, environment = bisect_vram.Options(device="virtual", jobs=1), existing(hf_env)
    experiment, scenario = Experiment(options), load_repro("survey:generate-mixtral", options)
    # The fork before it leaves a tensor behind, and checks that a function copied ahead of our patch is patched too.
    (tmp_path / "other.py").write_text(
        "import safetensors.torch, torch, transformers.modeling_utils as library\n"
        "assert library.safe_save_file is safetensors.torch.save_file and library.safe_save_file.__wrapped__\n"
        "library.kept = torch.empty(1 << 20, device='cuda')\n"
    )
    other = replace(scenario, name="survey:other", folder=str(tmp_path), script=str(tmp_path / "other.py"))
    with experiment:
        before, among = experiment.measure([Trial(workload, environment, "") for workload in (other, scenario)])
    [alone] = experiment.measure([Trial(scenario, environment, "", sample=1)])
    assert (before.status, before.forked, before.metrics["residual"]) == ("ok", True, 4 << 20)
    assert (among.status, among.forked, alone.forked) == ("ok", True, False)
    assert among.metrics == alone.metrics and among.metrics["peak"] > 6 << 30
