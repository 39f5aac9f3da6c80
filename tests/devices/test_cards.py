"""The cards that the virtual GPU can be."""

from pathlib import Path

import pytest
from support.devices import virtual

from bisect_vram.devices.virtual.cards import CARDS, find_card
from bisect_vram.support.sizes import GIB


def test_the_manual_lists_each_card_as_it_is():
    manual = (Path(__file__).parents[2] / "docs/virtual-gpu.md").read_text()
    for name, card in CARDS.items():
        assert f"| `{name}` | sm_{card.architecture} | {card.memory / GIB:.2f} | {card.processors} |" in manual


def test_a_new_card_does_not_change_those_named_by_architecture():
    counts = {number: find_card(f"sm_{number}").processors for number in (75, 80, 86, 89, 90, 100, 120)}
    assert counts == {75: 40, 80: 108, 86: 82, 89: 128, 90: 132, 100: 108, 120: 108}


@pytest.mark.parametrize(
    ("card", "cuda", "noted"), [("b200", 12.6, True), ("rtx5090", 12.8, False), ("h200", 12.6, False)]
)
def test_a_torch_that_is_too_old_for_the_card_is_noted(tmp_path, card, cuda, noted):
    torch = tmp_path / "lib/python3.11/site-packages/torch"
    torch.mkdir(parents=True)
    (torch / "version.py").write_text(f"cuda = '{cuda}'\n")
    with virtual(card, environment=tmp_path) as machine:
        assert ("built for CUDA 12.6 and has no kernels for sm_100" in machine.notes("no-kernels")) is noted
