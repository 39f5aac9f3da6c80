"""The physical device, through the real pynvml, against a small NVML compiled here."""

import ctypes
import os
import subprocess
import sys
import threading
from types import SimpleNamespace

import pynvml
import pytest
from support.bench import answers
from support.devices import Recorded, virtual
from support.nvml import Driver, compile_nvml

from bisect_vram import devices
from bisect_vram.devices.physical import caps, discovery, locks
from bisect_vram.devices.physical.builds import Builds
from bisect_vram.devices.physical.cards import Card, Machine
from bisect_vram.guest import pin_cards
from bisect_vram.support.errors import Error, InputError, Unresolvable
from bisect_vram.support.sizes import GIB, MIB

NO_FIGURE = -1
OURS, STRANGER = 500, 900


@pytest.fixture(scope="module")
def stand_in(tmp_path_factory):
    return compile_nvml(tmp_path_factory.mktemp("nvml"))


@pytest.fixture
def driver(stand_in, monkeypatch, tmp_path):
    library = ctypes.CDLL(str(stand_in))
    monkeypatch.setattr(discovery, "NVML", str(stand_in))
    monkeypatch.setattr(discovery, "CUDA", str(tmp_path / "absent.so"))
    monkeypatch.setattr(pynvml, "nvmlLib", library)
    monkeypatch.setattr(pynvml, "_nvmlGetFunctionPointer_cache", {})
    monkeypatch.setattr(locks, "PREFIX", f"test-{os.getpid()}")
    for name in ("CUDA_VISIBLE_DEVICES", "NCCL_P2P_DISABLE", "NCCL_IB_DISABLE"):
        monkeypatch.delenv(name, raising=False)
    return Driver(library)


def lease(spec="cuda", count=1, capacity=None, progress=None):
    progress = progress or Recorded()
    return devices.choose(spec, capacity, progress).lease([], count, progress)


def leased(spec="cuda", count=1):
    with lease(spec, count) as taken:
        return taken.variables["CUDA_VISIBLE_DEVICES"]


def test_auto_says_what_it_chose_and_why(driver):
    driver.add("GPU-a")
    progress = Recorded()
    info = devices.choose("auto", None, progress).info
    assert (info.kind, info.capacity, info.capability, info.driver) == ("physical", 24 * GIB, "8.6", "550.54")
    driver.start_error.value = pynvml.NVML_ERROR_LIB_RM_VERSION_MISMATCH
    assert devices.choose("auto", None, progress).info.kind == "virtual"
    assert "Big" in progress.said[0] and "virtual a100" in progress.said[1] and "mismatch" in progress.said[1]
    with pytest.raises(Error, match="no card to use.*mismatch"):
        devices.choose("cuda", None, progress)


def test_neither_device_is_one_error_with_both_reasons(driver, monkeypatch):
    monkeypatch.setattr("resource.getrlimit", lambda _: (8 * GIB, 8 * GIB))
    with pytest.raises(Error, match="lists no card.*address space") as caught:
        devices.choose("auto", None, Recorded())
    assert "ulimit" in caught.value.hint


@pytest.mark.parametrize(
    ("visible", "spec", "uuid"),
    [
        ("2,0", "cuda", "GPU-cc"),
        ("2,0", "cuda:1", "GPU-aa"),
        ("GPU-b", "cuda:0", "GPU-bb"),
        ("1,7,0", "cuda", "GPU-bb"),
    ],
)
def test_cards_that_cuda_does_not_number_are_handed_on_by_uuid(driver, monkeypatch, visible, spec, uuid):
    for name in ("GPU-aa", "GPU-bb", "GPU-cc"):
        driver.add(name)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert leased(spec) == uuid


def test_hidden_missing_and_too_few_cards(driver, monkeypatch):
    driver.add("GPU-a")
    with pytest.raises(InputError, match="no cuda:1"):
        leased("cuda:1")
    with pytest.raises(Error, match="needs 2 cards"):
        leased(count=2)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    with pytest.raises(Error, match="hides every card"):
        leased()


