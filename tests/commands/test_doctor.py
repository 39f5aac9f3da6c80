"""``doctor``, and a whole measurement on the physical path, with the virtual GPU standing in for a card."""

import json
import sys

import pytest
from support.devices import virtual
from support.versions import LocalIndex

from bisect_vram import cli
from bisect_vram.devices.physical import survey


@pytest.fixture
def no_card(monkeypatch):
    monkeypatch.setattr(survey, "NVML", "absent.so")
    monkeypatch.setattr(survey, "CUDA", "absent.so")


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
def test_a_card_is_compared_with_its_twin(torch_env):
    words = ["doctor", "--compare", "convnet", "--env", torch_env, "--json", "--device", "cuda:1"]
    with virtual("rtx3090", cards=2, environment=torch_env) as machine:
        machine.python = sys.executable
        ledger = str(machine.lease.folder)  # of the virtual GPU that stands in for the card
        seen = machine.run("-m", "bisect_vram", *words, TMPDIR=ledger, BISECT_VRAM_SHARED=ledger)
        charged = machine.lease.process_peak()
    assert (seen["physical"]["kind"], seen["virtual"]["name"], seen["failures"]) == ("physical", "sm_86", [])
    figures = {figure["metric"]: figure for figure in seen["figures"]}
    assert {metric: figure["error"] for metric, figure in figures.items()} == dict.fromkeys(figures, 0)
    assert len(figures) == 3 and charged > figures["reserved"]["physical"] > 10**8
