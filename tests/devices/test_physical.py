"""The physical device, through the real pynvml, against a small NVML compiled here."""

import ctypes
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

import pynvml
import pytest
from support.devices import Recorded, virtual

from bisect_vram import devices
from bisect_vram.devices.physical import survey
from bisect_vram.devices.physical.builds import Builds
from bisect_vram.guest import pin_cards
from bisect_vram.support.compiler import compile_library
from bisect_vram.support.errors import Error, InputError, Unresolvable
from bisect_vram.support.sizes import GIB, MIB

NO_FIGURE = -1
OURS, STRANGER = 500, 900


class Card(ctypes.Structure):
    _fields_ = [
        *((name, ctypes.c_char * 48) for name in ("uuid", "name")),
        *((name, ctypes.c_int64) for name in ("total", "used", "parent", "lost", "count")),
        *((name, ctypes.c_int64 * 4) for name in ("pids", "bytes")),
    ]

    def run(self, processes):
        self.count = len(processes)
        self.pids[: self.count], self.bytes[: self.count] = list(processes), list(processes.values())


class Driver:
    def __init__(self, library):
        self.cards, self.count = (Card * 8).in_dll(library, "cards"), 0
        self.start_error = ctypes.c_int.in_dll(library, "start_error")
        self.start_error.value = 0
        ctypes.memset(self.cards, 0, ctypes.sizeof(self.cards))

    def add(self, uuid, name="Big", total=24 * GIB, **fields):
        self.cards[self.count] = Card(uuid.encode(), name.encode(), total, **fields)
        self.count += 1
        return self.cards[self.count - 1]


@pytest.fixture(scope="module")
def stand_in(tmp_path_factory):
    path = tmp_path_factory.mktemp("nvml") / "stand-in.so"
    compile_library(["-fvisibility=default", Path(__file__).with_name("nvml_stand_in.c"), "-o", path], Recorded())
    return path


@pytest.fixture
def driver(stand_in, monkeypatch, tmp_path):
    library = ctypes.CDLL(str(stand_in))
    monkeypatch.setattr(survey, "NVML", str(stand_in))
    monkeypatch.setattr(survey, "CUDA", str(tmp_path / "absent.so"))
    monkeypatch.setattr(pynvml, "nvmlLib", library)
    monkeypatch.setattr(pynvml, "_nvmlGetFunctionPointer_cache", {})
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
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
def test_cards_are_handed_on_by_uuid(driver, monkeypatch, visible, spec, uuid):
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


def test_capacity_caps_the_allocator(driver):
    driver.add("GPU-a")
    with lease(capacity=16 * GIB) as taken:
        assert taken.memory_limit == 16 * GIB - 200 * MIB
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


def test_a_card_that_shares_the_hosts_memory(driver):
    driver.add("GPU-a", "GB10", total=0)
    with lease() as taken:
        assert ("Not Supported" in taken.process_peak(), taken.notes()) == (True, [])


def test_memory_in_use_warns_even_when_no_process_is_listed(driver):
    driver.add("GPU-a", used=6 * GIB)
    progress = Recorded()
    with lease(progress=progress) as taken:
        assert "6.00 GiB" in progress.warned[0] and taken.notes()[0].kind == "shared-card"


def test_a_card_is_waited_for_until_its_holder_dies(driver, tmp_path):
    driver.add("GPU-a")
    code = (
        "import sys; from bisect_vram.devices.physical import cards, locks\n"
        "from bisect_vram.support.progress import Progress\n"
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
    with subprocess.Popen([sys.executable, "-c", code], env={"TMPDIR": str(tmp_path)}, **pipes) as holder:
        holder.stdout.readline()
        thread = threading.Thread(target=take, daemon=True)
        thread.start()
        assert waiting.wait(120) and not got
        holder.kill()
    thread.join(120)
    assert len(got) == 1


def test_cuda_is_asked_where_nvml_is_missing():
    code = (
        "import json; from bisect_vram.devices.physical import survey; survey.NVML = 'absent.so';"
        "print(json.dumps([[card.name, card.memory, card.uuid[:6]] for card in survey.survey().cards]))"
    )
    with virtual("t4", GIB, 2) as machine:
        seen = machine.run("-c", code, CUDA_VISIBLE_DEVICES="1,0")
    assert seen == [["Virtual Tesla T4", GIB, "GPU-01"], ["Virtual Tesla T4", GIB, "GPU-00"]]


@pytest.mark.parametrize(
    ("wanted", "given"),
    [("3", "GPU-b"), ("0,1", "GPU-a,GPU-b"), ("1,1,1", "GPU-b,GPU-a"), ("GPU-z", "GPU-a"), ("", ""), ("-1", "")],
)
def test_a_script_stays_on_its_reserved_cards(wanted, given):
    assert pin_cards.within(["GPU-a", "GPU-b"], wanted) == given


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
