"""``compare`` sees a move of a package, or of Python, in whichever file a project states it.

``dep`` takes 0 MiB in 1.1, and 800 from 1.2.
"""

import sys
from contextlib import suppress
from datetime import timedelta

import pytest
from support.checkouts import project
from support.stated import SCRIPT
from support.versions import START, pyproject

import bisect_vram
from bisect_vram import Options, exit_code
from bisect_vram.envs import pythons

CORE = "src/core/__init__.py"
PROJECT = pyproject("core", requires=["dep"])
OURS = "{}.{}".format(*sys.version_info)


@pytest.fixture(autouse=True)
def index(stated):
    earlier = START - timedelta(days=9)
    for name, version in (("torch", "2.4.0"), ("numpy", "1.26.0"), ("setuptools", "70.0")):
        stated.add(name, version, date=earlier)
    for version, size in {"1.1": 0, "1.2": 800, "1.3": 800}.items():
        stated.add("dep", version, {"dep.py": f"MIB = {size}"}, date=earlier)


def compared(folder, before, after, repro="repro/"):
    repo = project(folder, files={CORE: "import dep\nMIB = 100 + dep.MIB\n", "pyproject.toml": PROJECT, **before})
    repo.branch("change")
    repo.commit("Change", after)
    options = Options(device="virtual", explain=False, out=folder.with_name("out"))
    return bisect_vram.compare("main", "change", repro, repo=str(repo), options=options)


def blamed(*arguments):
    result = compared(*arguments)
    return exit_code(result), [change.also_moved for change in result.changes]


def conda(*lines):
    return "name: train\ndependencies:\n" + "".join(f"  - {line}\n" for line in lines)


#: By file: its text, in which VERSION stands for that of ``dep``.
FILES = {
    "pdm.lock": '[metadata]\ngroups = ["default"]\n\n[[package]]\nname = "dep"\nversion = "VERSION"\n',
    "environment.yml": conda("pip:\n    - dep==VERSION"),
    "environment-gpu.yml": conda("pip:\n    - dep==VERSION"),
    "conda.yaml": conda("pip:\n    - dep==VERSION"),
    "requirements/train/gpu.txt": "dep==VERSION\n",
    "environment.yaml": conda("dep=VERSION", "numpy", "setuptools-scm=0.0.1"),
    "env.yml": conda("conda-forge::dep==VERSION"),
    "pyproject.toml": PROJECT + '[tool.uv]\noverride-dependencies = ["dep==VERSION"]\n',
    "uv.toml": 'constraint-dependencies = ["dep==VERSION"]\n',
    "Pipfile": '[packages]\nnumpy = "*"\ndep = { version = "==VERSION" }\n',
    "Pipfile.lock": '{"_meta": {}, "default": {}, "develop": {"dep": {"version": "==VERSION"}}}',
    "pixi.toml": '[dependencies]\nffmpeg = "6.*"\ndep = "VERSION.*"\n',
    "pixi.lock": (
        "version: 6\npackages:\n- conda: https://example.invalid/osx-arm64/dep-0.9-py311_0.conda\n"
        "- pypi: https://example.invalid/dep-VERSION-py3-none-any.whl\n  name: dep\n  version: VERSION\n"
    ),
    "conda-lock.yml": (
        "version: 1\npackage:\n- name: dep\n  manager: conda\n"
        "  url: https://example.invalid/noarch/dep-VERSION-pyhd8ed1ab_0.conda\n"
    ),
    "envs/gpu.yml": conda("pip:\n    - dep==VERSION"),
    "reqs.txt": "dep==VERSION\n",
}


@pytest.mark.parametrize("name", FILES)
def test_a_moved_dependency_is_named(tmp_path, name):
    before, after = ({name: FILES[name].replace("VERSION", version)} for version in ("1.1", "1.2"))
    assert blamed(tmp_path / "work", before, after) == (1, [{"dep": ("1.1", "1.2")}])


