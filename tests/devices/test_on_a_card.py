"""Real torch on the physical path, with the virtual GPU in the cards' place."""

import sys

import pytest
from support.devices import virtual

from bisect_vram.runs import variables
from bisect_vram.support.compiler import compile_library
from bisect_vram.support.progress import Progress

SCRIPT = """
import os, torch
assert [int(card) for card in os.environ["CUDA_VISIBLE_DEVICES"].split(",")] == [0, 1]
assert torch.empty(1, device="cuda").device.index == 0
torch.empty(2 << 30, dtype=torch.uint8, device="cuda:1")
"""


@pytest.mark.slow
def test_two_capped_cards_beside_a_toolkit_on_the_library_path(torch_env, tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    (tmp_path / "empty.c").write_text("")
    compile_library([tmp_path / "empty.c", "-o", tmp_path / "libnvJitLink.so.12"], Progress())
    words = ["measure", tmp_path / "script.py", "--env", torch_env, "--cards=2", "--capacity=1GiB", "--no-explain"]
    with virtual("rtx4090", cards=2, environment=torch_env) as machine:
        machine.python, ledger = sys.executable, str(machine.lease.folder)
        path = f"{tmp_path}:{machine.variables['LD_LIBRARY_PATH']}"
        words += ["--json", f"--out={tmp_path / 'out'}"]
        result = machine.run("-m", "bisect_vram", *words, LD_LIBRARY_PATH=path, BISECT_VRAM_SHARED=ledger)
    [point] = result["points"]
    assert (result["device"]["kind"], point["status"]) == ("physical", "oom"), point["reason"]


def test_the_driver_stays_on_the_library_path_when_the_active_environment_is_taken_off(tmp_path, monkeypatch):
    (tmp_path / "nvidia").mkdir()
    (tmp_path / "nvidia/libcuda.so.1").touch()
    monkeypatch.setenv("CONDA_PREFIX", str(tmp_path))
    monkeypatch.setenv("LD_LIBRARY_PATH", f"{tmp_path}/lib:{tmp_path}/nvidia:/opt/lib")
    assert variables.inherited(tmp_path / "python")["LD_LIBRARY_PATH"] == f"{tmp_path}/nvidia:/opt/lib"


def test_a_run_is_not_reused_under_another_library_path(bench, monkeypatch):
    for path in ("/opt/one", "/opt/one", "/opt/another"):
        monkeypatch.setenv("LD_LIBRARY_PATH", path)
        bench.measure(explain=False)
    assert len(bench.tally) == 2
