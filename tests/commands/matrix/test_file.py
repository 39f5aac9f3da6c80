import json

import pytest

from bisect_vram import workloads
from bisect_vram.cli import main
from bisect_vram.commands.matrix import file
from bisect_vram.support import shipped
from bisect_vram.workloads import scenarios


def dry_run(capsys, *words):
    assert main(["matrix", "matrix.toml", "--device", "virtual", "--dry-run", "--json", *words]) == 0
    return json.loads(capsys.readouterr().out)


@pytest.fixture
def core(world):
    world.publish("core", "1.0", "1.1", "1.2rc1", "1.2")
    world.publish("core", "1.3", yanked=True)
    world.publish("core", "1.10")
    return world


@pytest.mark.parametrize(
    ("words", "picked"),
    [
        ('["1.10", "1.0", "1.0.0"]', ["1.0", "1.10"]),
        ('"1.1..1.3"', ["1.1", "1.2", "1.3"]),
        ('"1.3.."', ["1.3", "1.10"]),
        ('"..1.1"', ["1.0", "1.1"]),
        ('">1.0,<1.3"', ["1.1", "1.2"]),
        ('["Latest 2", "1.0,1.2rc1"]', ["1.0", "1.2rc1", "1.2", "1.10"]),
        ('"latest"\nas_of = 2024-11-02', ["1.1"]),
        ('["2 days ago", "1 year ago"]\nas_of = 2024-11-04', ["1.0", "1.1"]),
    ],
)
def test_the_words_on_an_axis(core, capsys, words, picked):
    core.write(f"versions.core = {words}")
    assert [cell["versions"]["core"] for cell in dry_run(capsys)["cells"]] == picked
    assert core.runs == []


def test_a_dry_run_says_what_is_left_to_run_and_to_download(core, capsys):
    core.write('versions.core = "1.0"')
    core.night()
    core.write("""
        versions.core = "1.0..1.2"
        [[exclude]]
        versions.core = "1.1.."
        [[include]]
        versions.core = "1.2"
        [[include]]
        with = ["absent"]
    """)
    preview = dry_run(capsys)
    assert [cell["action"] for cell in preview["cells"]] == ["cached", "run", "unresolved"]
    assert preview["downloads"] == [{"package": "core", "version": "1.2", "bytes": None}]
    assert main(["matrix", "matrix.toml", "--dry-run", "--shard", "2/3"]) == 0
    assert "Combinations: 1, of which 1 to run." in capsys.readouterr().out


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("card = 't4'", "line 2: card: unknown key\nDid you mean cards?"),
        ("cards = ['t5']", "line 2: cards: There is no virtual card"),
        ("[versions]\ncore = [1.10]", "line 3: versions.core: a version must be in quotes"),
        ("[versions]\ncore = '1.7'", "line 3: versions.core: core has no release 1.7"),
        ("[versions]\ncore = '1.2..1.0'", "line 3: versions.core: The range 1.2..1.0 is reversed"),
        ("[versions]\ncore = '>2'", "selects no release"),
        ("[versions]\ncore = '--upgrade'", "line 3: versions.core:"),
        ("[versions]\ncore = '1.0'\ncards = 't4'", "line 4: versions.cards: this is a setting"),
        ("versions.cor = 'latest 2'", "line 2: versions.cor:"),
        ("versions.core = []", "empty"),
        ("[[include]]\n\n[[include]]\nmetrics = ['peek']", "line 5: include[2].metrics: There is no metric"),
        ("[[include]]\nrepros = 'kbit-lorra'", "line 3: include[1].repros:"),
        ("[[include]]\n[include.budgets]\npeak = 'lots'", "line 4: include[1].budgets.peak: 'lots' is not a size"),
        ("[include]\ncards = 't4'", "Begin each with [[include]]"),
        ("[[accept]]\npackage = 'core'\nversion = '1.1'", "line 2: accept[1].reason: missing"),
        ("[[exclude]]\nversions.peft = '1'", "line 3: exclude[1].versions.peft: no axis"),
        ("[[exclude]]\nrepro = './repro'", "Every combination"),
        ("threshold = 5", "line 2: threshold:"),
        ("with = ['--index-url x']", "line 2: with:"),
        ("versions = {", "not valid TOML"),
    ],
)
def test_a_mistake_is_named_with_its_place(core, capsys, text, complaint):
    core.write(text)
    assert main(["matrix", "matrix.toml", "--device", "virtual"]) == 2
    assert complaint in capsys.readouterr().err


def test_too_many_cells_are_refused(world, capsys):
    for package in "abcde":
        world.publish(package, *(f"1.{number}" for number in range(7)))
    world.write("".join(f"versions.{package} = 'latest 7'\n" for package in "abcde"))
    assert main(["matrix", "matrix.toml", "--device", "virtual"]) == 2
    assert "16,807 combinations" in capsys.readouterr().err


@pytest.mark.parametrize("words", [["--shard", "0/2"], ["--shard", "3/2"], ["--shard", "half"], ["--repo", "a/path"]])
def test_bad_flags(words):
    assert main(["matrix", "smoke", *words]) == 2


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows(tmp_path, encoding):
    text = (shipped.folder("matrices") / "known-bugs.toml").read_text()
    path = tmp_path / "saved.toml"
    path.write_text(text)
    clean = file.read(str(path))
    path.write_bytes(text.replace("\n", "\r\n").encode(encoding))
    assert file.read(str(path)) == clean


def test_the_shipped_matrices_name_repros_that_exist():
    names = {workload.name for workload in workloads.catalog()}
    used = {
        name: {repro.text for block in file.read(name).blocks for repro in block.repros}
        for name in ("smoke", "known-bugs")
    }
    assert set().union(*used.values()) <= names
    assert used["known-bugs"] >= {"kbit-lora", "kbit-prepare", "sd3-te-deletion", "sdxl-finetune", "sdxl-lora"}


@pytest.mark.parametrize(("name", "word"), [("nightly", "latest"), ("nightly-main", "main")])
def test_the_nightlies_survey_every_project_on_one_torch(name, word):
    blocks = file.read(name).blocks
    axes = [{package: [each.text for each in words] for package, words in block.versions.items()} for block in blocks]
    assert axes == [{project: [word], "torch": ["latest"]} for project in scenarios.PROJECTS]
    assert {repro.text for block in blocks for repro in block.repros} == {"survey"}
