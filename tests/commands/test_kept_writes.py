"""Made-up weights reach a file only if the user named both the virtual GPU and that path."""

from pathlib import Path

import pytest
from support.stated import SCRIPT, publish

from bisect_vram import cli
from bisect_vram.devices.physical import discovery
from bisect_vram.devices.physical.cards import Card, Machine

COMMANDS = {
    "measure": ["measure", "repro"],
    "run": ["run", "--package=core", "1.0..1.1", "--repro=repro"],
    "fit": ["fit", "repro", "--vary=n=1..2", "--", "{n}"],
    "blame": ["blame", "good.txt", "bad.txt", "--repro=repro"],
    "matrix": ["matrix", "matrix.toml"],
}


@pytest.fixture
def checkpoint(stated, monkeypatch, tmp_path):
    """Every run saves over it. The machine has no card."""
    publish(stated, [100, 900])
    path = tmp_path / "ckpt/weights"
    path.parent.mkdir()
    path.write_text("trained")
    Path("repro/run.py").write_text(f"{SCRIPT}open({str(path)!r}, 'w').write('made up')")
    Path("matrix.toml").write_text('repros = ["./repro"]\n')
    Path("good.txt").write_text("core==1.0")
    Path("bad.txt").write_text("core==1.1")
    monkeypatch.setattr(discovery, "discover", lambda: Machine([], problem="no NVIDIA driver is installed"))
    return path


def install_old_card(monkeypatch, tmp_path):
    card = Card(f"GPU-{tmp_path.name}", "Old", (3, 0), 4 << 30)
    monkeypatch.setattr(discovery, "discover", lambda: Machine([card], 11040, "470.256.02"))


@pytest.mark.parametrize("setting", ["--writable", "BISECT_VRAM_SHARED"])
def test_auto_does_not_start_on_the_virtual_gpu(checkpoint, monkeypatch, capsys, setting):
    flags = ["--writable=ckpt"] * (setting == "--writable")
    if not flags:
        monkeypatch.setenv(setting, str(checkpoint.parent))
    for command, *words in COMMANDS.values():
        assert cli.main([command, *flags, *words]) == 2
        said = " ".join(capsys.readouterr().err.split())
        assert "--device virtual" in said and setting in said, said
    assert checkpoint.read_text() == "trained"
    assert cli.main(["measure", "repro", *flags, "--device=virtual", "--no-explain"]) == 0
    assert checkpoint.read_text() == "made up"


def test_auto_does_not_fall_back_to_it(checkpoint, stated, monkeypatch, tmp_path, capsys):
    install_old_card(monkeypatch, tmp_path)
    for name, version in (("torch", "2.4.0"), ("numpy", "1.26"), ("setuptools", "70")):
        stated.add(name, version)
    words = ["measure", "repro", "--with=torch==2.4.0", "--no-explain"]
    assert cli.main([*words, "--writable=ckpt"]) == 2
    said = " ".join(capsys.readouterr().err.split())
    assert "sm_30" in said and "--device virtual" in said
    assert cli.main(words) == 0 and "The virtual GPU is used" in capsys.readouterr().err
    assert checkpoint.read_text() == "trained"


def test_nor_does_it_use_it_with_credentials_for_a_bucket(checkpoint, capsys):
    assert cli.main(["measure", "repro", "--cloud-credentials"]) == 2
    assert "--device virtual" in capsys.readouterr().err


def test_the_cards_of_a_matrix_file_do_not_count_as_naming_it(checkpoint, monkeypatch, tmp_path, capsys):
    install_old_card(monkeypatch, tmp_path)
    Path("matrix.toml").write_text('repros = ["./repro"]\ncards = ["t4"]\n')
    assert cli.main(["matrix", "matrix.toml", "--writable=ckpt"]) == 2
    assert "virtual t4" in capsys.readouterr().err and checkpoint.read_text() == "trained"
