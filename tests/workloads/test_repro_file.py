import re
from pathlib import Path

import pytest

from bisect_vram import workloads
from bisect_vram.support.errors import InputError
from bisect_vram.workloads.workload import fill

FULL = """
description = "café"
script = "train.py"
args = ["--data={data}", "--steps", 3]
requirements = ["torch"]
as_of = 2024-11-04
packages = ["My_Package"]
env = { A = "1", B = 2 }

[fixtures]
data = { kind = "images", count = 1 }
model = { kind = "llama" }

[variants.two]
launcher = "torchrun"
processes = 2
stop_after_steps = 5
extra_args = ["--two"]
env = { B = "{scratch}" }

[variants.more]
extends = "two"
stop_after_steps = 0
extra_args = ["--more"]
extra_requirements = ["numpy<2"]
fixtures.data = { kind = "images", count = 9 }

[variants.bare]
args = []
"""


@pytest.fixture
def repro(tmp_path):
    def write(text=FULL, encoding="utf-8"):
        folder = tmp_path / "my repro"
        folder.mkdir(exist_ok=True)
        (folder / "train.py").touch()
        (folder / "repro.toml").write_bytes(text.encode(encoding))
        return str(folder)

    return write


def test_the_top_of_the_file_is_the_repro(repro):
    workload = workloads.load(repro(), ["--mine", "{data}"])
    assert (workload.name, workload.as_of, workload.packages) == ("my repro", "2024-11-04", ["my-package"])
    assert workload.script == str(Path(workload.folder) / "train.py")
    assert (workload.args, workload.user_args) == (["--data={data}", "--steps", "3"], ["--mine", "{data}"])
    assert workloads.load(repro() + "/repro.toml", ["--mine", "{data}"]) == workload


def test_variants_replace_extend_and_merge(repro):
    two, more, bare = (workloads.load(f"{repro()}:{name}") for name in ("two", "more", "bare"))
    assert (two.name, two.processes, two.stop_after_steps) == ("my repro:two", 2, 5)
    assert more.args == ["--data={data}", "--steps", "3", "--two", "--more"]
    assert (more.processes, more.stop_after_steps, more.requirements) == (2, None, ["torch", "numpy<2"])
    assert more.env == {"A": "1", "B": "{scratch}"}
    assert {name: item.options for name, item in more.fixtures.items()} == {"data": {"count": 9}, "model": {}}
    assert (bare.args, bare.processes, bare.packages) == ([], 1, [])


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_files_saved_on_windows(repro, encoding):
    expected = workloads.load(repro())
    assert workloads.load(repro(FULL.replace("\n", "\r\n"), encoding)) == expected


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("args = [", "not valid TOML"),
        ("a = \nb = 1", "line 2"),
        ("requirement = []", "requirement: unknown key. Did you mean requirements?"),
        ('args = "--a --b"', "args: expected `array`, got `str`"),
        ('args = ["--a", true]', "line 2: args[2]: expected"),
        ('args = ["{modle}"]\nfixtures.model.kind = "llama"', "args: {modle} is not a fixture. Did you mean model?"),
        ('env.X = "a\\u0000"', "env.X: 'a\\x00' holds a NUL"),
        ('env."A=B" = "1"', "env: 'A=B' cannot be"),
        ("processes = 2", "processes: needs a launcher"),
        ('launcher = "mpirun"', "launcher: invalid enum value 'mpirun'. The choices: accelerate, python, torchrun."),
        ("stop_after_steps = -1", "stop_after_steps: expected `int` >= 0"),
        ('requirements = ["--index-url=x"]', "requirements: '--index-url=x' is not a requirement"),
        ('requires_python = "3.11"', "requires_python: '3.11' is not a range"),
        ('as_of = "01/02/2024"', "as_of: invalid"),
        ('metrics = ["peek"]', "metrics: There is no metric 'peek'"),
        ("metrics = []", "metrics: expected `array` of length >= 1"),
        ('packages = ["-e"]', "packages: '-e' is not a package name"),
        ("[upstream]\npaths = []", "line 2: upstream.package: missing"),
        ('[upstream]\npackage = "a"\npaths = ["../b"]', "upstream.paths: '../b' is not a path inside"),
        ('[upstream]\npackage = "a"\nargs = []', "upstream.args: unknown key. Move args above the first [table]."),
        ('fixtures.a.kind = "lama"', "fixtures.a.kind: unknown kind 'lama'. Did you mean llama?"),
        ('fixtures.scratch.kind = "llama"', "fixtures.scratch: cannot be a fixture's name"),
        ('fixtures.a = { kind = "images", cont = 1 }', "fixtures.a.cont: unknown key. Did you mean count?"),
        ('fixtures.a = { kind = "images", count = 1000000 }', "fixtures.a.count: expected `int` <= 1000"),
        ('fixtures.a = { kind = "images", folder = "../b" }', "fixtures.a: '../b' must be a folder inside"),
        ('fixtures.a = { kind = "llama", hidden_size = 100 }', "fixtures.a: hidden_size must be a multiple"),
        ("variants.a = 1", "variants.a: expected a table"),
        ('[variants."a:b"]', "variants: 'a:b' is not a name"),
        ("[variants.a]\nproceses = 1", "line 3: variants.a.proceses: unknown key"),
        ('[variants.a]\nscript = "gone.py"', "variants.a.script: there is no file 'gone.py'"),
        ('[variants.a]\nextends = "b"', "variants.a.extends: no variant is named 'b'"),
        ('variants.a.extends = "b"\nvariants.b.extends = "a"', "variants.b.extends: goes in a circle: a -> b -> a"),
        pytest.param("#" * 2**20, "larger than", id="huge"),
    ],
)
def test_a_mistake_is_named_with_its_place(repro, text, said):
    with pytest.raises(InputError) as caught:
        workloads.load(repro(f'script = "train.py"\n{text}'))
    assert "repro.toml" in str(caught.value)
    assert said in f"{caught.value}. {caught.value.hint}"