def test_only_like_and_working_cards_are_pooled_and_idle_ones_come_first(driver):
    driver.add("GPU-lost", lost=1)
    driver.add("GPU-busy").run({STRANGER: GIB})
    driver.add("GPU-small", "Small", 8 * GIB)
    driver.add("GPU-idle")
    assert devices.choose("cuda", None, Recorded()).slots == 1
    assert (leased(), leased(count=2)) == ("GPU-idle", "GPU-busy,GPU-idle")


def test_a_mig_instance_is_a_card(driver):
    driver.add("GPU-a")
    driver.add("MIG-1", "Slice", 5 * GIB, parent=1)
    second = driver.add("MIG-2", "Slice", 5 * GIB, parent=1)
    assert devices.choose("cuda", None, Recorded()).info.capacity == 5 * GIB
    with lease("cuda:1") as taken:
        second.run({OURS: GIB})
        taken.poll([OURS])
        assert (taken.variables["CUDA_VISIBLE_DEVICES"], taken.process_peak()) == ("MIG-2", GIB)


def cap_of(taken):
    return dict(taken.guests).get("cap")


def test_capacity_is_what_cuda_can_use(driver):
    driver.add("GPU-a", total=81920 * MIB, reserved=870 * MIB)
    assert devices.choose("cuda", None, Recorded()).info.capacity == 81050 * MIB
    with pytest.raises(InputError, match="more than the 79"):
        lease(capacity=80 * GIB)


def test_under_wsl_a_run_is_capped_at_what_windows_leaves(driver, monkeypatch):
    card = driver.add("GPU-a", used=700 * MIB)
    with lease() as taken:
        assert cap_of(taken) is None
    monkeypatch.setattr(caps, "WSL_DEVICE", os.devnull)
    for used in (700 * MIB, 3 * GIB):
        card.used = used
        with lease() as taken:
            assert cap_of(taken) == {"capacity": 24 * GIB, "limit": 24 * GIB - used - 512 * MIB}
            assert taken.shared == (used > GIB)


@pytest.mark.parametrize("capacity", [None, 128 * GIB])
def test_a_run_never_gets_more_of_the_hosts_memory_than_is_free(driver, monkeypatch, capacity):
    driver.add("GPU-a", "GB10", total=0)
    spark = Machine([Card("GPU-a", "GB10", (12, 1), 128 * GIB, integrated=True)])
    monkeypatch.setattr(discovery, "_ask_cuda", lambda *_: spark)
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=40 * GIB))
    with lease(capacity=capacity) as taken:
        assert cap_of(taken) == {"capacity": capacity or 96 * GIB, "limit": 39 * GIB - 512 * MIB}
        assert taken.shared and "39.0" in taken.notes()[0].message


def test_capacity_caps_the_allocator(driver):
    driver.add("GPU-a")
    with lease(capacity=16 * GIB) as taken:
        assert cap_of(taken) == {"capacity": 16 * GIB, "limit": 16 * GIB - 200 * MIB}
    with pytest.raises(InputError, match="more than the 24"):
        lease(capacity=25 * GIB)


@pytest.mark.parametrize(
    ("listed", "peak", "shared"),
    [
        ({OURS: 3 * GIB}, 3 * GIB, False),
        ({OURS: GIB, STRANGER: 5 * GIB}, GIB, True),
        ({OURS: NO_FIGURE}, "WSL", False),
        ({OURS: 0}, "0 bytes", False),
        ({STRANGER: GIB}, "outside this container", False),
        ({STRANGER: GIB, STRANGER + 1: GIB}, "outside this container", True),
        ({}, "never listed", False),
    ],
)
def test_what_nvml_charges_to_a_run(driver, listed, peak, shared):
    card = driver.add("GPU-a")
    with lease() as taken:
        card.run(listed)
        taken.poll([])  # NVML may see a process before the harness does.
        card.run({})
        taken.poll([OURS])
        assert peak in taken.process_peak() if isinstance(peak, str) else taken.process_peak() == peak
        assert [note.kind for note in taken.notes()] == ["shared-card"] * shared
        assert taken.shared == shared


