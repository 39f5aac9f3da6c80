"""A pytest suite, test by test. Its figures come from real pytest and torch; the searches are of pretended runs."""

import shutil
from pathlib import Path
from xml.etree import ElementTree

import pluggy
import pytest
from support.checkouts import project, write
from support.stated import publish
from support.versions import pyproject

import bisect_vram
from bisect_vram import InputError, Options, exit_code
from bisect_vram.commands.matrix.flow import run_matrix
from bisect_vram.experiment.repros import load_repro
from bisect_vram.report.content.verdict import sentence
from bisect_vram.results import tests
from bisect_vram.results.result import Measurement
from bisect_vram.results.work import Work
from bisect_vram.runs.executor import LocalExecutor
from bisect_vram.support.sizes import MIB

QUICK = Options(device="virtual", explain=False)


def own(point):
    return {name.replace("test_it.py::", ""): size for name, size in point.metrics.items() if tests.test_of(name)}


@pytest.mark.slow
def test_each_test_has_its_own_figures_whatever_ran_before(torch_env, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTEST_ADDOPTS", raising=False)
    shutil.copy(Path(__file__).with_name("scripts") / "suite.py", "test_it.py")
    Path("conftest.py").write_text(
        "import os\ndef pytest_collection_modifyitems(items):\n    if os.getenv('BACK'): items.reverse()"
    )
    Path("lib").mkdir()
    for name in ("pytest", "_pytest", "pluggy", "iniconfig", "packaging", "pygments", "py.py"):
        Path("lib", name).symlink_to(Path(pluggy.__file__).parents[1] / name)
    options = Options(device="virtual", explain=False, out=Path("out"))
    backwards, result = (
        bisect_vram.measure(
            command=f"BACK={back} PYTHONPATH=lib python -m pytest -qx test_it.py", env=torch_env, options=options
        )
        for back in ("1", "")
    )
    [point], figures = result.points, own(result.points[0])
    assert figures == own(backwards.points[0])
    assert [figures[f"peak@{name}"] // MIB for name in ("test_large", "test_over_its_limit", "<fixture model>")] == [
        1024,
        20,
        500,
    ]
    assert figures["peak@test_multiplies"] > 8 * MIB and figures["peak@test_made_up"] > 128 * MIB
    assert {name: size for name, size in figures.items() if size and "residual" in name} == {
        "residual@test_leaks": 6 * MIB
    }
    outcomes = {test.id.partition("::")[2]: test.outcome for test in point.tests if test.outcome != "passed"}
    assert outcomes == {
        "test_made_up": "made-up",
        "test_broken": "failed",
        "test_too_large": "oom",
        "test_skipped": "skipped",
    }
    assert (point.status, exit_code(result)) == ("ok", 1)
    assert "5 of 8 tests" in sentence(result) and "test_over_its_limit is 4.0 MiB over its limit" in sentence(result)
    cases = {case.get("name"): case for case in ElementTree.parse("out/junit.xml").iter("testcase")}
    assert cases["test_large"].find("properties/property").attrib == {"name": "peak_bytes", "value": str(1024 * MIB)}
    assert [name for name, case in cases.items() if case.find("failure") is not None] == ["test_over_its_limit"]


@pytest.fixture
def suite(stated, monkeypatch):
    """``suite(outcomes)`` pretends. That gets a job, and gives each test's MiB, or its outcome, or both and a place."""
    for name, version in (("torch", "2.4.0"), ("numpy", "1.26.0"), ("setuptools", "70.0"), ("pytest", "8.0")):
        stated.add(name, version)
    ran = []

    def pretend(outcomes):
        def execute(self, job, folder, progress):
            point = Measurement(status="ok", metrics={"peak": 1024 * MIB}, used_device=True, work=Work())
            for name, told in outcomes(job).items():
                size, outcome, place = (
                    told
                    if isinstance(told, tuple)
                    else (0, told, "")
                    if isinstance(told, str)
                    else (told, "passed", "")
                )
                test = tests.Test(id=f"t.py::{name}", outcome=outcome, place=place)
                if test.id in job.workload.tests or not job.workload.tests:
                    point.tests.append(test)
                    point.metrics |= {f"peak@{test.id}": size * MIB} if test.has_figures else {}
            point.work = Work(tests=[test.id for test in point.tests if test.has_figures])
            ran.append([test.id[6:] for test in point.tests])
            return point

        monkeypatch.setattr(LocalExecutor, "execute", execute)
        monkeypatch.setattr(LocalExecutor, "preparations", lambda *_: [])
        return ran

    return pretend


def compare(folder, monkeypatch, suite, before, after, **options):
    repo = project(folder / "work", files={"tests/test_a.py": "import core\ndef test_a(): pass\n"})
    write(repo, {"src/core/__init__.py": "MIB = 1\n"})
    monkeypatch.chdir(repo.path)
    ran = suite(lambda job: (after(job) if callable(after) else after) if "working" in job.title else before)
    return bisect_vram.compare("HEAD", repro="tests", options=Options(device="virtual", explain=False, **options)), ran


BEFORE = {
    "big": 1024,
    "a": 100,
    "b": 50,
    "off": "skipped",
    "bad": "failed",
    "gone": 5,
    "m": (40, "made-up", "assert x"),
}


@pytest.mark.parametrize(
    ("changed", "code", "words"),
    [
        ({"new": 900, "bad": 900, "off": 900}, 0, "no change was found in 5 tests"),
        ({"m": (90, "made-up", "assert y")}, 0, "3 could not be compared"),
        ({"m": (90, "made-up", "assert x")}, 1, "t.py::m takes 50.0 MiB more"),
        ({"b": "oom"}, 1, "1 test newly fails (t.py::b)"),
        ({"a": 10}, 0, "t.py::a takes 90.0 MiB less"),
        (dict.fromkeys(["big", "a", "b", "gone", "m"], "skipped"), 125, "no test gave figures on both sides"),
    ],
)
def test_one_test_does_not_void_the_rest(tmp_path, monkeypatch, suite, changed, code, words):
    result, _ = compare(tmp_path, monkeypatch, suite, BEFORE, BEFORE | changed)
    assert words in sentence(result) and exit_code(result) == code


def test_small_tests_that_grow_are_named_and_only_they_run_again(tmp_path, monkeypatch, suite):
    after = {name: told for name, told in (BEFORE | {"a": 800, "b": 760}).items() if name != "gone"}
    result, ran = compare(tmp_path, monkeypatch, suite, BEFORE, after, out=tmp_path / "out")
    assert [(change.metric, change.like) for change in result.changes] == [
        ("peak@t.py::b", None),
        ("peak@t.py::a", "peak@t.py::b"),
    ]
    assert exit_code(result) == 1 and {tuple(names) for names in ran[2:]} == {("a", "b"), ("b",)}
    text = (tmp_path / "out/report.md").read_text()
    assert "2 tests rose" in text and "+700.0 MiB" in text and "only on HEAD" in text


def test_a_rise_that_needs_the_tests_before_it_is_no_pass(tmp_path, monkeypatch, suite):
    result, _ = compare(
        tmp_path, monkeypatch, suite, BEFORE, lambda job: BEFORE | {"a": 100 if job.workload.tests else 800}
    )
    assert exit_code(result) == 125 and "t.py::a differs between runs" in sentence(result)


def test_each_test_gets_the_release_at_which_it_moved(stated, suite):
    publish(stated, range(6))
    write(".", {"tests/test_a.py": "import core\ndef test_a(): pass\n"})

    def outcomes(job):
        version = job.lock.packages["core"]
        return {"big": 1024, "a": 100 + 300 * (version >= "1.2"), "b": 50 + 300 * (version >= "1.4")}

    ran = suite(outcomes)
    result = bisect_vram.run("core", "1.0..1.5", "tests", options=QUICK)
    assert sorted((change.metric[-1], change.after) for change in result.changes) == [("a", "1.2"), ("b", "1.4")]
    assert sum("big" in names for names in ran) == 2


def test_a_matrix_sees_a_test_rise_beside_a_larger_one_and_a_failing_one(stated, suite):
    publish(stated, range(2))
    write(".", {"tests/test_a.py": "import core\ndef test_a(): pass\n"})
    Path("m.toml").write_text('repros = ["./tests"]\n[versions]\ncore = ["latest"]\n')
    ran = suite(lambda job: {"big": 1024, "bad": "failed", "a": 100 + 700 * (job.lock.packages["core"] >= "1.3")})
    assert exit_code(run_matrix("m.toml", options=Options(device="virtual", explain=False, out=Path("first")))) == 0
    for number in (2, 3, 4):
        stated.add("core", f"1.{number}", {"core.py": ""})
    ran.clear()
    result = run_matrix("m.toml", baseline="first", options=Options(device="virtual", explain=False, out=Path("next")))
    assert [(change.metric, change.after) for change in result.changes] == [("peak@t.py::a", "1.3")]
    assert exit_code(result) == 1 and sum("big" in names for names in ran) == 1


def test_a_checkout_brings_its_project_its_test_group_and_its_plug_ins(stated, tmp_path, monkeypatch):
    settings = '[dependency-groups]\nbase = ["parameterized"]\ndev = ["pytest-ruff"]\n'
    settings += 'test = [{include-group = "base"}, "scipy>1", "black"]\n'
    settings += '[tool.pytest.ini_options]\naddopts = "--cov=src"\n# timeout = 9\n'
    files = {
        "pyproject.toml": f"{pyproject('core', requires=['numpy'])}\n{settings}",
        "tests/conftest.py": "import sys\nsys.path.insert(0, 'src')\nimport core",
        "src/core/__init__.py": "def fast():\n    import xformers",
        "tests/test_a.py": "import parameterized, scipy\ndef test_a(): pass",
    }
    monkeypatch.chdir((repo := project(tmp_path / "work", files=files)).path)
    workload = load_repro("tests", QUICK, ["-n", "2"])
    assert workload.of_project == [
        "pytest-cov",
        "pytest-xdist",
        "scipy>1",
        "parameterized",
        f"core @ {repo.path.as_uri()}",
    ]
    assert workload.unmet == [] and "xformers" not in workload.requirements


def test_a_limit_that_is_no_size_names_its_test(suite, monkeypatch):
    write(".", {"test_a.py": "def test_a(): pass\n"})
    test = tests.Test(id="t.py::a", outcome="passed", limits={"peak": "lots"})
    suite(dict)
    monkeypatch.setattr(
        LocalExecutor, "execute", lambda *_: Measurement(status="ok", metrics={"peak": 1}, tests=[test])
    )
    with pytest.raises(InputError, match="vram_limit of t.py::a"):
        bisect_vram.measure("test_a.py", options=QUICK)
