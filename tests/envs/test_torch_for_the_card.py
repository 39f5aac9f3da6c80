"""torch is chosen for the card and driver first. Real uv, a loopback index, and packages that state their figures."""

import socket
from datetime import datetime

import pytest
from msgspec.structs import replace
from support.versions import wheel

import bisect_vram
from bisect_vram.devices.physical import discovery
from bisect_vram.devices.physical.cards import Card, Machine
from bisect_vram.experiment.experiment import Experiment
from bisect_vram.support.errors import TransientError
from bisect_vram.workloads.workload import Workload

RTX_5090, H100 = ((12, 0), 13000, "580.82.07"), ((9, 0), 13000, "580.82.07")
RTX_4090, OLD_T4 = ((8, 9), 12020, "535.54.03"), ((7, 5), 11040, "470.256.02")
#: Each torch's date, CUDA runtime, torchvision and triton.
TORCHES = {
    "2.5.1": ("2024-10-29", "12.4.127", "0.20.1", "3.1.0"),
    "2.7.1": ("2025-06-04", "12.6.77", "0.22.1", "3.3.1"),
    "2.8.0": ("2025-08-06", "12.8.90", "0.23.0", "3.4.0"),
    "2.14.1": ("2026-09-30", "13.0.96", "0.29.1", "3.8.0"),
    "2.15.0": ("2026-10-28", "13.2.86", "0.30.0", "3.9.0"),
}
WORKLOAD = Workload(name="w", folder=".", requirements=["torch", "torchvision", "torchaudio", "bitsandbytes", "einops"])


@pytest.fixture
def machine(stated, monkeypatch, tmp_path):
    """Puts a card in the machine. PyTorch's own index is behind a proxy that refuses."""

    def publish(name, version, day, *requires, **files):
        stated.add(name, version, files, date=datetime.fromisoformat(day), requires=requires)

    for torch, (day, runtime, vision, triton) in TORCHES.items():
        publish("nvidia-cuda-runtime", runtime, day)
        publish("triton", triton, day)
        publish("torch", torch, day, f"nvidia-cuda-runtime=={runtime}", f"triton=={triton}", unused="")
        publish("torchvision", vision, day, f"torch=={torch}")
        publish("torchaudio", torch, day)  # Recent ones accept any torch.
    for version, day in (("0.44.1", "2024-09-30"), ("0.45.3", "2025-02-24"), ("0.50.0", "2026-07-25")):
        publish("bitsandbytes", version, day, "torch")
    for name, version, day in (("einops", "1", "2024-01-01"), ("einops", "2", "2025-01-01")):
        publish(name, version, day)
    for name in ("numpy", "setuptools"):
        publish(name, "1.0", "2024-01-01")
    for version, day, size in (("1.0", "2024-11-01", 100), ("1.1", "2024-11-02", 900)):
        code = f"import importlib.metadata as m\nassert m.version('torch') != 'BAD'\nMIB = {size}"
        publish("core", version, day, "torch", **{"core.py": code})
        publish("fussy", version, day, "torch", **{"core.py": code.replace("BAD", "2.8.0")})

    def install(capability, cuda, driver):
        card = Card(f"GPU-{tmp_path.name}", "Card", capability, 24 << 30)
        monkeypatch.setattr(discovery, "discover", lambda: Machine([card], cuda, driver))

    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        monkeypatch.setenv("HTTPS_PROXY", f"http://127.0.0.1:{refusing.getsockname()[1]}")
        monkeypatch.setenv("UV_HTTP_RETRIES", "0")
        monkeypatch.setattr("platform.machine", lambda: "x86_64")
        yield install


def resolved(as_of, *pins, device="cuda"):
    return Experiment(bisect_vram.Options(device=device, as_of=as_of, with_=list(pins))).resolve(WORKLOAD)


def said(holder):
    return " ".join(note.message for note in holder.notes)


def test_a_card_that_runs_the_torch_of_the_date_gets_it(machine):
    machine(*H100)
    lock = resolved("2024-11-18")
    assert (lock.packages["torch"], lock.packages["bitsandbytes"], lock.torch_backend) == ("2.5.1", "0.44.1", None)
    assert "torch" not in said(lock)