#: A file, and its text. The project has a requirements.txt as well, which does not change.
SETUPS = [
    ("pyproject.toml", PROJECT + '[tool.poetry.group.train.dependencies]\ndep = "~VERSION"\n'),
    ("pyproject.toml", PROJECT + '[tool.pdm.dev-dependencies]\ntrain = ["dep==VERSION"]\n'),
    ("Dockerfile", 'FROM x\nARG V=VERSION\nRUN apt-get update && \\\n  pip install -q numpy \\\n  "dep==${V}"\n'),
    (".github/workflows/ci.yml", "jobs:\n  test:\n    steps:\n    - run: pip install dep==VERSION\n"),
    ("docker/requirements.txt", "dep==VERSION\n"),
]


@pytest.mark.parametrize("name, text", SETUPS, ids=range(len(SETUPS)))
def test_a_move_in_a_file_that_sets_up_the_environment_is_measured(tmp_path, name, text):
    before, after = ({name: text.replace("VERSION", version)} for version in ("1.1", "1.2"))
    assert blamed(tmp_path / "work", before | {"requirements.txt": "dep\n"}, after) == (1, [{"dep": ("1.1", "1.2")}])


@pytest.mark.parametrize(
    "name, text, package",
    [
        ("docker/Dockerfile.gpu", "FROM nvcr.io/nvidia/pytorch:24.0N-py3\n", "torch"),
        ("requirements.txt", "torch==2.4.0+cu12N\n", "torch"),
        ("install.sh", "git clone -b vN https://example.invalid/us/dep.git && pip install ./dep\n", "dep"),
    ],
)
def test_a_move_that_gives_no_release_to_install_is_no_pass(tmp_path, name, text, package):
    before, after = ({name: text.replace("N", number)} for number in "14")
    result = compared(tmp_path / "work", {"requirements.txt": "torch\n"} | before, after)
    assert exit_code(result) == 125
    assert f"moves {package} in {name}" in result.scans[0].reason and "--with" in result.scans[0].reason


def test_a_package_that_libraries_use_if_they_find_it_is_installed_where_the_change_adds_it(tmp_path, stated):
    stated.add("accelerate", "1.0.0", {"accelerate.py": ""}, date=START - timedelta(days=9))
    core = "import importlib.util\nMIB = 900 if importlib.util.find_spec('accelerate') else 100\n"
    before, after = {CORE: core, "env.yml": conda("numpy")}, {"env.yml": conda("numpy", "accelerate")}
    assert blamed(tmp_path / "work", before, after) == (1, [{"accelerate": (None, "1.0.0")}])


def test_a_conda_file_that_stays_gives_both_sides_its_versions(tmp_path):
    core = "import dep\nMIB = 100 if dep.MIB else {}\n"
    before = {CORE: core.format(100), "environment.yml": conda("pip:\n    - dep==1.1")}
    assert blamed(tmp_path / "work", before, {CORE: core.format(900)}) == (1, [{}])


def test_versions_that_have_no_bearing_are_neither_installed_nor_refused(tmp_path):
    files = {
        "README.md": "pip install dep==VERSION\n",
        "docs/requirements.txt": "dep==VERSION\n",
        ".pre-commit-config.yaml": "repos:\n- hooks:\n  - additional_dependencies: [dep==VERSION]\n",
        "pyproject.toml": PROJECT + '[dependency-groups]\ndocs = ["dep==VERSION"]\ntools = ["a-linter==VERSION"]\n',
        "Dockerfile": "FROM nvcr.io/nvidia/pytorch:24.01\n# dep==VERSION\nRUN pip install dep a-linter==VERSION\n",
        "run.sh": "echo needs dep==VERSION\npython train.py dep=VERSION\n",
        "web/pyproject.toml": pyproject("web"),
        "web/Dockerfile": "RUN pip install dep==VERSION\n",
    }
    before, after = ({name: text.replace("VERSION", each) for name, text in files.items()} for each in ("1.1", "1.2"))
    before["requirements.txt"] = "torch\n"
    after["tox.ini"] = "[testenv:oldest]\ndeps = dep==1.1\n"
    result = compared(tmp_path / "work", before, after)
    assert (exit_code(result), [point.packages["dep"] for point in result.points]) == (0, ["1.3", "1.3"])