@pytest.mark.parametrize(
    ("reference", "said"),
    [
        ("kbit-lroa", "Did you mean kbit-lora?"),
        ("sdxl-finetune:te2_off", "Did you mean te2-off?"),
        ("sdxl-lora:x", "The variants: none."),
        ("./empty", "holds no repro.toml"),
        ("gone.py", "does not exist"),
    ],
)
def test_a_wrong_reference(tmp_path, monkeypatch, reference, said):
    monkeypatch.chdir(tmp_path)
    Path("empty").mkdir()
    with pytest.raises(InputError) as caught:
        workloads.load(reference)
    assert said in f"{caught.value} {caught.value.hint}"


def test_a_canonical_name_wins_over_a_folder_and_a_path_reaches_the_folder(repro, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path(repro()).rename("kbit-lora")
    assert workloads.load("kbit-lora").metrics == ["residual"]
    assert workloads.load("./kbit-lora").description == "café"


def test_an_upstream_script_is_among_the_paths_to_extract(repro):
    for paths, expected in ('["lib"]', ["a/run.py", "lib"]), ('["a/"]', ["a"]):
        workload = workloads.load(repro(f'script = "a/run.py"\n[upstream]\npackage = "p"\npaths = {paths}'))
        assert (workload.script, workload.upstream.paths) == ("a/run.py", expected)


def test_fill_touches_only_names():
    places = {"model": "/m/{scratch}", "scratch": "/s"}
    assert fill('{model} {scratch} {{model}} {"a": {"b": 1}}', places) == '/m/{scratch} /s {model} {"a": {"b": 1}}'


def test_real_weights_replace_the_main_model_or_a_named_fixture(repro, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("photos").mkdir()
    workload = workloads.load(repro(), real_weights={"": "owner/model", "data": "photos", "hub": ""})
    assert {name: item.real for name, item in workload.fixtures.items()} == {
        "model": "owner/model",
        "data": str(tmp_path / "photos"),
    }
    for wrong, said in ({"modle": "a/b"}, "no fixture 'modle'"), ({"": "./gone"}, "neither"), ({"": "-x/y"}, "neither"):
        with pytest.raises(InputError, match=re.escape(said)):
            workloads.load(repro(), real_weights=wrong)


def test_the_catalog_loads_by_name_and_covers_the_five_projects():
    catalog = workloads.catalog()
    assert all(workloads.load(workload.name) == workload and workload.description for workload in catalog)
    covered = {package for workload in catalog for package in workload.packages}
    assert covered >= {"transformers", "peft", "trl", "diffusers", "sd-scripts"}
    assert [workload.name for workload in catalog if "transformers" in workload.packages] == ["kbit-lora"]


def test_the_example_in_the_manual_loads(repro):
    manual = (Path(__file__).parents[2] / "docs/reference/scripts.md").read_text(encoding="utf-8")
    (example,) = re.findall(r"```toml\n(.*?)```", manual, re.DOTALL)
    assert workloads.load(repro(example) + ":two-cards").processes == 2
