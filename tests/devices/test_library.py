"""The virtual GPU's library, called by hand."""

import pytest
from support.devices import SCRIPTS, Recorded, virtual

from bisect_vram import devices
from bisect_vram.devices.virtual import library
from bisect_vram.support.errors import InputError
from bisect_vram.support.sizes import GIB, MIB

BY_HAND = SCRIPTS / "cuda_by_hand.py"


def test_addresses_descend_and_holes_are_reused():
    with virtual() as machine:
        assert machine.run(BY_HAND, "addresses") == [2, -2, 6]


def test_each_card_has_its_capacity_less_a_context():
    with virtual(capacity=GIB, cards=2) as machine:
        assert machine.run(BY_HAND, "limits") == {
            **{"at first": 1008, "too much": False, "error": 2, "all of it": True},
            **{"other card": 1008, "paged": 0, "paging makes room": True},
        }
        assert machine.lease.process_peak() == GIB


@pytest.mark.parametrize(
    ("cards", "visible", "count"),
    [(1, "3", 1), (1, "0,1,2,3", 1), (2, "4, 5", 2), (2, "1", 1), (1, "GPU-1a2b", 1), (1, "", 0), (2, "-1,0", 0)],
)
def test_a_script_finds_the_cards_that_it_pins(cards, visible, count):
    with virtual(cards=cards) as machine:
        assert machine.run(BY_HAND, "devices", CUDA_VISIBLE_DEVICES=visible) == count


def test_processes_share_a_card_until_one_is_killed():
    with virtual(capacity=GIB) as machine:
        assert machine.run(BY_HAND, "sharing") == [[892, [16, 116]], [1008, [16]]]
        assert machine.lease.process_peak() == 116 * MIB


def test_managed_memory_takes_room_but_is_charged_to_no_process():
    with virtual(capacity=GIB) as machine:
        assert machine.run(BY_HAND, "paging") == [408, [116]]
        assert machine.lease.process_peak() == 116 * MIB


def test_there_are_addresses_for_expandable_segments_on_every_stream():
    with virtual() as machine:
        assert machine.run(BY_HAND, "segments") == 128


def test_collectives_move_and_reduce_data():
    with virtual(cards=2) as machine:
        assert machine.run(BY_HAND, "collectives") == {
            "sum": [[2**60 + 1, -2]] * 2,
            "half mean": [[1.75, -3 * 2**-24, float("inf")]] * 2,
            "scattered max": [[5], [8]],
            "gather": [[7, 9]] * 2,
            "broadcast": [[2]] * 2,
        }


def test_a_damaged_build_is_replaced_even_in_a_path_with_spaces(tmp_path, monkeypatch):
    monkeypatch.setenv("BISECT_VRAM_CACHE", str(tmp_path / "my cache"))
    progress = Recorded()
    built = library.library_for([], progress)
    library.library_for([], progress)
    assert len(progress.tasks) == 1
    (built / library.NAME).write_bytes(b"\x7fELF")
    with virtual() as machine:
        assert machine.run("-c", "import ctypes; print(ctypes.CDLL(None).cudaSetDevice(5))") == 101


def test_the_fingerprint_follows_the_card_and_its_size():
    choices = [("virtual", None), ("virtual:A100", None), ("virtual:t4", None), ("virtual:t4", GIB)]
    prints = [devices.choose(*choice, Recorded()).fingerprint for choice in choices]
    assert prints[0] == prints[1] and len(set(prints)) == 3


@pytest.mark.parametrize(
    ("spec", "capacity", "complaint"),
    [
        ("gpu", None, "not a device"),
        ("cuda:x", None, "not a device"),
        ("virtual:", None, "not a device"),
        ("virtual:a1000", None, "no virtual card"),
        ("virtual:sm_99", None, "no virtual card"),
        ("virtual", 16, "--capacity"),
        ("virtual", 0, "--capacity"),
    ],
)
def test_bad_choices_are_named(spec, capacity, complaint):
    with pytest.raises(InputError, match=complaint):
        devices.choose(spec, capacity, Recorded())
