"""Real torch on the physical path, with the virtual GPU in the cards' place."""

import os
import sys
from pathlib import Path

import pynvml
import pytest
from support.devices import virtual

import bisect_vram
from bisect_vram import Options
from bisect_vram.devices.physical import caps, discovery, locks
from bisect_vram.devices.physical.cards import Card, Machine
from bisect_vram.guest.probe import failure
from bisect_vram.runs import variables
from bisect_vram.support.compiler import compile_library
from bisect_vram.support.progress import Progress
from bisect_vram.support.sizes import GIB, MIB

SCRIPT = """
import os, sys, torch
assert [int(card) for card in os.environ["CUDA_VISIBLE_DEVICES"].split(",")] == [0, 1]
assert torch.empty(1, device="cuda").device.index == 0
free, total = torch.cuda.mem_get_info(1)
assert total == torch.cuda.get_device_properties(1).total_memory == 1 << 30 and free == total - (16 << 20)
held = torch.empty(512 << 20, dtype=torch.uint8, device="cuda:1")
assert torch.cuda.mem_get_info(1)[0] == free - (512 << 20)

sys.path.append(sys.argv[1])
import pynvml
pynvml.nvmlInit()
assert pynvml.nvmlDeviceGetMemoryInfo(pynvml.nvmlDeviceGetHandleByIndex(1)).free < 512 << 20

torch.cuda.set_per_process_memory_fraction(1.0, 1)
torch.empty(600 << 20, dtype=torch.uint8, device="cuda:1")
"""
#: As on Jetson and MIG, it will not say who uses the card.
SILENT_NVML = "".join(
    f"int nvml{name}(void) {{ return {status}; }}"
    for name, status in (
        ("Init_v2", 0),
        ("DeviceGetHandleByPciBusId_v2", 0),
        ("DeviceGetNvLinkRemoteDeviceType", 3),
        ("DeviceGetNvLinkRemotePciInfo_v2", 3),
        ("DeviceGetComputeRunningProcesses", 3),
    )
)


@pytest.mark.slow
def test_two_capped_cards_beside_a_toolkit_on_the_library_path(torch_env, tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    (tmp_path / "empty.c").write_text("")
    compile_library([tmp_path / "empty.c", "-o", tmp_path / "libnvJitLink.so.12"], Progress())
    words = ["measure", tmp_path / "script.py", "--env", torch_env, "--cards=2", "--capacity=1GiB", "--no-explain"]
    with virtual("rtx4090", cards=2, environment=torch_env) as machine:
        machine.python, ledger = sys.executable, str(machine.lease.folder)
        path = f"{tmp_path}:{machine.variables['LD_LIBRARY_PATH']}"
        words += ["--json", f"--out={tmp_path / 'out'}", "--", Path(pynvml.__file__).parent]
        result = machine.run("-m", "bisect_vram", *words, LD_LIBRARY_PATH=path, BISECT_VRAM_SHARED=ledger)
    [point] = result["points"]
    assert (result["device"]["kind"], point["status"]) == ("physical", "oom"), point["reason"]


@pytest.fixture
def measure_on(torch_env, tmp_path, monkeypatch):
    """Measures on a card that says it has 1 GiB, and hands out 24 without complaint."""

    def measure(script, integrated=False, libraries=""):
        card = Card("GPU-00", "Roomy", (8, 9), GIB, integrated)
        monkeypatch.setattr(discovery, "discover", lambda: Machine([card], 13000))
        monkeypatch.setattr(locks, "PREFIX", str(tmp_path))
        (tmp_path / "script.py").write_text(script)
        with virtual("rtx4090", environment=torch_env) as machine:
            for name, value in machine.lease.variables.items():
                monkeypatch.setenv(name, libraries + value if name == "LD_LIBRARY_PATH" else value)
            monkeypatch.setenv("BISECT_VRAM_SHARED", str(machine.lease.folder))
            return bisect_vram.measure(tmp_path / "script.py", env=torch_env, options=Options(explain=False))

    return measure


@pytest.mark.slow
def test_on_a_jetson_a_run_is_capped_and_a_failed_nvml_assertion_is_out_of_memory(measure_on, tmp_path):
    (tmp_path / "nvml.c").write_text(SILENT_NVML)
    compile_library(["-fvisibility=default", tmp_path / "nvml.c", "-o", tmp_path / "libnvidia-ml.so.1"], Progress())
    script = "import torch\ntorch.empty(600 << 20, dtype=torch.uint8, device='cuda')"
    result = measure_on(script, integrated=True, libraries=f"{tmp_path}:")
    [point] = result.points
    assert (result.device.capacity, point.status) == (512 * MIB, "oom") and "NVML_SUCCESS" in point.reason


@pytest.mark.slow
def test_under_wsl_a_spill_is_out_of_memory_even_if_caught_under_the_async_backend(measure_on, monkeypatch):
    monkeypatch.setattr(caps, "WSL_DEVICE", os.devnull)
    monkeypatch.setenv("PYTORCH_CUDA_ALLOC_CONF", "backend:cudaMallocAsync")
    script = """
import contextlib, torch
torch.empty(1, device="cuda")
with contextlib.suppress(torch.cuda.OutOfMemoryError):
    torch.empty(2 << 30, dtype=torch.uint8, device="cuda")
"""
    [point] = measure_on(script).points
    assert point.status == "oom" and "Allocation on device" in point.reason, point.reason


@pytest.mark.parametrize(
    ("message", "ran_out"),
    [
        ("CUDA driver error: out of memory", True),
        ("Triton Error [CUDA]: out of memory", True),
        ("NCCL error ... Last error: Cuda failure 2 'out of memory'", True),
        ("cuDNN error: CUDNN_STATUS_ALLOC_FAILED", True),
        ("cuFFT error: CUFFT_ALLOC_FAILED", True),
        ("Allocation on device 0 would exceed allowed memory. (out of memory)", True),
        ('NVML_SUCCESS == DriverAPI::get()->nvmlInit_v2_() INTERNAL ASSERT FAILED at "CUDACachingAllocator.cpp"', True),
        ('NVML_SUCCESS == r INTERNAL ASSERT FAILED at "PeerToPeerAccess.cpp":83', False),
        ("DefaultCPUAllocator: out of memory", False),
    ],
)
def test_the_wordings_of_running_out(message, ran_out):
    assert failure.describe(RuntimeError(message))["status"] == ("oom" if ran_out else "failed")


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