def test_a_new_card_gets_a_later_torch_and_only_the_packages_with_kernels_follow(machine):
    machine(*RTX_5090)
    lock = resolved("2024-11-18")
    wanted = {"torch": "2.8.0", "torchvision": "0.23.0", "triton": "3.4.0", "bitsandbytes": "0.45.3", "einops": "1"}
    assert wanted.items() <= lock.packages.items()
    for words in ("torch is 2.8.0, not 2.5.1", "sm_120", "torchvision 0.20.1 to 0.23.0", "bitsandbytes 0.44.1 to"):
        assert words in said(lock)
    assert resolved("2024-11-18", "torch==2.8.0", device="virtual").key == lock.key  # The report's command repeats it.


def test_an_old_driver_gets_an_earlier_torch_from_the_index_that_answers(machine):
    machine(*RTX_4090)
    lock = resolved("2026-11-01")
    assert (lock.packages["torch"], lock.packages["torchvision"], lock.torch_backend) == ("2.8.0", "0.23.0", None)
    assert lock.packages["torchaudio"] == "2.8.0"
    assert "driver for CUDA 13" in said(lock) and "cu126 build of torch 2.14.1" in said(lock)


def test_an_old_driver_gets_the_newest_torch_that_has_a_build_for_it(machine, monkeypatch, tmp_path):
    machine(*RTX_4090)
    (tmp_path / "wheels").mkdir()
    for name, version in (("torch", "2.8.0"), ("torch", "2.14.1+cu126"), ("torch", "2.15.0"), ("numpy", "2.0")):
        filename, data = wheel(name, version)
        (tmp_path / "wheels" / filename).write_bytes(data)
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("UV_FIND_LINKS", str(tmp_path / "wheels"))
    lock = Experiment(bisect_vram.Options(device="cuda")).resolve(replace(WORKLOAD, requirements=["torch"]))
    assert (lock.packages["torch"], lock.torch_backend) == ("2.14.1+cu126", "cu126")


@pytest.mark.parametrize(
    ("card", "package", "pins", "reason"),
    [
        (RTX_5090, "core", ["torch==2.5.1"], "no build of torch 2.5.1 has kernels for this card"),
        (RTX_5090, "core", ["bitsandbytes==0.44.1"], "no other torch"),
        (RTX_5090, "fussy", [], "torch is 2.8.0, not 2.5.1"),
        (OLD_T4, "core", [], "cu118 build of torch 2.5.1, and PyTorch's own index"),
    ],
)
def test_what_the_card_cannot_run_goes_to_the_virtual_gpu(machine, tmp_path, card, package, pins, reason):
    machine(*card)
    (tmp_path / "repro/repro.toml").write_text(f'script = "run.py"\nrequirements = ["torch", "{package}"]')
    result = bisect_vram.run(package, "1.0..1.1", "repro", options=bisect_vram.Options(with_=pins, explain=False))
    assert (result.device.kind, [change.after for change in result.changes]) == ("virtual", ["1.1"])
    assert reason in said(result) and "virtual" in result.command


def test_a_card_that_was_asked_for_is_not_given_up(machine):
    machine(*RTX_5090)
    options = bisect_vram.Options(device="cuda", with_=["torch==2.5.1"])
    result = bisect_vram.run("core", "1.0..1.1", "repro", options=options)
    assert (result.device.kind, bisect_vram.exit_code(result)) == ("physical", 125)
    assert "sm_120" in result.points[0].reason
    machine(*OLD_T4)
    with pytest.raises(TransientError, match="cu118"):
        bisect_vram.run("core", "1.0..1.1", "repro", options=options)


def test_a_pinned_torch_that_sets_the_date_gets_the_torchvision_that_followed_it(machine, stated):
    stated.add("torch", "2.6.0", date=datetime(2025, 1, 29, 10))
    stated.add("torchvision", "0.21.0", date=datetime(2025, 1, 30, 12), requires=["torch==2.6.0"])
    assert resolved(None, "torch==2.6.0", device="virtual").packages["torchvision"] == "0.21.0"