@pytest.mark.parametrize("name", ["configs/env.yaml", "token_freqs.txt"])
def test_a_file_that_only_has_a_similar_name_gives_no_versions(tmp_path, name):
    before, after = ({name: f"version: {number}\ndep: 7.{number}\n"} for number in (1, 2))
    assert blamed(tmp_path / "work", before, after) == (0, [])


@pytest.fixture
def another_python():
    for version in ("3.12", "3.11", "3.10", "3.13"):
        with suppress(pythons.NoInterpreter):
            if version != OURS and pythons.find(version):
                return version
    pytest.skip("only one Python is installed")


@pytest.mark.parametrize(
    "name, text",
    [
        (".python-version", "VERSION\n"),
        (".python-version", "# not 3.9\nVERSION\n"),
        ("Dockerfile", "FROM python:VERSION-slim\n"),
        ("pyproject.toml", PROJECT.replace("[project]\n", '[project]\nrequires-python = "==VERSION.*"\n')),
    ],
)
def test_a_python_that_the_change_first_states_is_not_the_bases(tmp_path, another_python, name, text):
    before = {CORE: f"import sys\nMIB = 900 if sys.version.startswith('{another_python}.') else 100\n"}
    before["Dockerfile"] = "FROM ubuntu\n"
    code, [moved] = blamed(tmp_path / "work", before, {name: text.replace("VERSION", another_python)})
    assert (code, moved["python"][1]) == (1, another_python)


def test_an_edited_python_wins_over_one_that_stays(tmp_path, another_python):
    before = {CORE: f"import sys\nMIB = 900 if sys.version.startswith('{another_python}.') else 100\n"}
    before |= {".python-version": OURS, "env.yml": conda(f"python={OURS}")}
    after = {"env.yml": conda(f"python={another_python}")}
    assert blamed(tmp_path / "work", before, after) == (1, [{"python": (OURS, another_python)}])


def test_a_python_that_cannot_be_had_is_no_pass(tmp_path, monkeypatch):
    monkeypatch.setenv("UV_PYTHON_DOWNLOADS", "never")
    assert blamed(tmp_path / "work", {}, {".python-version": "3.99\n"}) == (125, [])


def test_an_index_that_cannot_list_a_moved_ranges_releases_is_named_in_the_report(tmp_path, stated):
    stated.fault = lambda path: "garbage" if "simple/dep" in path else None
    before, after = ({"requirements.txt": f"dep>={version}\n"} for version in ("1.1", "1.2"))
    assert blamed(tmp_path / "work", before, after) == (125, [])
    assert "did not answer with a list of files" in (tmp_path / "out/report.md").read_text()


def test_a_scripts_own_lock_gives_its_versions(tmp_path):
    before, after = ({"train.py.lock": f'[[package]]\nname = "dep"\nversion = "{each}"\n'} for each in ("1.1", "1.2"))
    before |= {"train.py": SCRIPT, "requirements.txt": "dep\n"}
    assert blamed(tmp_path / "work", before, after, tmp_path / "work/train.py") == (1, [{"dep": ("1.1", "1.2")}])


def test_a_list_that_gives_condas_own_version_is_no_lock(tmp_path):
    before, after = ({"reqs.txt": f"- conda: 23.1.0\n- dep=={version}\n"} for version in ("1.1", "1.2"))
    assert blamed(tmp_path / "work", before, after) == (1, [{"dep": ("1.1", "1.2")}])
