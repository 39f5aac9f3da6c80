"""The cards that the virtual GPU can be."""

import platform
import re
from pathlib import Path

import pytest
from support.devices import virtual

from bisect_vram.devices.virtual.cards import CARDS, find_card
from bisect_vram.support.errors import Error
from bisect_vram.support.sizes import GIB, MIB

MANUAL = (Path(__file__).parents[2] / "docs/internals/virtual-gpu.md").read_text()


def test_the_manual_lists_each_card_as_it_is():
    for name, card in CARDS.items():
        assert f"| `{name}` | sm_{card.architecture} | {card.memory / GIB:.2f} | {card.processors} |" in MANUAL
        assert f"| {card.processors} | {card.memory_clock} | {card.bus_width} | {card.context() // MIB} |" in MANUAL


def test_each_card_has_a_source_for_its_memory():
    rows = re.findall(r"^\| `([\w-]+)` \| sm_.*\| \[.+\]\(https://.+\) \|$", MANUAL, re.MULTILINE)
    assert rows == list(CARDS)


def test_a_torch_that_a_real_card_cannot_run_gives_no_figures(bench):
    assert "torch 2.4.0 has kernels for a real b200" in bench.measure(device="virtual:b200").reason
    assert bench.measure(device="virtual:sm_100").status == "ok"


def test_on_arm_it_says_at_once_that_it_cannot_run(bench, monkeypatch):
    monkeypatch.setattr(platform, "machine", lambda: "aarch64")
    with pytest.raises(Error, match="needs x86-64, and on aarch64"):
        bench.measure()
    assert not list(bench.cache.glob("v1/envs/*"))


def test_a_new_card_does_not_change_those_named_by_architecture():
    counts = {number: find_card(f"sm_{number}").processors for number in (75, 80, 86, 89, 90, 100, 120)}
    assert counts == {75: 40, 80: 108, 86: 82, 89: 128, 90: 132, 100: 108, 120: 108}


def test_a_card_named_by_architecture_may_state_its_multiprocessors():
    assert find_card("sm_86x28")._replace(title="", processors=82) == find_card("sm_86")._replace(title="")
    assert find_card("sm_86x28").context() == find_card("rtx3060").context()


@pytest.mark.parametrize(("card", "published"), [("rtx3090", 256), ("sm_89x142", 426), ("h200", 520)])
def test_the_context_is_that_of_the_real_card_and_a_fifth_for_kernels(card, published):
    assert find_card(card).context(12080) / MIB == pytest.approx(1.2 * published, abs=4)
    assert find_card(card).context(11060) / MIB == pytest.approx(published + 800, abs=4)


@pytest.mark.parametrize(
    ("card", "capacity", "context", "bus"),
    [
        ("sm_89x76", 16 * GIB, 286, [10501000, 384]),
        ("t4", None, 135, [5001000, 256]),
        ("h100", None, 624, [2619000, 5120]),
        ("h100", 40 * GIB, 315, [2619000, 5120]),
    ],
)
def test_a_process_finds_its_cards_context_and_memory_bus(card, capacity, context, bus):
    code = """
import ctypes as c
cuda, free, total, clock, width = c.CDLL(None), c.c_size_t(), c.c_size_t(), c.c_int(), c.c_int()
cuda.cudaMemGetInfo(c.byref(free), c.byref(total))
cuda.cudaDeviceGetAttribute(c.byref(clock), 36, 0), cuda.cudaDeviceGetAttribute(c.byref(width), 37, 0)
print([total.value - free.value >> 20, clock.value, width.value])
"""
    with virtual(card, capacity) as machine:
        assert machine.run("-c", code) == [context, *bus]


@pytest.mark.parametrize(
    ("card", "cuda", "noted"), [("b200", 12.6, True), ("rtx5090", 12.8, False), ("h200", 12.6, False)]
)
def test_a_torch_that_is_too_old_for_the_card_is_noted(tmp_path, card, cuda, noted):
    torch = tmp_path / "lib/python3.11/site-packages/torch"
    torch.mkdir(parents=True)
    (torch / "version.py").write_text(f"cuda = '{cuda}'\n")
    with virtual(card, environment=tmp_path) as machine:
        assert ("built for CUDA 12.6 and has no kernels for sm_100" in machine.notes("no-kernels")) is noted
