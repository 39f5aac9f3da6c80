"""``doctor``, and a whole measurement on the physical path, with the virtual GPU standing in for a card."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from msgspec.structs import replace
from support.devices import virtual
from support.versions import LocalIndex

from bisect_vram import cli
from bisect_vram.commands.doctor import figures
from bisect_vram.commands.doctor.compare import twin_of
from bisect_vram.devices.physical import discovery
from bisect_vram.results.result import DeviceInfo
from bisect_vram.support.errors import InputError
from bisect_vram.support.sizes import GIB, MIB


@pytest.fixture
def no_card(monkeypatch):
    monkeypatch.setattr(discovery, "NVML", "absent.so")
    monkeypatch.setattr(discovery, "CUDA", "absent.so")


def test_it_says_what_works(no_card, monkeypatch, capsys):
    with LocalIndex() as index:
        index.add("torch", "2.4.0")
        index.use(monkeypatch)
        assert cli.main(["doctor", "--json"]) == 0
    statuses = {check["name"]: check["status"] for check in json.loads(capsys.readouterr().out)["checks"]}
    assert [statuses[name] for name in ("virtual GPU", "physical card", "package index")] == ["ok", "unavailable", "ok"]


def test_an_environment_without_torch_cannot_measure(no_card, capsys):
    assert cli.main(["doctor", "--env", sys.executable]) == 125
    assert "No module named 'torch'" in capsys.readouterr().out


def test_comparing_needs_a_card_and_a_known_workload(no_card, capsys):
    assert cli.main(["doctor", "--compare"]) == 125
    assert "no NVIDIA driver" in capsys.readouterr().err
    assert cli.main(["doctor", "--compare", "resnet"]) == 2
    assert "convnet" in capsys.readouterr().err


@pytest.mark.slow
def test_a_card_is_checked_and_compared_with_its_twin(torch_env, tmp_path):
    words = ["doctor", "--compare", "convolutions", "bisection", "capacity", "--env", torch_env, "--out", tmp_path]
    with virtual("rtx3060", cards=2, environment=torch_env) as machine:
        machine.python = sys.executable
        ledger = str(machine.lease.folder)  # of the virtual GPU that stands in for the card
        variables = {"TMPDIR": ledger, "BISECT_VRAM_SHARED": ledger, "UV_OFFLINE": "1"}
        seen = machine.run("-m", "bisect_vram", *words, "--json", "--device", "cuda:1", **variables)
        charged = machine.lease.process_peak()
    assert (seen["physical"]["kind"], seen["virtual"]["name"], seen["failures"]) == ("physical", "sm_86x28", [])
    assert seen["checks"] == {"bisection": "ok", "recording": "ok", "capacity": "ok"}
    assert {figure["error"] for figure in seen["figures"]} == {0}
    real = {figure["metric"]: figure["physical"] for figure in seen["figures"]}
    assert real["context"] == 124 * MIB and real["peak@3x3-fp32-backward"] > real["peak@3x3-fp32-forward"]
    assert charged > real["reserved"] > 10**8

    [saved] = tmp_path.iterdir()
    assert str(saved) == seen["saved"] and saved.stat().st_size < 4000
    with pytest.raises(InputError, match="from the virtual GPU"):
        figures.load(saved)
    saved.write_text(saved.read_text().replace("Virtual ", ""))
    card = figures.load(saved)
    assert {metric: size for each in card.workloads.values() for metric, size in each.figures.items()} == real
    assert twin_of(card) == "rtx3060"


T4 = figures.CardFigures(
    card=DeviceInfo(kind="physical", name="Tesla T4", capacity=15 * GIB, capability="7.5"),
    multiprocessors=40,
    torch="2.4.0+cu121",
    workloads={"fragments": figures.Measured("another script", {"peak": MIB})},
)


def test_a_twin_has_the_cards_own_multiprocessors():
    assert (twin_of(T4), twin_of(replace(T4, multiprocessors=20))) == ("t4", "sm_75x20")


def test_saved_figures_replace_no_file_and_open_as_windows_saves_them(tmp_path):
    first, second = figures.save(T4, tmp_path), figures.save(T4, tmp_path)
    assert (first.name, second.name) == ("tesla-t4-torch-2.4.0-cu121.json", "tesla-t4-torch-2.4.0-cu121-2.json")
    second.write_text(second.read_text(), encoding="utf-16", newline="\r\n")
    assert figures.load(first) == figures.load(second) == T4
    first.write_text(first.read_text().replace(str(MIB), "0"))
    with pytest.raises(InputError, match="not a file of a card's figures.*workloads"):
        figures.load(first)


def test_the_benchmark_reads_a_cards_file_and_refuses_figures_of_an_older_workload(tmp_path):
    words = [sys.executable, Path(__file__).parents[2] / "benchmarks/fidelity.py", figures.save(T4, tmp_path)]
    done = subprocess.run(words, capture_output=True, text=True)
    assert done.returncode == 1 and "fragments is no longer the workload that the card ran" in done.stdout