@pytest.mark.parametrize("outlasts", [False, True])
def test_in_a_container_the_runs_own_processes_are_not_taken_for_strangers(driver, outlasts):
    card = driver.add("GPU-a")
    with lease() as taken:
        for on_the_host, ours in (([901], [1]), ([902], [2]), ([902, 903, 904], [2, 3, 4])):
            card.run(dict.fromkeys(on_the_host, GIB))
            taken.poll(ours)
        card.run({904: GIB} if outlasts else {})
        assert [note.kind for note in taken.notes()] == ["shared-card"] * outlasts


def test_a_card_that_shares_the_hosts_memory(driver):
    driver.add("GPU-a", "GB10", total=0)
    with lease() as taken:
        assert ("Not Supported" in taken.process_peak(), taken.notes()) == (True, [])


def test_memory_in_use_warns_even_when_no_process_is_listed(driver):
    driver.add("GPU-a", used=6 * GIB)
    progress = Recorded()
    with lease(progress=progress) as taken:
        assert "6.00 GiB" in progress.warned[0] and taken.notes()[0].kind == "shared-card"


@pytest.mark.parametrize(
    ("used", "capacity", "status"), [(1536 * MIB, None, "oom"), (20 * GIB, None, "failed"), (20 * GIB, 3 * GIB, "oom")]
)
def test_running_out_on_a_card_that_others_fill_is_no_verdict(driver, bench, used, capacity, status):
    driver.add("GPU-a", used=used)
    bench.write("raise RuntimeError('CUDA out of memory.')")
    point = bench.measure(device="cuda", capacity=capacity, explain=False)
    assert (point.status, "other processes" in point.reason, answers(bench)) == (status, status == "failed", 0)


def test_a_card_is_waited_for_until_its_holder_dies_whatever_its_tmpdir(driver, tmp_path):
    driver.add("GPU-a")
    code = (
        "import sys; from bisect_vram.devices.physical import cards, locks\n"
        f"from bisect_vram.support.progress import Progress; locks.PREFIX = {locks.PREFIX!r}\n"
        "with locks.reserve([cards.Card('GPU-a', '', (8, 6), 0)], 1, Progress()): print(flush=True); sys.stdin.read()"
    )
    waiting, got = threading.Event(), []

    class Watching(Recorded):
        def task(self, title):
            waiting.set()
            return super().task(title)

    def take():
        with lease(progress=Watching()):
            got.append(holder.poll())

    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code], env=os.environ | {"TMPDIR": str(tmp_path)}, **pipes) as holder:
        holder.stdout.readline()
        thread = threading.Thread(target=take, daemon=True)
        thread.start()
        assert waiting.wait(120) and not got
        holder.kill()
    thread.join(120)
    assert len(got) == 1


def test_cuda_is_asked_where_nvml_is_missing():
    code = (
        "import json; from bisect_vram.devices.physical import discovery; discovery.NVML = 'absent.so';"
        "print(json.dumps([[card.name, card.memory, card.uuid[:6]] for card in discovery.discover().cards]))"
    )
    with virtual("t4", GIB, 2) as machine:
        seen = machine.run("-c", code, CUDA_VISIBLE_DEVICES="1,0")
    assert seen == [["Virtual Tesla T4", GIB, "GPU-01"], ["Virtual Tesla T4", GIB, "GPU-00"]]


def test_cards_are_handed_on_by_cudas_own_numbers():
    code = (
        "import json; from bisect_vram import devices, Progress\n"
        "with devices.choose('cuda:0', None, Progress()).lease([], 1, Progress()) as lease:\n"
        "    print(json.dumps(lease.variables))"
    )
    with virtual("t4", GIB, 3) as machine:
        seen = machine.run("-c", code, CUDA_VISIBLE_DEVICES="GPU-02766972-7475,0")
    assert seen == {"CUDA_VISIBLE_DEVICES": "2", "CUDA_DEVICE_ORDER": "PCI_BUS_ID"}


@pytest.mark.parametrize(
    ("reserved", "wanted", "given"),
    [
        ("GPU-a,GPU-b", "3", "GPU-b"),
        ("GPU-a,GPU-b", "1,1,1", "GPU-b,GPU-a"),
        ("GPU-a,GPU-b", "GPU-z", "GPU-a"),
        ("4,6", "0,1", "4,6"),
        ("4,6", "6", "6"),
        ("4,6", "GPU-b", "6"),
        ("1,2", "1,2", "1,2"),
        ("1,2", "0", "2"),  # and "1" is card 1, so two workers that count from 0 get a card each
        ("1,2", "", ""),
        ("1,2", "-1", ""),
    ],
)
def test_a_script_stays_on_its_reserved_cards(reserved, wanted, given):
    assert pin_cards.within({"cards": reserved.split(","), "uuids": ["GPU-a", "GPU-b"]}, wanted) == given


@pytest.mark.parametrize("version", ["470.256.02", "535.54.03", "580.82.07"])
def test_every_driver_lists_processes(driver, version):
    driver.install(version, 11040, 75)
    card = driver.add("GPU-a")
    with lease() as taken:
        card.run({STRANGER: GIB, OURS: 3 * GIB})
        taken.poll([OURS])
        assert taken.process_peak() == 3 * GIB


@pytest.mark.parametrize(("name", "count", "told"), [("RTX 4090", 2, True), ("RTX 4090", 1, False), ("H100", 2, False)])
def test_nccl_is_told_that_rtx_40_cards_have_no_links(driver, monkeypatch, name, count, told):
    for number in range(count):
        driver.add(f"GPU-{number}", f"NVIDIA {name}")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")  # accelerate counts the hidden ones too.
    monkeypatch.setenv("NCCL_IB_DISABLE", "0")
    with lease() as taken:
        given = [taken.variables.get(name) for name in ("NCCL_P2P_DISABLE", "NCCL_IB_DISABLE")]
    assert given == (["1", "0"] if told else [None, None])


@pytest.mark.parametrize(
    ("torch", "driver_cuda", "capability", "backend"),
    [
        ("2.4.0", 12020, (8, 6), None),
        ("2.4.0", 11080, (7, 5), "cu118"),
        ("2.0.1", 13000, (9, 0), "cu118"),
        ("2.7.1", 12080, (12, 0), "cu128"),
        ("2.8.0", 12040, (6, 1), "cu126"),
        ("2.12.1", 12040, (8, 9), "cu126"),
        ("2.14.0", 13000, (9, 0), None),
        ("2.14.0", 12020, (8, 9), "cu126"),
        ("2.16.0", 13000, (7, 5), None),
    ],
)
def test_the_build_suits_the_driver_and_the_card(torch, driver_cuda, capability, backend):
    assert Builds(driver_cuda, capability, "x86_64").backend_for(torch) == backend


@pytest.mark.parametrize(("torch", "backend"), [("2.5.1", "cu124"), ("2.7.1", "cu128"), ("2.11.0", None)])
def test_arm_has_builds_of_its_own(torch, backend):
    assert Builds(13000, (9, 0), "aarch64").backend_for(torch) == backend


@pytest.mark.parametrize(
    ("torch", "machine", "reason"),
    [
        ("2.4.0", Builds(13000, (12, 0), "x86_64"), "sm_120"),
        ("2.16.0", Builds(12040, (8, 0), "x86_64"), "CUDA 13.*CUDA 12.4"),
        ("2.3.1", Builds(13000, (9, 0), "aarch64"), "sm_90"),
        ("2.11.0", Builds(13000, (7, 5), "aarch64"), "sm_75"),
    ],
)
def test_no_suitable_build_names_the_reason(torch, machine, reason):
    with pytest.raises(Unresolvable, match=reason):
        machine.backend_for(torch)
